package schema

import (
	"encoding/binary"
	"iter"
)

// AppendValue appends a row's value: a JSON object, or a hash's fields packed
// for HashFields. It appends nothing and reports false if a column is Absent or
// Unknown, or if the mapping has no values to render. It does not allocate.
func (m *Mapping) AppendValue(dst []byte, row Row) ([]byte, bool) {
	if m.ValueErr != nil || len(m.fields) == 0 {
		return dst, false
	}
	out, asHash := dst, m.format == Hash
	for i := range m.fields {
		f := &m.fields[i]
		value := &row[f.column]
		switch {
		case value.State != Present && value.State != Null:
			return dst, false
		case asHash:
			out = f.appendPacked(out, value)
		default:
			out = f.appendJSON(append(out, f.opener...), value)
		}
	}
	if !asHash {
		out = append(out, '}')
	}
	return out, true
}

func (f *field) appendText(dst, text []byte) ([]byte, bool) {
	if f.convert == nil {
		return append(dst, text...), true
	}
	return f.convert(dst, text)
}

func (f *field) appendJSON(dst []byte, value *Value) []byte {
	switch {
	case value.State == Null:
	case f.quotes == escaped:
		return AppendJSONString(dst, value.Text)
	case f.quotes == quoted:
		if out, ok := f.appendText(append(dst, '"'), value.Text); ok {
			return append(out, '"')
		}
	default:
		if out, ok := f.appendText(dst, value.Text); ok {
			return out
		}
	}
	return append(dst, "null"...)
}

// A packed hash is its names and values in turn, each after its length.
const packedLengthSize = 4

func (f *field) appendPacked(dst []byte, value *Value) []byte {
	if value.State == Null {
		return dst
	}
	out := append(binary.LittleEndian.AppendUint32(dst, uint32(len(f.name))), f.name...)
	lengthAt := len(out)
	out, ok := f.appendText(binary.LittleEndian.AppendUint32(out, 0), value.Text)
	if !ok {
		return dst
	}
	binary.LittleEndian.PutUint32(out[lengthAt:], uint32(len(out)-lengthAt-packedLengthSize))
	return out
}

// HashFields yields the names and values that AppendValue packed. They alias packed.
func HashFields(packed []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		for rest := packed; len(rest) > 0; {
			var name, value []byte
			name, rest = cutPacked(rest)
			value, rest = cutPacked(rest)
			if !yield(name, value) {
				return
			}
		}
	}
}

func cutPacked(packed []byte) (item, rest []byte) {
	end := packedLengthSize + int(binary.LittleEndian.Uint32(packed))
	return packed[packedLengthSize:end:end], packed[end:]
}
