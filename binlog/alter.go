package binlog

import (
	"strings"

	"github.com/cachesync/cachesync/schema"
)

// tableAlteration is an ALTER TABLE that is being read.
type tableAlteration struct {
	*sqlParser
	tables []schema.TableName // the altered table, then any other that takes part
	// garbled says that the name of such another table was unreadable.
	garbled bool
	// rewires says that the table gains a cascading foreign key, or another name.
	rewires bool
}

func (p *sqlParser) alter() ([]Effect, bool) {
	if p.acceptRowless() || p.accept("DATABASE", "SCHEMA") {
		return nil, true
	}
	kind := Reindexed
	for p.token.is("ONLINE", "OFFLINE", "IGNORE") {
		if p.token.is("IGNORE") { // drops the rows that break a new key
			kind = Redefined
		}
		p.advance()
	}
	if !p.accept("TABLE") {
		return nil, false
	}
	p.acceptPhrase("IF", "EXISTS")
	tables, ok := p.tableList()
	if !ok {
		return nil, false
	}
	a := tableAlteration{sqlParser: p, tables: tables}
	for !p.atEnd() {
		if !p.accept(",", ";") {
			kind = widerKind(kind, a.clause())
		}
	}
	const cause = "ALTER TABLE"
	if a.rewires {
		return p.rewired(cause, a.tables), !a.garbled
	}
	return p.effect(kind, cause, a.tables...), !a.garbled
}

// widerKind returns a kind that covers both.
func widerKind(a, b EffectKind) EffectKind {
	switch {
	case a == b, b == Reindexed:
		return a
	case a == Reindexed:
		return b
	default:
		return Redefined
	}
}

// clause consumes one option or one clause, and at least one token.
func (a *tableAlteration) clause() EffectKind {
	if kind, ok := a.option(); ok {
		return kind
	}
	if kind, ok := a.partitioning(); ok {
		return kind
	}
	kind := Redefined
	switch {
	case a.accept("ADD"):
		kind = a.added()
	case a.accept("DROP"):
		if a.accept("INDEX", "KEY", "CONSTRAINT", "FOREIGN", "CHECK") {
			kind = a.droppedKey()
		}
	case a.accept("ALTER"):
		kind = a.altered()
	case a.accept("RENAME"):
		kind = a.renamed()
	case a.accept("EXCHANGE", "CONVERT"):
		if a.token.is("PARTITION", "TABLE") && a.skipPast("TABLE") {
			a.otherTable()
		}
	}
	a.skipTo(",")
	return kind
}

// option consumes an option that leaves rows and columns alone. Options need
// no commas between them.
func (a *tableAlteration) option() (kind EffectKind, ok bool) {
	a.accept("DEFAULT")
	switch {
	case a.accept("FORCE"), a.acceptPhrase("ENABLE", "KEYS"), a.acceptPhrase("DISABLE", "KEYS"),
		a.acceptPhrase("WITH", "VALIDATION"), a.acceptPhrase("WITHOUT", "VALIDATION"):
		return Reindexed, true
	case a.accept("ENGINE"):
		a.accept("=")
		engine := strings.Trim(string(a.token.text), "'\"`")
		a.advance()
		if !strings.EqualFold(engine, "InnoDB") { // BLACKHOLE, for one, keeps no rows
			return Redefined, true
		}
		return Reindexed, true
	case a.acceptPhrase("CHARACTER", "SET"), a.accept("CHARSET", "COLLATE", // defaults for later columns
		"ALGORITHM", "LOCK", "COMMENT", "AUTO_INCREMENT", "ROW_FORMAT", "KEY_BLOCK_SIZE", "COMPRESSION",
		"ENCRYPTION", "TABLESPACE", "STATS_PERSISTENT", "STATS_AUTO_RECALC", "STATS_SAMPLE_PAGES",
		"AVG_ROW_LENGTH", "MAX_ROWS", "MIN_ROWS", "PACK_KEYS", "CHECKSUM", "DELAY_KEY_WRITE",
		"AUTOEXTEND_SIZE", "PAGE_COMPRESSED", "PAGE_COMPRESSION_LEVEL"):
		a.accept("=")
		a.advance()
		return Reindexed, true
	}
	return Redefined, false
}

// partitioning consumes a clause that ends the statement, and may hold commas.
func (a *tableAlteration) partitioning() (kind EffectKind, ok bool) {
	switch {
	case a.acceptPhrase("DROP", "PARTITION"), a.acceptPhrase("TRUNCATE", "PARTITION"):
		kind = Emptied
	case a.acceptPhrase("REPAIR", "PARTITION"):
		kind = Written
	case a.accept("REORGANIZE"):
		kind = Reindexed
		if a.skipPast("IN") { // rows whose value is in no new list are dropped
			kind = Emptied
		}
	case a.acceptPhrase("ADD", "PARTITION"), a.acceptPhrase("PARTITION", "BY"), a.acceptPhrase("REMOVE", "PARTITIONING"),
		a.accept("COALESCE", "REBUILD", "ANALYZE", "OPTIMIZE", "CHECK"):
		kind = Reindexed
	default:
		return Redefined, false
	}
	a.skipTo()
	return kind, true
}

// added reads what follows ADD. A primary key makes its columns NOT NULL, and
// can replace a generated one.
func (a *tableAlteration) added() EffectKind {
	if a.accept("CONSTRAINT") {
		a.skipTo("PRIMARY", "UNIQUE", "FOREIGN", "CHECK", ",")
	}
	if a.accept("FOREIGN") {
		a.skipTo("CASCADE", "SET", ",")
		a.rewires = a.rewires || a.token.is("CASCADE", "SET")
		return Reindexed
	}
	if a.accept("INDEX", "KEY", "UNIQUE", "FULLTEXT", "SPATIAL", "CHECK") || a.acceptPhrase("VECTOR", "INDEX") {
		return Reindexed
	}
	return Redefined
}

// droppedKey reads the name of a key or constraint.
func (p *sqlParser) droppedKey() EffectKind {
	p.acceptPhrase("IF", "EXISTS")
	if name, _ := p.identifier(); strings.EqualFold(name, "PRIMARY") {
		return Redefined
	}
	return Reindexed
}

func (a *tableAlteration) altered() EffectKind {
	if a.accept("INDEX", "KEY", "CHECK", "CONSTRAINT") {
		return Reindexed
	}
	a.accept("COLUMN")
	a.acceptPhrase("IF", "EXISTS")
	if _, ok := a.identifier(); ok && (a.acceptPhrase("SET", "DEFAULT") || a.acceptPhrase("DROP", "DEFAULT")) {
		return Reindexed
	}
	return Redefined
}

func (a *tableAlteration) renamed() EffectKind {
	if a.accept("INDEX", "KEY") {
		return Reindexed
	}
	if !a.accept("COLUMN") {
		a.accept("TO", "AS", "=")
		a.otherTable()
		a.rewires = true
	}
	return Redefined
}

func (a *tableAlteration) otherTable() {
	table, ok := a.tableName()
	if table.Name != "" && table.Schema == "" { // no default schema: it is beside the altered table
		table.Schema, ok = a.tables[0].Schema, true
	}
	a.tables = append(a.tables, table)
	a.garbled = a.garbled || !ok
}
