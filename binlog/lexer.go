package binlog

import (
	"bytes"
	"strings"
)

// sqlDialect has the session settings that change where tokens end.
type sqlDialect struct {
	ansiQuotes, noBackslashEscapes bool
	charset                        charsetFamily
}

// charsetFamily singles out the client charsets in which the second byte of a
// character can look like a backslash or a backtick.
type charsetFamily uint8

const (
	asciiSafe charsetFamily = iota
	chineseDoubleByte
	shiftJIS
)

func charsetFamilyOf(collation uint16) charsetFamily {
	const mariaDBNoPad = 1024
	switch collation &^ mariaDBNoPad {
	case 1, 84, 28, 87, 248, 249, 250: // big5, gbk, gb18030
		return chineseDoubleByte
	case 13, 88, 95, 96: // sjis, cp932
		return shiftJIS
	}
	return asciiSafe
}

// width returns how many bytes to step over at a character that starts with b.
func (f charsetFamily) width(b byte) int {
	if f == asciiSafe || b <= 0x80 || f == shiftJIS && b >= 0xa0 && b < 0xe0 {
		return 1
	}
	return 2
}

type tokenKind uint8

const (
	tokenEnd    tokenKind = iota
	tokenWord             // a keyword, a number or a bare name
	tokenName             // a quoted name
	tokenString           // a literal
	tokenSymbol           // any other single byte
)

type sqlToken struct {
	kind tokenKind
	text []byte // as written, quotes included
}

// is reports whether the token is one of the keywords or symbols.
func (t sqlToken) is(words ...string) bool {
	if t.kind != tokenWord && t.kind != tokenSymbol {
		return false
	}
	for _, word := range words {
		if len(word) == len(t.text) && strings.EqualFold(word, string(t.text)) {
			return true
		}
	}
	return false
}

// identifier returns the name that the token spells, if it can be one. Double
// quotes always count: a prepared statement is logged with a later sql_mode.
func (t sqlToken) identifier() (string, bool) {
	switch {
	case t.kind == tokenWord:
		return string(t.text), true
	case t.kind == tokenName, t.kind == tokenString && t.text[0] == '"':
		quote := string(t.text[:1])
		name := strings.ReplaceAll(strings.TrimSuffix(string(t.text[1:]), quote), quote+quote, quote)
		return name, name != ""
	}
	return "", false
}

// sqlLexer splits a statement in one pass, only as far as it is asked to. A
// copy of it is a bookmark.
type sqlLexer struct {
	rest      []byte
	dialect   sqlDialect
	versioned bool // inside /*! … */
}

func (l *sqlLexer) next() sqlToken {
	l.skipBlanks()
	if len(l.rest) == 0 {
		return sqlToken{}
	}
	kind, size := tokenSymbol, 1
	switch b := l.rest[0]; {
	case b == '`', b == '"' && l.dialect.ansiQuotes:
		kind, size = tokenName, l.quotedSize(false)
	case b == '\'', b == '"':
		kind, size = tokenString, l.quotedSize(!l.dialect.noBackslashEscapes)
	case isWordByte(b):
		kind, size = tokenWord, 0
		for size < len(l.rest) && isWordByte(l.rest[size]) {
			size += l.dialect.charset.width(l.rest[size])
		}
	}
	size = min(size, len(l.rest))
	token := sqlToken{kind, l.rest[:size]}
	l.rest = l.rest[size:]
	return token
}

func isWordByte(b byte) bool {
	return b >= 0x80 || b == '_' || b == '$' || b >= '0' && b <= '9' || b|0x20 >= 'a' && b|0x20 <= 'z'
}

func (l *sqlLexer) quotedSize(backslashEscapes bool) int {
	text, quote := l.rest, l.rest[0]
	for i := 1; i < len(text); {
		switch b := text[i]; {
		case b == '\\' && backslashEscapes, b == quote && i+1 < len(text) && text[i+1] == quote:
			i += 2
		case b == quote:
			return i + 1
		default:
			i += l.dialect.charset.width(b)
		}
	}
	return len(text)
}

// skipBlanks skips spaces and comments. The inside of a versioned comment is
// code: the server logs those that it did not run as plain comments.
func (l *sqlLexer) skipBlanks() {
	for len(l.rest) > 0 {
		switch {
		case l.rest[0] <= ' ':
			l.rest = l.rest[1:]
		case l.rest[0] == '#', l.startsWith("--") && (len(l.rest) == 2 || l.rest[2] <= ' '):
			_, l.rest, _ = bytes.Cut(l.rest, []byte("\n"))
		case l.startsWith("/*!"), l.startsWith("/*M!"):
			_, l.rest, _ = bytes.Cut(l.rest, []byte("!"))
			l.skipVersion()
			l.versioned = true
		case l.startsWith("/*"):
			_, l.rest, _ = bytes.Cut(l.rest[2:], []byte("*/"))
		case l.versioned && l.startsWith("*/"):
			l.rest, l.versioned = l.rest[2:], false
		default:
			return
		}
	}
}

// skipVersion skips five or six digits. Fewer are part of the code.
func (l *sqlLexer) skipVersion() {
	start := l.rest[:min(len(l.rest), 6)]
	if digits := len(start) - len(bytes.TrimLeft(start, "0123456789")); digits >= 5 {
		l.rest = l.rest[digits:]
	}
}

func (l *sqlLexer) startsWith(prefix string) bool {
	return len(l.rest) >= len(prefix) && string(l.rest[:len(prefix)]) == prefix
}
