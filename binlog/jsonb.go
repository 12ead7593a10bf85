package binlog

import (
	"encoding/binary"
	"errors"
	"unicode/utf8"

	"github.com/cachesync/cachesync/schema"
)

// The types of a value in MySQL's binary JSON.
const (
	jsonbSmallObject = 0x00
	jsonbLargeObject = 0x01
	jsonbSmallArray  = 0x02
	jsonbLargeArray  = 0x03
	jsonbLiteral     = 0x04
	jsonbInt16       = 0x05
	jsonbUint16      = 0x06
	jsonbInt32       = 0x07
	jsonbUint32      = 0x08
	jsonbInt64       = 0x09
	jsonbUint64      = 0x0a
	jsonbDouble      = 0x0b
	jsonbString      = 0x0c
	jsonbOpaque      = 0x0f
)

// jsonbSizes holds the sizes of the types that have one.
var jsonbSizes = [256]int{
	jsonbLiteral: 1, jsonbInt16: 2, jsonbUint16: 2, jsonbInt32: 4, jsonbUint32: 4, jsonbInt64: 8, jsonbUint64: 8, jsonbDouble: 8,
}

var jsonbLiterals = [...]string{"null", "true", "false"}

// maxJSONBDepth is well over the server's own limit of 100.
const maxJSONBDepth = 200

var errDamagedJSON = errors.New("its JSON document is damaged")

// jsonbDecoder turns one document into the text that SELECT shows, less its spaces.
type jsonbDecoder struct {
	bareDoubles bool
	// unread starts as the document's size, and falls by what is decoded. Without
	// it, damaged offsets that point at one value could multiply it without end.
	unread int
}

func appendJSONB(dst, document []byte, bareDoubles bool) ([]byte, error) {
	if len(document) == 0 { // what a server that is not strict stores for NULL in a NOT NULL column
		return append(dst, "null"...), nil
	}
	d := jsonbDecoder{bareDoubles: bareDoubles, unread: len(document)}
	return d.appendValue(dst, document[0], document[1:], 0)
}

func (d *jsonbDecoder) spend(size int) bool {
	d.unread -= size
	return d.unread >= 0
}

// appendValue appends the value that data starts with.
func (d *jsonbDecoder) appendValue(dst []byte, valueType byte, data []byte, depth int) ([]byte, error) {
	size := jsonbSizes[valueType]
	if len(data) < max(size, 1) || depth > maxJSONBDepth {
		return dst, errDamagedJSON
	}
	switch valueType {
	case jsonbSmallObject, jsonbSmallArray:
		return d.appendContainer(dst, data, valueType == jsonbSmallObject, 2, depth)
	case jsonbLargeObject, jsonbLargeArray:
		return d.appendContainer(dst, data, valueType == jsonbLargeObject, 4, depth)
	case jsonbLiteral:
		if int(data[0]) < len(jsonbLiterals) {
			return append(dst, jsonbLiterals[data[0]]...), nil
		}
	case jsonbInt16, jsonbInt32, jsonbInt64:
		return appendSigned(dst, data[:size])
	case jsonbUint16, jsonbUint32, jsonbUint64:
		return appendUnsigned(dst, data[:size])
	case jsonbDouble:
		return appendJSONBDouble(dst, littleEndian(data[:size]), d.bareDoubles)
	case jsonbString:
		if text, ok := d.counted(data); ok {
			return appendJSONBString(dst, text)
		}
	case jsonbOpaque:
		if content, ok := d.counted(data[1:]); ok {
			return appendJSONBOpaque(dst, data[0], content)
		}
	}
	return dst, errDamagedJSON
}

// counted returns the bytes that follow a length.
func (d *jsonbDecoder) counted(data []byte) ([]byte, bool) {
	length, n := binary.Uvarint(data)
	if n <= 0 || length > uint64(len(data)-n) {
		return nil, false
	}
	return data[n : n+int(length)], d.spend(int(length))
}

// appendContainer appends an object or array: its count and size, an entry for
// each key, one for each value, and then what the entries' offsets point at.
// Counts, sizes and offsets are width bytes.
func (d *jsonbDecoder) appendContainer(dst, data []byte, object bool, width uint64, depth int) (_ []byte, err error) {
	header := wireReader{rest: data}
	count, size := header.uint(width), header.uint(width)
	brackets, keys := "[]", wireReader{}
	if object {
		brackets, keys.rest = "{}", header.take(count*(width+2))
	}
	values := wireReader{rest: header.take(count * (1 + width))}
	headerSize := uint64(len(data) - len(header.rest))
	if header.short || size < headerSize || size > uint64(len(data)) || !d.spend(int(headerSize)) {
		return dst, errDamagedJSON
	}
	dst = append(dst, brackets[0])
	for i := range count {
		if i > 0 {
			dst = append(dst, ',')
		}
		if object {
			offset, length := keys.uint(width), keys.uint(2)
			if offset < headerSize || offset+length > size || !d.spend(int(length)) {
				return dst, errDamagedJSON
			}
			if dst, err = appendJSONBString(dst, data[offset:offset+length]); err != nil {
				return dst, err
			}
			dst = append(dst, ':')
		}
		valueType, value := byte(values.uint(1)), values.take(width)
		if inlined := jsonbSizes[valueType] > 0 && jsonbSizes[valueType] <= len(value); !inlined {
			offset := littleEndian(value)
			if offset < headerSize || offset > size {
				return dst, errDamagedJSON
			}
			value = data[offset:size]
		}
		if dst, err = d.appendValue(dst, valueType, value, depth+1); err != nil {
			return dst, err
		}
	}
	return append(dst, brackets[1]), nil
}

func appendJSONBString(dst, text []byte) ([]byte, error) {
	if !utf8.Valid(text) {
		return dst, errUntold
	}
	return schema.AppendJSONString(dst, text), nil
}
