package schema

import (
	"context"
	"database/sql"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// Charset converts a column's bytes to UTF-8 exactly as the server does.
type Charset struct {
	keepsASCII bool
	// decode reads the first character. A size of 0 means that the bytes are
	// not one, and that only the server knows what it would show for them.
	decode func(text []byte) (r rune, size int)
}

// Unchanged reports whether text is its own UTF-8 form. On nil it is true.
func (c *Charset) Unchanged(text []byte) bool {
	return c == nil || c.keepsASCII && !slices.ContainsFunc(text, func(b byte) bool { return b >= utf8.RuneSelf })
}

// AppendUTF8 converts text. It reports false if text is not valid in the charset.
func (c *Charset) AppendUTF8(dst, text []byte) ([]byte, bool) {
	for len(text) > 0 {
		r, size := c.decode(text)
		if size == 0 || !utf8.ValidRune(r) {
			return dst, false
		}
		dst, text = utf8.AppendRune(dst, r), text[size:]
	}
	return dst, true
}

// unicodeCharsets need no table from the server.
var unicodeCharsets = map[string]*Charset{
	"utf8": nil, "utf8mb3": nil, "utf8mb4": nil,
	"ucs2":    {decode: func(text []byte) (rune, int) { return decodeUTF16(binary.BigEndian, text[:min(2, len(text))]) }},
	"utf16":   {decode: func(text []byte) (rune, int) { return decodeUTF16(binary.BigEndian, text) }},
	"utf16le": {decode: func(text []byte) (rune, int) { return decodeUTF16(binary.LittleEndian, text) }},
	"utf32":   {decode: decodeUTF32},
}

func decodeUTF16(order binary.ByteOrder, text []byte) (rune, int) {
	if len(text) < 2 {
		return 0, 0
	}
	first := rune(order.Uint16(text))
	if utf16.IsSurrogate(first) && len(text) >= 4 {
		if r := utf16.DecodeRune(first, rune(order.Uint16(text[2:]))); r != utf8.RuneError {
			return r, 4
		}
	}
	return first, 2
}

func decodeUTF32(text []byte) (rune, int) {
	if len(text) < 4 {
		return 0, 0
	}
	return rune(binary.BigEndian.Uint32(text)), 4
}

type byteRange struct{ first, last byte }

func (r byteRange) size() int { return int(r.last-r.first) + 1 }

// codeSpace is a set of codes of one length: the values that each byte can take.
type codeSpace []byteRange

// codeSpaces lists, by their length, where the codes of MySQL's legacy charsets lie.
var codeSpaces = []codeSpace{
	{{0x00, 0xff}},
	{{0x80, 0xff}, {0x30, 0xff}},
	{{0x8f, 0x8f}, {0xa1, 0xfe}, {0xa1, 0xfe}},               // EUC-JP
	{{0x81, 0x84}, {0x30, 0x39}, {0x81, 0xfe}, {0x30, 0x39}}, // GB 18030, the basic plane
	{{0x90, 0xe3}, {0x30, 0x39}, {0x81, 0xfe}, {0x30, 0x39}}, // GB 18030, the other planes
}

// index numbers the code that text starts with, or returns -1 if it is outside the space.
func (s codeSpace) index(text []byte) int {
	if len(text) < len(s) {
		return -1
	}
	index := 0
	for i, r := range s {
		if text[i] < r.first || text[i] > r.last {
			return -1
		}
		index = index*r.size() + int(text[i]-r.first)
	}
	return index
}

// query returns SQL for each code that is one valid character, and its UTF-8.
func (s codeSpace) query(charset string) string {
	var columns, tables []string
	for i, r := range s {
		values := make([]string, r.size())
		for j := range values {
			values[j] = fmt.Sprintf("SELECT x'%02x' b", int(r.first)+j)
		}
		columns = append(columns, fmt.Sprintf("t%d.b", i))
		tables = append(tables, fmt.Sprintf("(%s) t%d", strings.Join(values, " UNION ALL "), i))
	}
	code := "CONCAT(" + strings.Join(columns, ", ") + ")"
	character := fmt.Sprintf("CONVERT(%s USING %s)", code, quoteName(charset))
	return fmt.Sprintf("SELECT %[1]s, CONVERT(%[2]s USING utf8mb4) FROM %[3]s WHERE CHAR_LENGTH(%[2]s) = 1 AND CAST(%[2]s AS BINARY) = %[1]s",
		code, character, strings.Join(tables, ", "))
}

// codeTable holds the character of every code in a space, or noCharacter.
type codeTable struct {
	space codeSpace
	runes []rune
}

const noCharacter = -1

func readCodeTable(ctx context.Context, db *sql.DB, charset string, space codeSpace) (codeTable, error) {
	size := 1
	for _, r := range space {
		size *= r.size()
	}
	table := codeTable{space, slices.Repeat([]rune{noCharacter}, size)}
	var code, converted sql.RawBytes
	err := eachRow(ctx, db, space.query(charset), nil, []any{&code, &converted}, func() error {
		r, length := utf8.DecodeRune(converted)
		if i := space.index(code); i >= 0 && length == len(converted) && length == utf8.RuneLen(r) {
			table.runes[i] = r
		}
		return nil
	})
	return table, err
}

// readCharset asks the server how it converts every code of a charset.
func readCharset(ctx context.Context, db *sql.DB, name string) (*Charset, error) {
	var longest int
	if err := db.QueryRowContext(ctx, "SELECT MAXLEN FROM information_schema.CHARACTER_SETS WHERE CHARACTER_SET_NAME = ?", name).Scan(&longest); err != nil {
		return nil, err
	}
	var tables []codeTable
	for _, space := range codeSpaces {
		if len(space) > longest {
			break
		}
		table, err := readCodeTable(ctx, db, name, space)
		if err != nil {
			return nil, err
		}
		tables = append(tables, table)
	}
	keepsASCII := true
	for b := range rune(utf8.RuneSelf) {
		keepsASCII = keepsASCII && tables[0].runes[b] == b
	}
	slices.Reverse(tables) // A server may take a lone lead byte for a character.
	return &Charset{keepsASCII: keepsASCII, decode: func(text []byte) (rune, int) {
		for _, table := range tables {
			if i := table.space.index(text); i >= 0 && table.runes[i] != noCharacter {
				return table.runes[i], len(table.space)
			}
		}
		return 0, 0
	}}, nil
}
