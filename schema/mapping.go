package schema

import (
	"errors"
	"slices"
)

// Format is how a row is stored in Redis.
type Format string

// The formats of a value.
const (
	JSON Format = "json"
	Hash Format = "hash"
)

// TimeFormat is how DATETIME and TIMESTAMP columns appear in a value.
type TimeFormat string

// The formats of a time. The empty one is TimeMySQL.
const (
	TimeMySQL       TimeFormat = "mysql"
	TimeRFC3339     TimeFormat = "rfc3339"
	TimeEpochMillis TimeFormat = "epoch_ms"
)

// Spec says how a cache renders rows, whichever table they come from.
type Spec struct {
	Key *Template

	// With neither of these, the cache has no values.
	Columns    []string
	AllColumns bool // every column but the invisible ones

	Format          Format
	Rename          map[string]string // column to field; wins over CamelCase
	CamelCase       bool
	DecimalAsNumber bool
	TinyintAsBool   bool
	Times           TimeFormat

	// A row counts as absent when its SoftDelete column is neither NULL, 0, empty
	// nor a zero date or, if SoftDeleteValues are given, when it holds one of them.
	SoftDelete       string
	SoftDeleteValues []string
}

// Mapping is a Spec applied to one shape of one table. It is immutable, and safe
// for concurrent use.
type Mapping struct {
	Table        *Table
	KeyColumns   []int
	ValueColumns []int // the soft-delete column included
	Unique       bool  // no two rows have one key
	// ValueErr says why values cannot be rendered: a column is gone, two fields
	// have one name, or the time zone is unresolved. Keys still work.
	ValueErr error

	matcher    *Matcher
	keyParts   []keyPart
	format     Format
	fields     []field
	softDelete *softDelete // nil without one
}

// Bind applies the spec to a table. It fails only if keys cannot be rendered;
// a problem with values is left in ValueErr.
func (s Spec) Bind(table *Table) (*Mapping, error) {
	m := &Mapping{Table: table, format: s.Format}
	if err := m.bindKey(s.Key); err != nil {
		return nil, err
	}
	var fieldsErr, softDeleteErr error
	m.fields, fieldsErr = s.bindFields(table)
	for _, f := range m.fields {
		m.ValueColumns = appendNew(m.ValueColumns, f.column)
	}
	if s.SoftDelete != "" {
		m.softDelete, softDeleteErr = s.bindSoftDelete(table)
		m.ValueColumns = m.withSoftDelete(m.ValueColumns)
	}
	m.ValueErr = errors.Join(fieldsErr, softDeleteErr)
	return m, nil
}

// appendNew returns list and those of columns that it lacks, in a slice of its own.
func appendNew(list []int, columns ...int) []int {
	list = slices.Clone(list)
	for _, column := range columns {
		if !slices.Contains(list, column) {
			list = append(list, column)
		}
	}
	return list
}
