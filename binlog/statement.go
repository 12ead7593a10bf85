package binlog

import (
	"slices"
	"strings"

	"github.com/cachesync/cachesync/schema"
)

// txControl is what a statement does to its transaction.
type txControl uint8

const (
	controlNone txControl = iota
	controlIgnored
	controlBegin
	controlCommit
	controlRollback
	controlSavepoint
	controlRollbackTo
	controlXAStart
	controlXACommit
	controlXARollback
)

// statement is the meaning of a query event: a control, or else any effects.
type statement struct {
	control txControl
	name    string // the savepoint or XID, in lower case
	effects []Effect
}

// classify says what a logged statement can have touched. It errs toward more,
// and never fails. lowerNames is for a server that folds table names.
func classify(q queryEvent, lowerNames bool) statement {
	session := parseSession(q.status)
	p := &sqlParser{
		lexer:   sqlLexer{rest: q.text, dialect: session.dialect},
		session: session, defaultSchema: string(q.schema), lowerNames: lowerNames,
	}
	p.advance()
	for p.acceptPhrase("SET", "STATEMENT") && p.skipTo("FOR") {
		p.advance()
	}
	start := *p
	if control, name := p.control(); control != controlNone {
		return statement{control: control, name: strings.ToLower(name)}
	}
	*p = start
	effects, understood := p.change()
	if !understood {
		effects = start.anyNamedTable()
	}
	return statement{effects: effects}
}

func (p *sqlParser) control() (control txControl, name string) {
	switch {
	case p.accept("BEGIN"), p.acceptPhrase("START", "TRANSACTION"):
		return controlBegin, ""
	case p.accept("COMMIT"):
		return controlCommit, ""
	case p.accept("SAVEPOINT"):
		name, _ = p.identifier()
		return controlSavepoint, name
	case p.accept("ROLLBACK"):
		p.accept("WORK")
		if !p.accept("TO") {
			return controlRollback, ""
		}
		name, _ = p.identifier()
		if !p.atEnd() && strings.EqualFold(name, "SAVEPOINT") {
			name, _ = p.identifier()
		}
		return controlRollbackTo, name
	case p.acceptPhrase("XA", "START"):
		return controlXAStart, ""
	case p.acceptPhrase("XA", "COMMIT"):
		return controlXACommit, p.xid()
	case p.acceptPhrase("XA", "ROLLBACK"):
		return controlXARollback, p.xid()
	case p.accept("RELEASE"), p.acceptPhrase("XA", "END"):
		return controlIgnored, ""
	}
	return controlNone, ""
}

// xid reads an XID, which the server always logs as X'…',X'…',format.
func (p *sqlParser) xid() string {
	var xid strings.Builder
	for ; !p.atEnd(); p.advance() {
		xid.Write(p.token.text)
	}
	return xid.String()
}

// change reads any statement but a control.
func (p *sqlParser) change() (effects []Effect, understood bool) {
	switch {
	case p.atEnd(), p.accept("GRANT", "REVOKE", "OPTIMIZE", "FLUSH", "INSTALL", "UNINSTALL"),
		p.acceptPhrase("SET", "PASSWORD"), p.acceptPhrase("SET", "DEFAULT", "ROLE"), p.acceptPhrase("RENAME", "USER"):
		return nil, true
	case p.accept("ANALYZE"):
		p.accept("NO_WRITE_TO_BINLOG", "LOCAL")
		if p.accept("TABLE", "TABLES") {
			return nil, true
		}
		return p.write(), true // MariaDB runs the statement that it analyzes
	case p.token.is("INSERT", "REPLACE", "UPDATE", "DELETE", "LOAD", "SELECT", "WITH", "DO", "CALL", "("):
		return p.write(), true
	case p.accept("TRUNCATE"):
		p.accept("TABLE")
		return p.listed(Emptied, "TRUNCATE TABLE", ",")
	case p.acceptPhrase("RENAME", "TABLE"), p.acceptPhrase("RENAME", "TABLES"):
		p.acceptPhrase("IF", "EXISTS")
		tables, ok := p.tableList(",", "TO")
		return p.rewired("RENAME TABLE", tables), ok
	case p.accept("REPAIR"):
		p.accept("NO_WRITE_TO_BINLOG", "LOCAL")
		if !p.accept("TABLE", "TABLES") {
			return nil, p.accept("VIEW")
		}
		return p.listed(Written, "REPAIR TABLE", ",")
	case p.accept("CREATE"):
		return p.create()
	case p.accept("DROP"):
		return p.drop()
	case p.accept("ALTER"):
		return p.alter()
	}
	return nil, false
}

// listed is the effect on the tables that come next.
func (p *sqlParser) listed(kind EffectKind, cause string, separators ...string) ([]Effect, bool) {
	tables, ok := p.tableList(separators...)
	return p.effect(kind, cause, tables...), ok
}

// rewired is the effect of a statement that opens a new path for cascades. The path may be used and
// closed again before the reader can look at it, so the tables also count as written.
func (p *sqlParser) rewired(cause string, tables []schema.TableName) []Effect {
	return append(p.effect(Redefined, cause, tables...), p.effect(Written, cause, tables...)...)
}

