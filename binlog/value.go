package binlog

import (
	"errors"
	"math"
	"math/bits"
	"net/netip"
	"strconv"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/cachesync/cachesync/schema"
)

// valueDecoder returns the canonical text of a column's bytes. The text aliases
// raw or a label, or else is appended to buffer.
type valueDecoder func(buffer *[]byte, raw []byte) ([]byte, error)

// valueAppender appends the canonical text of a column's bytes.
type valueAppender func(dst, raw []byte) ([]byte, error)

var (
	// errUntold is no damage: the value is there, but only a SELECT can tell it.
	errUntold       = errors.New("the binlog cannot tell the value")
	errDamagedValue = errors.New("its bytes are not a value of its type")
)

func (a valueAppender) decode(buffer *[]byte, raw []byte) ([]byte, error) {
	start := len(*buffer)
	out, err := a(*buffer, raw)
	if err != nil {
		return nil, err
	}
	*buffer = out
	return out[start:len(out):len(out)], nil
}

func decodeUntold(*[]byte, []byte) ([]byte, error) { return nil, errUntold }

func decodeAsIs(_ *[]byte, raw []byte) ([]byte, error) { return raw, nil }

// decoderFor returns the decoder for a wire column that fits c, or nil if not
// even a NULL in it can be believed.
func decoderFor(wire wireColumn, c *schema.Column) valueDecoder {
	if c.Unlogged {
		return nil
	}
	switch wire.code {
	case typeCompressedBlob, typeCompressedVarchar, mysql.MYSQL_TYPE_TIME, mysql.MYSQL_TYPE_DATETIME, mysql.MYSQL_TYPE_TIMESTAMP:
		return decodeUntold
	}
	switch {
	case c.Kind == schema.KindText:
		return textDecoder(c.Charset)
	case c.Kind == schema.KindJSON && wire.code != mysql.MYSQL_TYPE_JSON:
		return jsonTextDecoder(c.Charset)
	case c.Kind == schema.KindEnum:
		return enumDecoder(c.Labels)
	case c.Kind == schema.KindBinary && !c.Padded, c.Kind == schema.KindGeometry, c.Kind == schema.KindVector:
		return decodeAsIs
	}
	if appender := appenderFor(c); appender != nil {
		return appender.decode
	}
	return decodeUntold
}

func appenderFor(c *schema.Column) valueAppender {
	switch c.Kind {
	case schema.KindInteger:
		if c.Unsigned {
			return appendUnsigned
		}
		return appendSigned
	case schema.KindBit:
		return func(dst, raw []byte) ([]byte, error) {
			return strconv.AppendUint(dst, mysql.BFixedLengthInt(raw), 10), nil
		}
	case schema.KindYear:
		return appendYear
	case schema.KindDecimal:
		return func(dst, raw []byte) ([]byte, error) { return appendDecimal(dst, raw, int(c.Size), c.Scale) }
	case schema.KindFloat, schema.KindDouble:
		return appendFloat
	case schema.KindDate:
		return appendDate
	case schema.KindDateTime:
		return func(dst, raw []byte) ([]byte, error) { return appendDateTime(dst, raw, c.Scale) }
	case schema.KindTimestamp:
		return func(dst, raw []byte) ([]byte, error) { return appendTimestamp(dst, raw, c.Scale) }
	case schema.KindTime:
		return func(dst, raw []byte) ([]byte, error) { return appendTime(dst, raw, c.Scale) }
	case schema.KindSet:
		return func(dst, raw []byte) ([]byte, error) { return appendSet(dst, littleEndian(raw), c.Labels) }
	case schema.KindJSON:
		return func(dst, raw []byte) ([]byte, error) { return appendJSONB(dst, raw, c.BareDoubles) }
	case schema.KindBinary: // The server strips the zeros that pad a BINARY.
		return func(dst, raw []byte) ([]byte, error) {
			return append(append(dst, raw...), binaryPadding[:int(c.Size)-len(raw)]...), nil
		}
	case schema.KindUUID, schema.KindInet4, schema.KindInet6:
		return func(dst, raw []byte) ([]byte, error) { return appendAddress(dst, raw, c.Kind), nil }
	default:
		return nil
	}
}

var binaryPadding [255]byte

func appendUnsigned(dst, raw []byte) ([]byte, error) {
	return strconv.AppendUint(dst, littleEndian(raw), 10), nil
}

func appendSigned(dst, raw []byte) ([]byte, error) {
	unused := 64 - 8*len(raw)
	return strconv.AppendInt(dst, int64(littleEndian(raw)<<unused)>>unused, 10), nil
}

func appendFloat(dst, raw []byte) ([]byte, error) {
	f := math.Float64frombits(littleEndian(raw))
	if len(raw) == 4 {
		f = float64(math.Float32frombits(uint32(littleEndian(raw))))
	}
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return dst, errDamagedValue
	}
	return schema.AppendFloat(dst, f, 8*len(raw)), nil
}

// appendAddress appends one of MariaDB's types that are logged like a BINARY.
func appendAddress(dst, raw []byte, kind schema.Kind) []byte {
	var padded [16]byte
	copy(padded[:], raw)
	switch kind {
	case schema.KindInet4:
		return netip.AddrFrom4([4]byte(padded[:])).AppendTo(dst)
	case schema.KindInet6:
		return schema.AppendInet6(dst, padded)
	default:
		return schema.AppendUUID(dst, padded[:])
	}
}

func textDecoder(charset *schema.Charset) valueDecoder {
	if charset == nil {
		return decodeAsIs
	}
	convert := valueAppender(func(dst, raw []byte) ([]byte, error) {
		if out, ok := charset.AppendUTF8(dst, raw); ok {
			return out, nil
		}
		return dst, errUntold
	})
	return func(buffer *[]byte, raw []byte) ([]byte, error) {
		if charset.Unchanged(raw) {
			return raw, nil
		}
		return convert.decode(buffer, raw)
	}
}

// jsonTextDecoder decodes MariaDB's JSON, which is text.
func jsonTextDecoder(charset *schema.Charset) valueDecoder {
	decodeText := textDecoder(charset)
	compact := valueAppender(func(dst, text []byte) ([]byte, error) { return schema.AppendCompactJSON(dst, text), nil })
	return func(buffer *[]byte, raw []byte) ([]byte, error) {
		text, err := decodeText(buffer, raw)
		if err != nil {
			return nil, err
		}
		return compact.decode(buffer, text)
	}
}

// A member beyond the labels is untold, not damaged: the shape may be older than the row.
func enumDecoder(labels []schema.Label) valueDecoder {
	return func(_ *[]byte, raw []byte) ([]byte, error) {
		switch member := int(littleEndian(raw)); {
		case member == 0: // what a server that is not strict stores for an invalid label
			return nil, nil
		case member > len(labels) || labels[member-1].Unsure:
			return nil, errUntold
		default:
			return labels[member-1].Text, nil
		}
	}
}

func appendSet(dst []byte, members uint64, labels []schema.Label) ([]byte, error) {
	for start := len(dst); members != 0; members &= members - 1 {
		i := bits.TrailingZeros64(members)
		// Servers differ on the commas beside an empty label.
		if i >= len(labels) || labels[i].Unsure || len(labels[i].Text) == 0 {
			return dst, errUntold
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = append(dst, labels[i].Text...)
	}
	return dst, nil
}
