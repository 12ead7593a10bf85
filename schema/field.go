package schema

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// field is one column of a value.
type field struct {
	column int
	kind   Kind
	name   string
	opener string // what precedes it in a JSON object: `{"name":` or `,"name":`
	quotes quoting
	// convert appends the value's form, or reports false if that is null.
	// It is nil where the form is the canonical text.
	convert converter
}

type converter func(dst, text []byte) ([]byte, bool)

// quoting is how a field's text goes into JSON.
type quoting uint8

const (
	bare    quoting = iota // a number, a boolean or a document
	quoted                 // a string that needs no escapes
	escaped                // any string
)

func (s Spec) bindFields(table *Table) ([]field, error) {
	names := s.Columns
	if s.AllColumns {
		names = nil
		for _, c := range table.Columns {
			if !c.Invisible {
				names = append(names, c.Name)
			}
		}
	}
	var fields []field
	var problems []error
	for _, name := range names {
		f, err := s.bindField(table, name, fields)
		if err != nil {
			problems = append(problems, err)
			continue
		}
		fields = append(fields, f)
	}
	for _, renamed := range slices.Sorted(maps.Keys(s.Rename)) {
		if !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, renamed) }) {
			problems = append(problems, fmt.Errorf("%q is renamed, but is not among the cached columns of %s; correct or remove it", renamed, table.Name))
		}
	}
	return fields, errors.Join(problems...)
}

func (s Spec) bindField(table *Table, columnName string, earlier []field) (f field, err error) {
	if f.column, err = table.requireColumn(columnName); err != nil {
		return f, err
	}
	column := &table.Columns[f.column]
	f.kind, f.name = column.Kind, s.fieldName(columnName)
	if i := slices.IndexFunc(earlier, func(other field) bool { return other.name == f.name }); i >= 0 {
		return f, fmt.Errorf("columns %s and %s both give the field %q; rename or remove one", table.Columns[earlier[i].column].Name, column.Name, f.name)
	}
	separator := ","
	if len(earlier) == 0 {
		separator = "{"
	}
	f.opener = string(AppendJSONString([]byte(separator), []byte(f.name))) + ":"
	if column.Kind == KindDate || column.Kind == KindDateTime || column.Kind == KindTimestamp {
		f.quotes, f.convert, err = s.timeForm(column, table.zone)
	} else {
		f.quotes, f.convert = s.form(column)
	}
	return f, err
}

func (s Spec) fieldName(column string) string {
	for from, to := range s.Rename {
		if strings.EqualFold(from, column) {
			return to
		}
	}
	if s.CamelCase {
		return camelCase(column)
	}
	return column
}

// camelCase turns user_id, USER_ID and UserId into userId. Leading underscores stay.
func camelCase(name string) string {
	rest := strings.TrimLeft(name, "_")
	result := name[:len(name)-len(rest)]
	for i, word := range strings.FieldsFunc(rest, func(r rune) bool { return r == '_' || r == '-' || r == ' ' }) {
		if word == strings.ToUpper(word) {
			word = strings.ToLower(word)
		}
		first, size := utf8.DecodeRuneInString(word)
		if first = unicode.ToUpper(first); i == 0 {
			first = unicode.ToLower(first)
		}
		result += string(first) + word[size:]
	}
	return result
}

// form chooses how a column that is not a date appears.
func (s Spec) form(c *Column) (quoting, converter) {
	if c.isBinary() {
		return quoted, func(dst, text []byte) ([]byte, bool) { return base64.StdEncoding.AppendEncode(dst, text), true }
	}
	if s.TinyintAsBool && strings.HasPrefix(c.Type, "tinyint(1)") {
		return bare, appendBool
	}
	switch c.Kind {
	case KindInteger, KindYear, KindBit, KindFloat, KindDouble, KindJSON:
		return bare, nil
	case KindDecimal:
		if s.DecimalAsNumber {
			return bare, nil
		}
		return quoted, nil
	default:
		return escaped, nil
	}
}

func appendBool(dst, text []byte) ([]byte, bool) {
	if string(text) == "0" {
		return append(dst, "false"...), true
	}
	return append(dst, "true"...), true
}

// timeForm chooses how a DATE, DATETIME or TIMESTAMP appears.
func (s Spec) timeForm(c *Column, z zone) (quoting, converter, error) {
	asMySQL, kind := s.Times != TimeRFC3339 && s.Times != TimeEpochMillis, c.Kind
	switch {
	case asMySQL && kind != KindTimestamp:
		return quoted, nil, nil
	case kind == KindDate: // A day is not an instant, so it stays text.
		return quoted, func(dst, text []byte) ([]byte, bool) { return append(dst, text...), isCalendarDate(text) }, nil
	case kind == KindTimestamp && s.Times == TimeEpochMillis:
		return bare, instantForm(kind, time.UTC, appendEpochMillis), nil
	}
	location, err := z.locate(c)
	switch {
	case asMySQL:
		return quoted, func(dst, text []byte) ([]byte, bool) { return appendWallClock(dst, text, location), true }, err
	case s.Times == TimeEpochMillis:
		return bare, instantForm(kind, location, appendEpochMillis), err
	default:
		return quoted, instantForm(kind, location, appendRFC3339), err
	}
}

func instantForm(kind Kind, location *time.Location, format func(dst []byte, t time.Time, fraction []byte) []byte) converter {
	return func(dst, text []byte) ([]byte, bool) {
		t, fraction, ok := instantOf(kind, text, location)
		if !ok {
			return dst, false
		}
		return format(dst, t, fraction), true
	}
}
