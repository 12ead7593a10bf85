package binlog

import (
	"strings"
	"unicode/utf8"

	"github.com/cachesync/cachesync/schema"
)

// sqlParser reads a statement with one token of lookahead. It need not
// validate: the server has run the statement.
type sqlParser struct {
	lexer         sqlLexer
	token         sqlToken
	session       querySession
	defaultSchema string
	lowerNames    bool
}

func (p *sqlParser) advance() { p.token = p.lexer.next() }

func (p *sqlParser) atEnd() bool { return p.token.kind == tokenEnd }

// accept consumes the next token if it is one of the words.
func (p *sqlParser) accept(words ...string) bool {
	found := p.token.is(words...)
	if found {
		p.advance()
	}
	return found
}

// acceptPhrase consumes all of the words in order, or nothing.
func (p *sqlParser) acceptPhrase(words ...string) bool {
	lexer, token := p.lexer, p.token
	for _, word := range words {
		if !p.accept(word) {
			p.lexer, p.token = lexer, token
			return false
		}
	}
	return true
}

// skipAny consumes options that may come in any order.
func (p *sqlParser) skipAny(words ...string) {
	for p.token.is(words...) {
		p.advance()
	}
}

// skipTo stops at one of the words outside parentheses and reports true, or at
// the end.
func (p *sqlParser) skipTo(words ...string) bool {
	for depth := 0; !p.atEnd(); p.advance() {
		switch {
		case depth <= 0 && p.token.is(words...):
			return true
		case p.token.is("("):
			depth++
		case p.token.is(")"):
			depth--
		}
	}
	return false
}

// skipPast consumes up to and including the first of the words, at any depth.
func (p *sqlParser) skipPast(words ...string) bool {
	for !p.atEnd() {
		if p.accept(words...) {
			return true
		}
		p.advance()
	}
	return false
}

// skipLockWait consumes MariaDB's WAIT n or NOWAIT.
func (p *sqlParser) skipLockWait() {
	if p.accept("WAIT") {
		p.advance()
	}
	p.accept("NOWAIT")
}

func (p *sqlParser) identifier() (string, bool) {
	name, ok := p.token.identifier()
	if ok {
		p.advance()
	}
	return name, ok
}

// tableName reads "table", "schema.table" or the old ".table".
func (p *sqlParser) tableName() (schema.TableName, bool) {
	p.accept(".")
	first, ok := p.identifier()
	if ok && p.accept(".") {
		second, ok := p.identifier()
		return schema.TableName{Schema: first, Name: second}, ok
	}
	return schema.TableName{Schema: p.defaultSchema, Name: first}, ok && p.defaultSchema != ""
}

// tableList reads names between any of the separators. It fails if one is unreadable.
func (p *sqlParser) tableList(separators ...string) (tables []schema.TableName, ok bool) {
	for {
		table, ok := p.tableName()
		if !ok {
			return nil, false
		}
		tables = append(tables, table)
		p.skipLockWait()
		if !p.accept(separators...) {
			return tables, true
		}
	}
}

// effect names tables as the server stores them. A name in another charset
// than UTF-8 could be any table's.
func (p *sqlParser) effect(kind EffectKind, cause string, tables ...schema.TableName) []Effect {
	for i, table := range tables {
		if !p.readable(table.Name) || table.Schema != p.defaultSchema && !p.readable(table.Schema) {
			return []Effect{{Kind: kind, Cause: cause}}
		}
		if p.lowerNames {
			tables[i] = schema.TableName{Schema: strings.ToLower(table.Schema), Name: strings.ToLower(table.Name)}
		}
	}
	return []Effect{{kind, tables, cause}}
}

func (p *sqlParser) readable(name string) bool {
	if p.session.dialect.charset != asciiSafe {
		return !strings.ContainsFunc(name, func(r rune) bool { return r >= utf8.RuneSelf })
	}
	return utf8.ValidString(name)
}
