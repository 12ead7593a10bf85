package schema

import (
	"context"
	"database/sql"
	"slices"
	"strings"
)

// ColumnSet says which columns Lookup reads.
type ColumnSet int

// The sets of columns.
const (
	KeysOnly   ColumnSet = iota // KeyColumns, and not every row of a key that has many
	WithValues                  // KeyColumns and ValueColumns
	WholeRows                   // every column
)

// lookupChunk is how many keys one query lists. MariaDB turns a list of 1,000 into a subquery.
const lookupChunk = 500

// wantedKey is a key with what each of its placeholders holds.
type wantedKey struct {
	index   int // in the caller's keys
	values  []string
	repeat  *wantedKey // the same key at another index
	askedIn int        // the number of the last query that asked for it
	found   bool
}

// lookup is one call of Lookup.
type lookup struct {
	*reader
	db      *sql.DB
	fn      func(index int, row Row) error
	byKey   map[string]*wantedKey
	queries int
}

// Lookup calls fn with each row that has one of the keys and is not soft-deleted,
// and with that key's index, in no set order. Keys that do not match the template
// are skipped. row is valid only during the call.
func (m *Mapping) Lookup(ctx context.Context, db *sql.DB, keys []string, cols ColumnSet, fn func(index int, row Row) error) error {
	l := &lookup{reader: m.newReader(m.columnsOf(cols)), db: db, fn: fn, byKey: make(map[string]*wantedKey, len(keys))}
	find := l.findAll
	if cols == KeysOnly && !m.Unique {
		find = l.findOneEach
	}
	wanted := l.parse(keys)
	if _, _, dense := m.denseRange(wanted); dense {
		return l.findAll(ctx, wanted)
	}
	for chunk := range slices.Chunk(wanted, lookupChunk) {
		if err := find(ctx, chunk); err != nil {
			return err
		}
	}
	return nil
}

// parse returns the keys that match the template, once each.
func (l *lookup) parse(keys []string) []*wantedKey {
	width := len(l.mapping.keyParts)
	all, texts, wanted := make([]wantedKey, len(keys)), make([]string, width*len(keys)), make([]*wantedKey, 0, len(keys))
	for i, key := range keys {
		values, ok := l.mapping.matcher.parse(texts[i*width:i*width], key)
		if !ok {
			continue
		}
		w := &all[i]
		w.index, w.values = i, values
		if first := l.byKey[key]; first != nil {
			w.repeat, first.repeat = first.repeat, w
		} else {
			l.byKey[key], wanted = w, append(wanted, w)
		}
	}
	return wanted
}

func (m *Mapping) columnsOf(cols ColumnSet) []int {
	switch cols {
	case KeysOnly:
		return m.KeyColumns
	case WithValues:
		return appendNew(m.KeyColumns, m.ValueColumns...)
	default:
		all := make([]int, len(m.Table.Columns))
		for i := range all {
			all[i] = i
		}
		return all
	}
}

func (l *lookup) findAll(ctx context.Context, wanted []*wantedKey) error {
	condition, args := l.mapping.anyKeyCondition(wanted)
	return l.run(ctx, l.selectLive(condition), args, wanted)
}

// findOneEach asks for one row of each key. The server's equality can be wider
// than ours, so that row may have another key; those are then looked up in full.
func (l *lookup) findOneEach(ctx context.Context, wanted []*wantedKey) error {
	var selects []string
	var args []any
	for _, w := range wanted {
		condition, keyArgs := l.mapping.keyCondition(w)
		selects, args = append(selects, "("+l.selectLive(condition)+" LIMIT 1)"), append(args, keyArgs...)
	}
	err := l.run(ctx, strings.Join(selects, " UNION ALL "), args, wanted)
	missing := slices.DeleteFunc(wanted, func(w *wantedKey) bool { return w.found })
	inexact := slices.ContainsFunc(l.mapping.keyParts, func(p keyPart) bool {
		return p.Kind == KindText || p.Kind == KindEnum || p.Kind == KindTimestamp
	})
	if err != nil || len(missing) == 0 || !inexact {
		return err
	}
	return l.findAll(ctx, missing)
}

func (l *lookup) selectLive(condition string) string {
	return l.selectWhere("(" + condition + ") AND " + l.mapping.LiveCondition())
}

// run passes on the rows whose keys are wanted. A query may give other rows too.
func (l *lookup) run(ctx context.Context, text string, args []any, wanted []*wantedKey) error {
	l.queries++
	for _, w := range wanted {
		w.askedIn = l.queries
	}
	return l.each(ctx, l.db, dataQuery{text: text, args: args}, func(state KeyState) error {
		w := l.byKey[string(l.key)]
		if state != KeyOK || w == nil || w.askedIn != l.queries {
			return nil
		}
		for w.found = true; w != nil; w = w.repeat {
			if err := l.fn(w.index, l.row); err != nil {
				return err
			}
		}
		return nil
	})
}
