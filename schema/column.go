package schema

import (
	"regexp"
	"strings"
	"unicode/utf8"
)

// Kind groups the column types that share one canonical text.
// Its values are stored, as part of Mapping.KeyTypes.
type Kind string

// The kinds of column, and their canonical text.
const (
	KindInteger   Kind = "integer"   // decimal digits
	KindYear      Kind = "year"      // decimal digits; 0 for 0000
	KindBit       Kind = "bit"       // decimal digits
	KindDecimal   Kind = "decimal"   // -12.50, at full scale
	KindFloat     Kind = "float"     // see AppendFloat
	KindDouble    Kind = "double"    // see AppendFloat
	KindDate      Kind = "date"      // 2024-01-31
	KindDateTime  Kind = "datetime"  // 2024-01-31 23:59:59.50, at full scale
	KindTimestamp Kind = "timestamp" // seconds since 1970, at full scale; 0 for the zero date
	KindTime      Kind = "time"      // -838:59:59.00, at full scale
	KindText      Kind = "text"      // UTF-8
	KindEnum      Kind = "enum"      // the label
	KindSet       Kind = "set"       // the labels, with commas between
	KindJSON      Kind = "json"      // see AppendCompactJSON
	KindBinary    Kind = "binary"    // the bytes
	KindGeometry  Kind = "geometry"  // SRID and WKB
	KindVector    Kind = "vector"    // little-endian floats
	KindUUID      Kind = "uuid"      // as SELECT shows it
	KindInet4     Kind = "inet4"     // as SELECT shows it
	KindInet6     Kind = "inet6"     // see AppendInet6
	KindOther     Kind = "other"     // a type unknown to this package: as SELECT shows it, Unknown in the binlog
)

// Column describes one column of a table.
type Column struct {
	Name string
	Type string // COLUMN_TYPE, such as "int unsigned"
	Kind Kind

	Size     int64 // the most it holds: digits of a DECIMAL, bits of a BIT, bytes of an integer, text or binary
	Scale    int   // digits after the point, of a DECIMAL or of seconds
	Unsigned bool
	Padded   bool // CHAR or BINARY

	Charset   *Charset // of text and of MariaDB's JSON; nil where the bytes are UTF-8 already
	Collation string
	Labels    []Label // of an ENUM or SET

	Nullable      bool
	AutoIncrement bool
	Invisible     bool
	Virtual       bool // generated, and not stored
	Unlogged      bool // what the binlog holds for it need not be its value
	BareDoubles   bool // the server shows the JSON double 1.0 as 1

	characters  int64 // the most characters that a text holds
	charsetName string
	expression  string // of a generated column
}

// Label is one member of an ENUM or SET.
type Label struct {
	Text []byte
	// Unsure marks a label that the catalog may have garbled: the server shows
	// definitions in utf8mb3, with a question mark for any other character.
	Unsure bool
}

// dataType is what a DATA_TYPE alone tells.
type dataType struct {
	kind Kind
	size int64
}

var dataTypes = map[string]dataType{
	"tinyint": {KindInteger, 1}, "smallint": {KindInteger, 2}, "mediumint": {KindInteger, 3},
	"int": {KindInteger, 4}, "bigint": {KindInteger, 8},
	"year": {kind: KindYear}, "bit": {kind: KindBit}, "decimal": {kind: KindDecimal},
	"float": {kind: KindFloat}, "double": {kind: KindDouble},
	"date": {kind: KindDate}, "datetime": {kind: KindDateTime}, "timestamp": {kind: KindTimestamp}, "time": {kind: KindTime},
	"char": {kind: KindText}, "varchar": {kind: KindText},
	"tinytext": {KindText, 1<<8 - 1}, "text": {KindText, 1<<16 - 1}, "mediumtext": {KindText, 1<<24 - 1}, "longtext": {KindText, 1<<32 - 1},
	"binary": {kind: KindBinary}, "varbinary": {kind: KindBinary},
	"tinyblob": {KindBinary, 1<<8 - 1}, "blob": {KindBinary, 1<<16 - 1}, "mediumblob": {KindBinary, 1<<24 - 1}, "longblob": {KindBinary, 1<<32 - 1},
	"enum": {kind: KindEnum}, "set": {kind: KindSet}, "json": {kind: KindJSON}, "vector": {kind: KindVector},
	"geometry": {kind: KindGeometry}, "point": {kind: KindGeometry}, "linestring": {kind: KindGeometry}, "polygon": {kind: KindGeometry},
	"multipoint": {kind: KindGeometry}, "multilinestring": {kind: KindGeometry}, "multipolygon": {kind: KindGeometry},
	"geometrycollection": {kind: KindGeometry}, "geomcollection": {kind: KindGeometry},
	"uuid": {KindUUID, 16}, "inet4": {KindInet4, 4}, "inet6": {KindInet6, 16},
}

// ignoresCase reports whether the column's collation takes "a" for "A".
func (c *Column) ignoresCase() bool {
	return c.Collation != "" && !strings.Contains(c.Collation, "bin") && !strings.Contains(c.Collation, "_cs")
}

// isBinary reports whether the canonical text is arbitrary bytes.
func (c *Column) isBinary() bool {
	return c.Kind == KindBinary || c.Kind == KindGeometry || c.Kind == KindVector
}

// sqlString matches a string literal as the server prints it.
const sqlString = `'(?:[^'\\]|''|\\.)*'`

var (
	labelPattern   = regexp.MustCompile(`(?s)x?` + sqlString)
	labelUnescaper = strings.NewReplacer(`''`, `'`, `\\`, `\`, `\0`, "\x00", `\n`, "\n", `\r`, "\r")
)

// parseLabels reads the members out of a type such as enum('a','b').
func parseLabels(columnType, charset string) []Label {
	// In these charsets every character survives utf8mb3, so a question mark is one.
	faithful := charset == "utf8" || charset == "utf8mb3" || charset == "latin1"
	var labels []Label
	for _, literal := range labelPattern.FindAllString(columnType, -1) {
		text := labelUnescaper.Replace(literal[1 : len(literal)-1])
		ascii := len(text) == utf8.RuneCountInString(text) && utf8.ValidString(text)
		unsure := literal[0] == 'x' || (!faithful && strings.Contains(text, "?")) || (charset == "binary" && !ascii)
		labels = append(labels, Label{Text: []byte(text), Unsure: unsure})
	}
	return labels
}
