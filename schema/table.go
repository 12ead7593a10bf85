package schema

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// Table is the shape of a table at one moment. It is not changed once read.
type Table struct {
	Name       TableName
	Columns    []Column     // in the order of the binlog's row images
	UniqueKeys [][]int      // indexes into Columns; the primary key first
	Cascades   []ForeignKey // the foreign keys through which another table changes this one
	Versioned  bool         // MariaDB system versioning: history rows are logged like current ones
	// MayHideColumns is set on MariaDB, which logs columns that its catalog does not list.
	MayHideColumns bool

	hasPrimaryKey bool
	zone          zone
}

// ForeignKey is a reference from a table to its parent.
type ForeignKey struct {
	Columns            []string
	Parent             TableName
	ParentColumns      []string
	OnDelete, OnUpdate Action
}

// Action is what a change of a parent row does to its children.
type Action int

// The actions of a foreign key. RESTRICT counts as NoAction.
const (
	NoAction Action = iota
	Cascade
	SetNull
)

// Fingerprint changes whenever the same stored row could render differently.
// Indexes, comments and the auto-increment counter do not affect it.
func (t *Table) Fingerprint() string {
	var shape strings.Builder
	for _, c := range t.Columns {
		fmt.Fprintf(&shape, "%q %t %t\n", []string{c.Name, c.Type, string(c.Kind), c.Collation, c.expression}, c.Nullable, c.Invisible)
		if c.Kind == KindTimestamp {
			fmt.Fprintln(&shape, t.zone.fingerprint)
		}
	}
	var cascades []string
	for _, k := range t.Cascades {
		cascades = append(cascades, fmt.Sprintf("%q %s %q %d %d", k.Columns, k.Parent.Quoted(), k.ParentColumns, k.OnDelete, k.OnUpdate))
	}
	slices.Sort(cascades) // The server lists them by their names, which do not matter.
	fmt.Fprintln(&shape, cascades, t.Versioned)
	return fmt.Sprintf("%016x", xxhash.Sum64String(shape.String()))
}

// ColumnIndex finds a column by its name in any letter case, or returns -1.
func (t *Table) ColumnIndex(name string) int {
	return slices.IndexFunc(t.Columns, func(c Column) bool { return strings.EqualFold(c.Name, name) })
}

// requireColumn is ColumnIndex with an error that lists the columns there are.
func (t *Table) requireColumn(name string) (int, error) {
	if i := t.ColumnIndex(name); i >= 0 {
		return i, nil
	}
	names := make([]string, len(t.Columns))
	for i, c := range t.Columns {
		names[i] = c.Name
	}
	return -1, fmt.Errorf("table %s has no column %q; it has %s", t.Name, name, strings.Join(names, ", "))
}

// State says how much is known about one column of one row.
type State uint8

// The states of a value.
const (
	Absent  State = iota // not in the row image, or not asked for
	Null                 // SQL NULL
	Present              // Text holds the value
	Unknown              // there, but the binlog cannot tell its value
)

// Value is one column of one row. Text is canonical: the binlog and a SELECT
// give the same bytes. Each Kind says what they are.
type Value struct {
	State State
	Text  []byte
}

// Row holds a row's values, indexed like Table.Columns.
type Row []Value
