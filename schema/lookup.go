package schema

import (
	"context"
	"database/sql"
	"encoding/hex"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// ColumnSet says which columns Lookup reads.
type ColumnSet int

// The sets of columns.
const (
	KeysOnly   ColumnSet = iota // KeyColumns, and not every row of a key that has many
	WithValues                  // KeyColumns and ValueColumns
	WholeRows                   // every column
)

// lookupChunk is how many keys one query asks for.
const lookupChunk = 500

// wantedKey is a key with what each of its placeholders holds.
type wantedKey struct {
	key    string
	values []string
}

// lookup is one call of Lookup.
type lookup struct {
	*reader
	db *sql.DB
	fn func(key []byte, row Row) error
}

// Lookup calls fn for the rows that have one of the keys and are not
// soft-deleted, in no set order. Keys that do not match the template are
// skipped. key and row are valid only during the call.
func (m *Mapping) Lookup(ctx context.Context, db *sql.DB, keys []string, cols ColumnSet, fn func(key []byte, row Row) error) error {
	l := lookup{m.newReader(m.columnsOf(cols)), db, fn}
	var wanted []wantedKey
	for _, key := range slices.Compact(slices.Sorted(slices.Values(keys))) {
		if values, ok := m.matcher.parse(nil, key); ok {
			wanted = append(wanted, wantedKey{key, values})
		}
	}
	find := l.findAll
	if cols == KeysOnly && !m.Unique {
		find = l.findOneEach
	}
	for chunk := range slices.Chunk(wanted, lookupChunk) {
		if err := find(ctx, chunk); err != nil {
			return err
		}
	}
	return nil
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

func (l lookup) findAll(ctx context.Context, wanted []wantedKey) error {
	condition, args := l.mapping.anyKeyCondition(wanted)
	_, err := l.run(ctx, l.selectLive(condition), args, wanted)
	return err
}

// findOneEach asks for one row of each key. The server's equality can be wider
// than ours, so that row may have another key; those are then looked up in full.
func (l lookup) findOneEach(ctx context.Context, wanted []wantedKey) error {
	var selects []string
	var args []any
	for _, w := range wanted {
		condition, keyArgs := l.mapping.keyCondition(w)
		selects, args = append(selects, "("+l.selectLive(condition)+" LIMIT 1)"), append(args, keyArgs...)
	}
	missing, err := l.run(ctx, strings.Join(selects, " UNION ALL "), args, wanted)
	inexact := slices.ContainsFunc(l.mapping.keyParts, func(p keyPart) bool {
		return p.Kind == KindText || p.Kind == KindEnum || p.Kind == KindTimestamp
	})
	if err != nil || len(missing) == 0 || !inexact {
		return err
	}
	return l.findAll(ctx, missing)
}

func (l lookup) selectLive(condition string) string {
	return l.selectWhere("(" + condition + ") AND " + l.mapping.LiveCondition())
}

// run passes on the rows whose keys are wanted, and returns the keys that no row had.
func (l lookup) run(ctx context.Context, query string, args []any, wanted []wantedKey) (missing []wantedKey, err error) {
	positions, found := make(map[string]int, len(wanted)), make([]bool, len(wanted))
	for i, w := range wanted {
		positions[w.key] = i
	}
	err = l.each(ctx, l.db, query, args, func(state KeyState) error {
		i, asked := positions[string(l.key)]
		if state != KeyOK || !asked {
			return nil
		}
		found[i] = true
		return l.fn(l.key, l.row)
	})
	for i, w := range wanted {
		if !found[i] {
			missing = append(missing, w)
		}
	}
	return missing, err
}

// anyKeyCondition returns SQL that is true for at least the rows of the keys.
func (m *Mapping) anyKeyCondition(wanted []wantedKey) (string, []any) {
	var args []any
	if len(m.keyParts) == 1 && m.keyParts[0].location == nil {
		part, column := &m.keyParts[0], &m.Table.Columns[m.keyParts[0].index]
		for _, w := range wanted {
			args = append(args, part.arguments(column, w.values[0])...)
		}
		if low, high, dense := denseRange(args); dense && m.Unique && column.Kind == KindInteger {
			return quoteName(column.Name) + " BETWEEN ? AND ?", []any{low, high}
		}
		return part.inList(column, len(args)), args
	}
	// Not (a, b) IN (...), for which some servers use no index.
	conditions := make([]string, len(wanted))
	for i, w := range wanted {
		condition, keyArgs := m.keyCondition(w)
		conditions[i], args = "("+condition+")", append(args, keyArgs...)
	}
	return strings.Join(conditions, " OR "), args
}

// denseRange returns the span of integers that fill at least half of it.
// The server reads a range several times faster than it finds each member of a list.
func denseRange(values []any) (low, high int64, dense bool) {
	low, high = math.MaxInt64, math.MinInt64
	for _, value := range values {
		n, ok := value.(int64)
		if !ok {
			return 0, 0, false
		}
		low, high = min(low, n), max(high, n)
	}
	return low, high, len(values) > 1 && uint64(high-low) < 2*uint64(len(values))
}

func (m *Mapping) keyCondition(w wantedKey) (condition string, args []any) {
	conditions := []string{"TRUE"}
	for i, text := range w.values {
		part, column := &m.keyParts[i], &m.Table.Columns[m.keyParts[i].index]
		if from, to, ok := part.aroundClockChange(text); ok {
			conditions, args = append(conditions, quoteName(column.Name)+" BETWEEN ? AND ?"), append(args, from, to)
			continue
		}
		values := part.arguments(column, text)
		conditions, args = append(conditions, part.inList(column, len(values))), append(args, values...)
	}
	return strings.Join(conditions, " AND "), args
}

// aroundClockChange returns a range for a TIMESTAMP near a change of the zone's
// offset. Its text may then name two instants, of which an index finds only one.
func (p *keyPart) aroundClockChange(text string) (from, to string, ok bool) {
	const widestShift = 2 * time.Hour
	if p.location == nil {
		return "", "", false
	}
	t, err := time.ParseInLocation(time.DateTime, text, p.location)
	if err != nil || !shiftsAfter(t.Add(-widestShift), 2*widestShift) {
		return "", "", false
	}
	return t.Add(-3 * widestShift).Format(time.DateTime), t.Add(3 * widestShift).Format(time.DateTime), true
}

// inList returns SQL that compares the column with n arguments, each converted
// to the column's own type so that the comparison is exact and can use an index.
func (p *keyPart) inList(c *Column, n int) string {
	name, argument := quoteName(c.Name), "?"
	switch {
	case c.Kind == KindDecimal:
		argument = fmt.Sprintf("CAST(? AS DECIMAL(%d,%d))", c.Size, c.Scale)
	case c.Kind == KindTime:
		argument = fmt.Sprintf("CAST(CAST(? AS DECIMAL(13,6)) AS TIME(%d))", c.Scale)
	case c.Kind == KindBinary:
		argument = "UNHEX(?)"
	case p.spelling == spellLower && !c.ignoresCase(): // No index can serve this.
		name = "LOWER(CONVERT(" + name + " USING utf8mb4))"
		argument = "LOWER(CONVERT(? USING utf8mb4)) COLLATE utf8mb4_bin"
	case c.Collation != "" && c.Collation != "binary":
		// Left to itself, the server refuses a character that the charset lacks.
		argument = fmt.Sprintf("CONVERT(CONVERT(? USING utf8mb4) USING %s) COLLATE %s", quoteName(c.charsetName), quoteName(c.Collation))
	}
	return name + " IN (" + repeatList(argument, n) + ")"
}

// arguments returns the values to look for when a key holds text.
func (p *keyPart) arguments(c *Column, text string) []any {
	switch {
	case c.Kind == KindInteger || c.Kind == KindBit || c.Kind == KindYear:
		return []any{integerArgument(text)}
	case c.Kind == KindTime: // As a string, the server may read 00:09:07 as a date.
		return []any{strings.ReplaceAll(text, ":", "")}
	case c.Kind == KindBinary && p.isFree():
		return []any{hex.EncodeToString([]byte(text))}
	case c.Kind == KindBinary:
		return []any{strings.ReplaceAll(text, "-", "")}
	case p.spelling == spellLower && (len(text) != utf8.RuneCountInString(text) || isTurkish(c.Collation)):
		// Collations do not pair all the letters that Unicode pairs: latin1_swedish_ci tells Š from š.
		first, size := utf8.DecodeRuneInString(text)
		return []any{text, strings.ToUpper(text), string(unicode.ToUpper(first)) + text[size:]}
	default:
		return []any{text}
	}
}

// isTurkish reports whether a collation pairs I with a dotless i.
func isTurkish(collation string) bool {
	return strings.Contains(collation, "_turkish_") || strings.Contains(collation, "_tr_")
}
