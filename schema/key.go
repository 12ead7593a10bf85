package schema

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"
)

// KeyState says whether a row has a key.
type KeyState uint8

// The results of AppendKey.
const (
	KeyOK      KeyState = iota
	KeyNone             // a key column is NULL, so the row has no key
	KeyUnknown          // a key column is Absent or Unknown
	KeyUnsafe           // a nosep value holds its separator: the key may be deleted, never written
)

// keyPart renders one placeholder.
type keyPart struct {
	*slot
	index    int            // in Table.Columns
	location *time.Location // of a TIMESTAMP, else nil
}

func (m *Mapping) bindKey(template *Template) (err error) {
	types := make([]keyType, len(template.placeholders))
	m.keyParts = make([]keyPart, len(types))
	for i, p := range template.placeholders {
		if m.keyParts[i], err = bindKeyPart(m.Table, p); err != nil {
			return template.explain(err)
		}
		types[i] = keyTypeOf(&m.Table.Columns[m.keyParts[i].index])
	}
	if m.matcher, err = template.newMatcher(types); err != nil {
		return err
	}
	var distinct []int // the columns whose different values give different keys
	for i := range m.keyParts {
		part := &m.keyParts[i]
		part.slot = &m.matcher.slots[i]
		m.KeyColumns = appendNew(m.KeyColumns, part.index)
		if !part.mergesValues(&m.Table.Columns[part.index]) {
			distinct = append(distinct, part.index)
		}
	}
	m.Unique = slices.ContainsFunc(m.Table.UniqueKeys, func(key []int) bool {
		return !slices.ContainsFunc(key, func(column int) bool { return !slices.Contains(distinct, column) })
	})
	return nil
}

func bindKeyPart(table *Table, p placeholder) (part keyPart, err error) {
	if part.index, err = table.requireColumn(p.column); err != nil {
		return part, err
	}
	switch column := &table.Columns[part.index]; {
	case column.Kind == KindTimestamp:
		part.location, err = table.zone.locate(column)
	case column.Kind == KindText && column.ignoresCase() && p.spelling == "":
		err = fmt.Errorf("column %[1]s ignores letter case (%[2]s), so a lookup of ABC finds the row abc, and caches it under a key that the row's changes "+
			"never reach; write {%[1]s|lower} if the application lowers the value in its keys, or {%[1]s|exact} if it always uses the stored spelling",
			p.column, column.Collation)
	}
	return part, err
}

// mergesValues reports whether two values that a unique index tells apart can
// be spelled alike: by lowering them, or in the hour that the clocks repeat.
func (p *keyPart) mergesValues(column *Column) bool {
	if p.location != nil {
		return shiftsAfter(time.Now().In(p.location), 366*24*time.Hour)
	}
	return p.spelling == spellLower && !column.ignoresCase()
}

// Matcher returns the matcher of the mapping's keys.
func (m *Mapping) Matcher() *Matcher { return m.matcher }

// KeyTypes returns the type of each placeholder, in a form to store and to give to Template.Matcher.
func (m *Mapping) KeyTypes() []string {
	types := make([]string, len(m.keyParts))
	for i, part := range m.keyParts {
		encoded, _ := json.Marshal(part.keyType) // Plain fields always encode.
		types[i] = string(encoded)
	}
	return types
}

// AppendKey appends a row's key. For KeyNone and KeyUnknown it appends nothing.
// It does not allocate.
func (m *Mapping) AppendKey(dst []byte, row Row) ([]byte, KeyState) {
	key, state := dst, KeyOK
	key = append(key, m.matcher.prefix...)
	for i := range m.keyParts {
		part := &m.keyParts[i]
		value := &row[part.index]
		switch {
		case value.State == Null:
			return dst, KeyNone
		case value.State != Present:
			state = KeyUnknown // unless a later column is NULL
			continue
		case part.spelling == spellUUID && part.Kind == KindBinary && len(value.Text) != 16:
			return dst, KeyNone
		}
		start := len(key)
		key = part.appendText(key, value.Text)
		if part.nosep && state == KeyOK && bytes.IndexByte(key[start:], part.suffix[0]) >= 0 {
			state = KeyUnsafe
		}
		key = append(key, part.suffix...)
	}
	if state == KeyUnknown {
		return dst, state
	}
	return key, state
}

func (p *keyPart) appendText(dst, text []byte) []byte {
	switch {
	case p.location != nil:
		return appendWallClock(dst, text, p.location)
	case p.spelling == spellLower:
		return appendLower(dst, text)
	case p.spelling == spellHex:
		return hex.AppendEncode(dst, text)
	case p.spelling == spellUUID && p.Kind == KindBinary:
		return AppendUUID(dst, text)
	default:
		return append(dst, text...)
	}
}

// SequenceColumn returns the AUTO_INCREMENT column if it is the key's only column, or else -1.
func (m *Mapping) SequenceColumn() int {
	if len(m.KeyColumns) == 1 && m.Table.Columns[m.KeyColumns[0]].AutoIncrement {
		return m.KeyColumns[0]
	}
	return -1
}

// AppendIDKey appends the key of the row whose SequenceColumn is id.
func (m *Mapping) AppendIDKey(dst []byte, id uint64) []byte {
	dst = append(dst, m.matcher.prefix...)
	for i := range m.keyParts {
		dst = append(strconv.AppendUint(dst, id, 10), m.keyParts[i].suffix...)
	}
	return dst
}
