package schema

import (
	"bytes"
	"context"
	"database/sql"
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

// Scan implements sql.Scanner.
func (c *cell) Scan(source any) error {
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
	cells   []any
	row     Row
	key     []byte
}

func (m *Mapping) newReader(columns []int) *reader {
	r := &reader{mapping: m, row: make(Row, len(m.Table.Columns))}
	var expressions []string
	for _, i := range columns {
		column := &m.Table.Columns[i]
		expressions = append(expressions, column.selectExpression())
		r.cells = append(r.cells, &cell{column: column, value: &r.row[i]})
	}
	if len(columns) == 0 { // The key is a constant.
		expressions, r.cells = []string{"1"}, []any{new(int)}
	}
	r.list = strings.Join(expressions, ", ")
	return r
}

func (r *reader) selectWhere(condition string) string {
	return "SELECT " + r.list + " FROM " + r.mapping.Table.Name.Quoted() + " WHERE " + condition
}

// each calls fn once r.row and r.key hold a row. A soft-deleted one has KeyNone.
func (r *reader) each(ctx context.Context, db preparer, query string, args []any, fn func(KeyState) error) error {
	return eachRow(ctx, db, query, args, r.cells, func() error {
		if deleted, _ := r.mapping.Deleted(r.row); deleted {
			return fn(KeyNone)
		}
		var state KeyState
		r.key, state = r.mapping.AppendKey(r.key[:0], r.row)
		return fn(state)
	})
}

// passKeys returns a function for each that hands every key, safe or not, to fn.
func (r *reader) passKeys(fn func(key []byte) error) func(KeyState) error {
	return func(state KeyState) error {
		if state != KeyOK && state != KeyUnsafe {
			return nil
		}
		return fn(r.key)
	}
}

// scanPageRows bounds how long one query of a scan holds the table's metadata lock.
const scanPageRows = 20000

// ScanKeys calls fn with the key of every row that is not soft-deleted. The key
// is valid only during the call. A table with an integer primary key is read in
// pages, and any other in one query.
func (m *Mapping) ScanKeys(ctx context.Context, db *sql.DB, fn func(key []byte) error) error {
	columns := m.withSoftDelete(m.KeyColumns)
	if t := m.Table; t.hasPrimaryKey && len(t.UniqueKeys[0]) == 1 && t.Columns[t.UniqueKeys[0][0]].Kind == KindInteger {
		id := t.UniqueKeys[0][0]
		return m.newReader(appendNew(columns, id)).scanPages(ctx, db, id, fn)
	}
	r := m.newReader(columns)
	return r.each(ctx, db, r.selectWhere("TRUE"), nil, r.passKeys(fn))
}

func (r *reader) scanPages(ctx context.Context, db *sql.DB, id int, fn func(key []byte) error) error {
	name, pass := quoteName(r.mapping.Table.Columns[id].Name), r.passKeys(fn)
	condition, args := "TRUE", []any(nil)
	for {
		rows := 0
		query := fmt.Sprintf("%s ORDER BY %s LIMIT %d", r.selectWhere(condition), name, scanPageRows)
		err := r.each(ctx, db, query, args, func(state KeyState) error {
			rows++
			return pass(state)
		})
		if err != nil || rows < scanPageRows {
			return err
		}
		condition, args = name+" > ?", []any{integerArgument(string(r.row[id].Text))}
	}
}

// integerArgument binds canonical digits as an integer: as a string, the server
// might compare them as a double.
func integerArgument(digits string) any {
	if n, err := strconv.ParseInt(digits, 10, 64); err == nil {
		return n
	}
	n, _ := strconv.ParseUint(digits, 10, 64)
	return n
}

// ScanUncommittedKeys is ScanKeys for the rows whose SequenceColumn is at least
// fromID, those of open transactions included.
func (m *Mapping) ScanUncommittedKeys(ctx context.Context, db *sql.DB, fromID uint64, fn func(key []byte) error) error {
	id := m.SequenceColumn()
	if id < 0 {
		return fmt.Errorf("the key is not the AUTO_INCREMENT column of %s", m.Table.Name)
	}
	r := m.newReader(m.withSoftDelete(m.KeyColumns))
	return inTransaction(ctx, db, sql.LevelReadUncommitted, func(tx *sql.Tx) error {
		return r.each(ctx, tx, r.selectWhere(quoteName(m.Table.Columns[id].Name)+" >= ?"), []any{fromID}, r.passKeys(fn))
	})
}

// SelectKeys runs SELECT <key columns> FROM <from> in a read-only transaction,
// and calls fn with each key that may be written. from may end in WHERE, ORDER BY
// and LIMIT; it leaves out soft-deleted rows by holding LiveCondition.
func (m *Mapping) SelectKeys(ctx context.Context, db *sql.DB, from string, fn func(key []byte) error) error {
	r := m.newReader(m.KeyColumns)
	return inTransaction(ctx, db, sql.LevelDefault, func(tx *sql.Tx) error {
		return r.each(ctx, tx, "SELECT "+r.list+" FROM "+from, nil, func(state KeyState) error {
			if state != KeyOK {
				return nil
			}
			return fn(r.key)
		})
	})
}
