package schema

import (
	"fmt"
	"slices"
	"strings"
)

// softDelete tells live rows from deleted ones, in Go and in SQL alike.
type softDelete struct {
	column  int // -1 if it cannot be used
	deletes func(text []byte) bool
	liveSQL string
}

func (s Spec) bindSoftDelete(table *Table) (*softDelete, error) {
	d := &softDelete{}
	index, err := table.requireColumn(s.SoftDelete)
	if err == nil && len(s.SoftDeleteValues) > 0 {
		err = d.deleteOnValues(&table.Columns[index], s.SoftDeleteValues)
	} else if err == nil {
		err = d.deleteUnlessZero(&table.Columns[index])
	}
	if err != nil {
		return &softDelete{column: -1}, fmt.Errorf("soft delete: %w", err)
	}
	d.column = index
	// Not IS NULL, which MySQL makes true for the zero date of a NOT NULL column.
	d.liveSQL = "COALESCE(" + d.liveSQL + ", TRUE)"
	return d, nil
}

func (d *softDelete) deleteUnlessZero(c *Column) error {
	switch c.Kind {
	case KindInteger, KindYear, KindBit, KindDecimal, KindFloat, KindDouble, KindDate, KindDateTime, KindTimestamp, KindTime:
		d.deletes = func(text []byte) bool { return !isZero(text) }
		d.liveSQL = quoteName(c.Name) + " + 0 = 0"
	case KindText, KindEnum, KindSet:
		d.deletes = func(text []byte) bool { return len(text) > 0 && string(text) != "0" }
		d.liveSQL = textIn(c, []string{"", "0"})
	default:
		return fmt.Errorf("column %s is %s; use a number, date or text column", c.Name, c.Type)
	}
	return nil
}

func (d *softDelete) deleteOnValues(c *Column, values []string) error {
	switch c.Kind {
	case KindInteger, KindBit:
		d.liveSQL = quoteName(c.Name) + " NOT IN (" + strings.Join(values, ",") + ")" // They are checked below to be integers.
	case KindText, KindEnum:
		d.liveSQL = "NOT (" + textIn(c, values) + ")"
	default:
		return fmt.Errorf("column %s is %s, and values can be listed only for an integer, ENUM or text column; remove them", c.Name, c.Type)
	}
	template := Template{prefix: "=", placeholders: []placeholder{{column: c.Name}}}
	matcher, err := template.newMatcher([]keyType{keyTypeOf(c)})
	if err != nil {
		return err
	}
	for _, value := range values {
		if !matcher.Match(template.prefix + value) {
			return fmt.Errorf("column %s is %s and cannot hold %q; write the value as SELECT shows it", c.Name, c.Type, value)
		}
	}
	d.deletes = func(text []byte) bool {
		return slices.ContainsFunc(values, func(value string) bool { return value == string(text) })
	}
	return nil
}

// textIn returns SQL that compares a column's canonical text with values, byte for byte.
func textIn(c *Column, values []string) string {
	literals := make([]string, len(values))
	for i, value := range values {
		literals[i] = fmt.Sprintf("x'%x'", value)
	}
	return fmt.Sprintf("CAST(CONVERT(%s USING utf8mb4) AS BINARY) IN (%s)", quoteName(c.Name), strings.Join(literals, ","))
}

// Deleted reports whether a row is soft-deleted. That is not known if the column
// is Absent, Unknown or gone. Without a soft-delete column no row is deleted.
func (m *Mapping) Deleted(row Row) (deleted, known bool) {
	if m.softDelete == nil {
		return false, true
	}
	if m.softDelete.column < 0 {
		return false, false
	}
	value := &row[m.softDelete.column]
	if value.State != Present {
		return false, value.State == Null
	}
	return m.softDelete.deletes(value.Text), true
}

// LiveCondition returns SQL that is true for the rows that are not soft-deleted.
func (m *Mapping) LiveCondition() string {
	if m.softDelete == nil || m.softDelete.column < 0 {
		return "TRUE"
	}
	return m.softDelete.liveSQL
}

func (m *Mapping) withSoftDelete(columns []int) []int {
	if m.softDelete == nil || m.softDelete.column < 0 {
		return columns
	}
	return appendNew(columns, m.softDelete.column)
}
