package binlog

import (
	"errors"
	"fmt"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/cachesync/cachesync/schema"
)

// TableMap is what a TABLE_MAP event says of a table: its name and the wire
// types of its columns, but by default neither their names nor their charsets.
type TableMap struct {
	ID   uint64
	Name schema.TableName

	columns []wireColumn
	err     error // why its rows cannot be walked
}

// wireColumn is how one column lies in a row image.
type wireColumn struct {
	code byte // the MYSQL_TYPE, with STRING resolved to STRING, ENUM or SET
	// A value is size bytes, or as many as a length of prefix bytes before it says.
	size, prefix int
	limit        int64 // the most bytes of a string, digits of a DECIMAL, bits of a BIT
	scale        int
}

// The wire types of MariaDB's COMPRESSED columns.
const (
	typeCompressedBlob    = 140
	typeCompressedVarchar = 141
)

const tableIDSize = 6

var errShortTableMap = errors.New("the table map is cut short")

// parseTableMap reads an event's body and copies what it keeps. It fails only if
// the ID or name is unreadable. A problem with the columns waits for Walk, so
// that a table which nobody watches cannot stop the stream.
func parseTableMap(body []byte) (*TableMap, error) {
	in := wireReader{rest: body}
	m := &TableMap{ID: in.uint(tableIDSize)}
	in.take(2) // flags
	for _, name := range []*string{&m.Name.Schema, &m.Name.Name} {
		*name = string(in.take(in.uint(1)))
		in.take(1) // NUL
	}
	if in.short {
		return nil, errShortTableMap
	}
	codes := in.take(in.packedUint())
	metadata := wireReader{rest: in.take(in.packedUint())}
	m.columns = make([]wireColumn, len(codes))
	for i, code := range codes {
		var ok bool
		if m.columns[i], ok = readWireColumn(code, &metadata); !ok {
			m.err = fmt.Errorf("column %d has the wire type %d in a form that is not known", i+1, code)
			return m, nil
		}
	}
	if in.short || metadata.short {
		m.err = errShortTableMap
	}
	return m, nil
}

// plainSizes holds the sizes of the types that have no metadata.
var plainSizes = [256]int{
	mysql.MYSQL_TYPE_TINY: 1, mysql.MYSQL_TYPE_SHORT: 2, mysql.MYSQL_TYPE_INT24: 3, mysql.MYSQL_TYPE_LONG: 4, mysql.MYSQL_TYPE_LONGLONG: 8,
	mysql.MYSQL_TYPE_YEAR: 1, mysql.MYSQL_TYPE_DATE: 3,
	mysql.MYSQL_TYPE_TIME: 3, mysql.MYSQL_TYPE_TIMESTAMP: 4, mysql.MYSQL_TYPE_DATETIME: 8, // before 5.6
}

// wholeSecondSizes holds the sizes of the temporal types, without their fractions.
var wholeSecondSizes = [256]int{mysql.MYSQL_TYPE_TIME2: 3, mysql.MYSQL_TYPE_TIMESTAMP2: 4, mysql.MYSQL_TYPE_DATETIME2: 5}

func readWireColumn(code byte, metadata *wireReader) (c wireColumn, ok bool) {
	c.code = code
	switch code {
	case mysql.MYSQL_TYPE_FLOAT:
		c.size = int(metadata.uint(1))
		return c, c.size == 4
	case mysql.MYSQL_TYPE_DOUBLE:
		c.size = int(metadata.uint(1))
		return c, c.size == 8
	case mysql.MYSQL_TYPE_NEWDECIMAL:
		precision, scale := int(metadata.uint(1)), int(metadata.uint(1))
		c.limit, c.scale = int64(precision), scale
		c.size, ok = decimalSize(precision, scale)
		return c, ok
	case mysql.MYSQL_TYPE_BIT:
		c.limit = int64(metadata.uint(1) + 8*metadata.uint(1))
		c.size = bitmapSize(int(c.limit))
		return c, c.size >= 1 && c.size <= 8
	case mysql.MYSQL_TYPE_TIME2, mysql.MYSQL_TYPE_TIMESTAMP2, mysql.MYSQL_TYPE_DATETIME2:
		c.scale = int(metadata.uint(1))
		c.size = wholeSecondSizes[code] + (c.scale+1)/2
		return c, c.scale <= maxTimeScale
	case mysql.MYSQL_TYPE_VARCHAR, typeCompressedVarchar:
		return stringColumn(code, metadata.uint(2)), true
	case mysql.MYSQL_TYPE_STRING:
		return readFixedColumn(metadata)
	case mysql.MYSQL_TYPE_BLOB, mysql.MYSQL_TYPE_JSON, mysql.MYSQL_TYPE_GEOMETRY, mysql.MYSQL_TYPE_VECTOR, typeCompressedBlob:
		c.prefix = int(metadata.uint(1))
		c.limit = 1<<(8*c.prefix) - 1
		return c, c.prefix >= 1 && c.prefix <= 4
	default:
		c.size = plainSizes[code]
		return c, c.size > 0
	}
}

