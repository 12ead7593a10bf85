package schema

import (
	"bytes"
	"context"
	"database/sql"
	"database/sql/driver"
	"fmt"
	"strconv"
	"strings"
)

// cell scans one column of a result into its canonical text.
type cell struct {
	column *Column
	value  *Value
	buffer []byte
}

// selectExpression returns the SQL from which the column's canonical text follows.
func (c *Column) selectExpression() string {
	switch name := quoteName(c.Name); c.Kind {
	case KindTimestamp:
		return "UNIX_TIMESTAMP(" + name + ")"
	case KindBit:
		return "CAST(" + name + " AS UNSIGNED)"
	default:
		return name
	}
}

func (c *cell) scan(source driver.Value) error {
	text := c.buffer[:0]
	switch source := source.(type) {
	case nil:
		*c.value = Value{State: Null}
		return nil
	case int64:
		text = strconv.AppendInt(text, source, 10)
	case uint64:
		text = strconv.AppendUint(text, source, 10)
	case float32:
		text = AppendFloat(text, float64(source), 32)
	case float64:
		text = AppendFloat(text, source, 64)
	case []byte:
		text = c.column.appendCanonical(text, source)
	default:
		return fmt.Errorf("column %s came as %T: the connection must not set parseTime", c.column.Name, source)
	}
	c.buffer, *c.value = text, Value{Present, text}
	return nil
}

// jsonMender escapes what MySQL fails to inside a document's strings: the line
// breaks in the base64 of a long binary value and, in 5.7, U+001F.
var jsonMender = strings.NewReplacer("\n", `\n`, "\x1f", `\u001f`)

func (c *Column) appendCanonical(dst, shown []byte) []byte {
	switch c.Kind {
	case KindDecimal: // ZEROFILL
		for len(shown) > 1 && shown[0] == '0' && shown[1] != '.' {
			shown = shown[1:]
		}
	case KindJSON:
		if c.charsetName == "" && bytes.ContainsAny(shown, "\n\x1f") {
			shown = []byte(jsonMender.Replace(string(shown)))
		}
		return AppendCompactJSON(dst, shown)
	}
	return append(dst, shown...)
}

// reader reads some columns of a mapping's table, a row at a time.
type reader struct {
	mapping *Mapping
	list    string // the select list
	cells   []cell
	row     Row
	key     []byte
}

func (m *Mapping) newReader(columns []int) *reader {
	r := &reader{mapping: m, row: make(Row, len(m.Table.Columns))}
	var expressions []string
	for _, i := range columns {
		column := &m.Table.Columns[i]
		expressions = append(expressions, column.selectExpression())
		r.cells = append(r.cells, cell{column: column, value: &r.row[i]})
	}
	if len(columns) == 0 { // The key is a constant.
		expressions = []string{"1"}
	}
	r.list = strings.Join(expressions, ", ")
	return r
}

func (r *reader) selectWhere(condition string) string {
	return "SELECT " + r.list + " FROM " + r.mapping.Table.Name.Quoted() + " WHERE " + condition
}

// each calls fn once r.row and r.key hold a row. A soft-deleted one has KeyNone.
func (r *reader) each(ctx context.Context, db *sql.DB, query dataQuery, fn func(KeyState) error) error {
	return query.each(ctx, db, func(values []driver.Value) error {
		for i := range r.cells {
			if err := r.cells[i].scan(values[i]); err != nil {
				return err
			}
		}
		if deleted, _ := r.mapping.Deleted(r.row); deleted {
			return fn(KeyNone)
		}
		var state KeyState
		r.key, state = r.mapping.AppendKey(r.key[:0], r.row)
		return fn(state)
	})
}