// acceptRowless consumes the word after CREATE, ALTER or DROP if the object
// holds no rows of a base table. ALGORITHM, DEFINER and SQL SECURITY begin
// views, routines, triggers and events.
func (p *sqlParser) acceptRowless() bool {
	return p.accept("TEMPORARY", "USER", "ROLE", "VIEW", "PROCEDURE", "FUNCTION", "AGGREGATE", "PACKAGE",
		"LIBRARY", "TRIGGER", "EVENT", "SERVER", "TABLESPACE", "UNDO", "LOGFILE", "RESOURCE", "INSTANCE",
		"SEQUENCE", "ALGORITHM", "DEFINER", "SQL") ||
		p.acceptPhrase("SPATIAL", "REFERENCE") || p.acceptPhrase("JSON", "DUALITY") || p.acceptPhrase("JSON", "RELATIONAL")
}

func (p *sqlParser) create() ([]Effect, bool) {
	replaces := p.acceptPhrase("OR", "REPLACE")
	switch {
	case p.acceptRowless():
		return nil, true
	case p.accept("DATABASE", "SCHEMA"):
		if replaces {
			return p.wholeSchema("CREATE OR REPLACE DATABASE")
		}
		return nil, true
	case p.accept("TABLE"):
		return p.createTable(replaces)
	}
	p.skipAny("ONLINE", "OFFLINE", "UNIQUE", "FULLTEXT", "SPATIAL", "VECTOR")
	if !p.accept("INDEX") || !p.skipPast("ON") {
		return nil, false
	}
	return p.listed(Reindexed, "CREATE INDEX")
}

func (p *sqlParser) createTable(replaces bool) ([]Effect, bool) {
	const cause = "CREATE TABLE"
	p.acceptPhrase("IF", "NOT", "EXISTS")
	table, ok := p.tableName()
	switch {
	case !ok:
		return nil, false
	case p.fillsNewTable(): // in statement format, where the SELECT can call functions that write
		return append(p.effect(Redefined, cause, table), p.anyOpenedSchema()...), true
	case replaces:
		return p.effect(Redefined, cause, table), true
	default: // No row has changed, so a new shard costs the others nothing.
		return p.effect(Reindexed, cause, table), true
	}
}

// fillsNewTable looks for SELECT and its short forms, TABLE t and VALUES ROW(…).
func (p *sqlParser) fillsNewTable() bool {
	for ; !p.atEnd(); p.advance() {
		if p.token.is("SELECT", "TABLE") || p.acceptPhrase("VALUES", "ROW") || p.acceptPhrase("VALUES", "(") {
			return true
		}
	}
	return false
}

func (p *sqlParser) drop() ([]Effect, bool) {
	switch {
	case p.acceptRowless():
		return nil, true
	case p.accept("DATABASE", "SCHEMA"):
		p.acceptPhrase("IF", "EXISTS")
		return p.wholeSchema("DROP DATABASE")
	case p.accept("TABLE", "TABLES"):
		p.acceptPhrase("IF", "EXISTS")
		return p.listed(Redefined, "DROP TABLE", ",")
	case p.accept("INDEX"):
		kind := p.droppedKey()
		if p.skipPast("ON") {
			return p.listed(kind, "DROP INDEX")
		}
	}
	return nil, false
}

func (p *sqlParser) wholeSchema(cause string) ([]Effect, bool) {
	name, ok := p.identifier()
	return p.effect(Redefined, cause, schema.TableName{Schema: name}), ok
}

// write reads a statement-format write. Through triggers, views and functions
// that our user cannot see, it can reach tables that it does not name.
func (p *sqlParser) write() []Effect {
	if p.session.schemas == nil && p.targetsSystemSchema() {
		return nil
	}
	return p.anyOpenedSchema()
}

func (p *sqlParser) anyOpenedSchema() []Effect {
	const cause = "a write in statement format"
	if p.session.schemas == nil {
		return []Effect{{Kind: Written, Cause: cause}}
	}
	var schemas []schema.TableName
	for _, name := range p.session.schemas {
		if !isSystemSchema(name) {
			schemas = append(schemas, schema.TableName{Schema: name})
		}
	}
	if schemas == nil {
		return nil
	}
	return []Effect{{Written, schemas, cause}}
}

// targetsSystemSchema recognises a write to a single table of the server's own,
// as a cloud provider's heartbeat is.
func (p *sqlParser) targetsSystemSchema() bool {
	inserts := p.accept("INSERT", "REPLACE")
	if !inserts && !p.accept("UPDATE", "DELETE") {
		return false
	}
	p.skipAny("LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "QUICK", "IGNORE", "INTO", "FROM")
	if table, ok := p.tableName(); !ok || !isSystemSchema(table.Schema) {
		return false
	}
	joins := []string{",", "JOIN", "STRAIGHT_JOIN", "USING", "FROM"}
	if !inserts {
		p.skipTo(append(joins, "SET", "WHERE", "ORDER")...)
	}
	return inserts || !p.token.is(joins...)
}

func isSystemSchema(name string) bool {
	return slices.Contains([]string{"mysql", "sys", "performance_schema", "information_schema"}, name)
}

// anyNamedTable is the answer to a statement that is not understood: every
// identifier in it may be a table that it changed.
func (p *sqlParser) anyNamedTable() []Effect {
	var named tableSet
	var previous, qualifier string
	for ; !p.atEnd() && !named.all; p.advance() {
		if p.token.is(".") {
			qualifier = previous
			continue
		}
		name, ok := p.token.identifier()
		if ok && qualifier != "" {
			named.add(schema.TableName{Schema: qualifier, Name: name})
		} else if ok && p.defaultSchema != "" {
			named.add(schema.TableName{Schema: p.defaultSchema, Name: name})
		}
		previous, qualifier = name, ""
	}
	if named.empty() {
		return nil
	}
	return p.effect(Redefined, "an unrecognised statement", named.names()...)
}