// readFixedColumn reads a CHAR, BINARY, ENUM or SET. The first byte is the real
// type, two bits of which hold, inverted, the top of a length over 255.
func readFixedColumn(metadata *wireReader) (wireColumn, bool) {
	const lengthBits = 0x30
	first, length := metadata.uint(1), metadata.uint(1)
	length |= (^first & lengthBits) << 4
	switch code := byte(first | lengthBits); code {
	case mysql.MYSQL_TYPE_ENUM:
		return wireColumn{code: code, size: int(length)}, length == 1 || length == 2
	case mysql.MYSQL_TYPE_SET:
		return wireColumn{code: code, size: int(length)}, length >= 1 && length <= 8
	default:
		return stringColumn(code, length), code == mysql.MYSQL_TYPE_STRING
	}
}

func stringColumn(code byte, limit uint64) wireColumn {
	c := wireColumn{code: code, prefix: 1, limit: int64(limit)}
	if limit > 255 {
		c.prefix = 2
	}
	return c
}

// ColumnCount returns the number of columns in the table's row images.
func (m *TableMap) ColumnCount() int { return len(m.columns) }

// Fits reports whether the wire types agree with a shape. A further column at
// the map's end is a misfit unless it can be a hidden one: it may have pushed
// the others along.
func (m *TableMap) Fits(table *schema.Table) bool {
	if m.err != nil || len(m.columns) < len(table.Columns) {
		return false
	}
	for i := range table.Columns {
		if !m.columns[i].fits(&table.Columns[i]) {
			return false
		}
	}
	for _, further := range m.columns[len(table.Columns):] {
		if !table.MayHideColumns || !further.canBeHidden() {
			return false
		}
	}
	return true
}

// canBeHidden is true of the hash behind a long unique key, and of a versioned row's start and end.
func (w *wireColumn) canBeHidden() bool {
	return w.code == mysql.MYSQL_TYPE_LONGLONG || w.code == mysql.MYSQL_TYPE_TIMESTAMP2 && w.scale == maxTimeScale
}

func (w *wireColumn) fits(c *schema.Column) bool {
	if c.Kind == schema.KindOther {
		return true
	}
	switch w.code {
	case mysql.MYSQL_TYPE_TINY, mysql.MYSQL_TYPE_SHORT, mysql.MYSQL_TYPE_INT24, mysql.MYSQL_TYPE_LONG, mysql.MYSQL_TYPE_LONGLONG:
		return c.Kind == schema.KindInteger && c.Size == int64(w.size)
	case mysql.MYSQL_TYPE_NEWDECIMAL:
		return c.Kind == schema.KindDecimal && c.Size == w.limit && c.Scale == w.scale
	case mysql.MYSQL_TYPE_BIT:
		return c.Kind == schema.KindBit && c.Size == w.limit
	case mysql.MYSQL_TYPE_TIME2, mysql.MYSQL_TYPE_TIMESTAMP2, mysql.MYSQL_TYPE_DATETIME2:
		return c.Kind == wireKinds[w.code] && c.Scale == w.scale
	case mysql.MYSQL_TYPE_STRING:
		return c.Size == w.limit && (c.Padded || c.Kind == schema.KindUUID || c.Kind == schema.KindInet4 || c.Kind == schema.KindInet6)
	case mysql.MYSQL_TYPE_VARCHAR, mysql.MYSQL_TYPE_BLOB, typeCompressedBlob:
		return holdsVaryingBytes(c) && c.Size == w.limit
	case typeCompressedVarchar: // It has a byte more, for its header.
		return holdsVaryingBytes(c) && c.Size+1 == w.limit
	case mysql.MYSQL_TYPE_ENUM:
		return c.Kind == schema.KindEnum && (len(c.Labels) > 255) == (w.size == 2)
	case mysql.MYSQL_TYPE_SET:
		size := bitmapSize(len(c.Labels))
		return c.Kind == schema.KindSet && (size == w.size || size > 4 && w.size == 8)
	default:
		return c.Kind == wireKinds[w.code]
	}
}

// wireKinds holds the kinds of the wire types that only one kind has.
var wireKinds = [256]schema.Kind{
	mysql.MYSQL_TYPE_YEAR: schema.KindYear, mysql.MYSQL_TYPE_DATE: schema.KindDate,
	mysql.MYSQL_TYPE_FLOAT: schema.KindFloat, mysql.MYSQL_TYPE_DOUBLE: schema.KindDouble,
	mysql.MYSQL_TYPE_TIME: schema.KindTime, mysql.MYSQL_TYPE_TIME2: schema.KindTime,
	mysql.MYSQL_TYPE_DATETIME: schema.KindDateTime, mysql.MYSQL_TYPE_DATETIME2: schema.KindDateTime,
	mysql.MYSQL_TYPE_TIMESTAMP: schema.KindTimestamp, mysql.MYSQL_TYPE_TIMESTAMP2: schema.KindTimestamp,
	mysql.MYSQL_TYPE_JSON: schema.KindJSON, mysql.MYSQL_TYPE_GEOMETRY: schema.KindGeometry, mysql.MYSQL_TYPE_VECTOR: schema.KindVector,
}

// holdsVaryingBytes includes JSON, which MariaDB stores as text.
func holdsVaryingBytes(c *schema.Column) bool {
	return !c.Padded && (c.Kind == schema.KindText || c.Kind == schema.KindBinary || c.Kind == schema.KindJSON)
}
