package schema

import (
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// anyKeyCondition returns SQL that is true for at least the rows of the keys.
func (m *Mapping) anyKeyCondition(wanted []*wantedKey) (string, []any) {
	if low, high, dense := m.denseRange(wanted); dense {
		return quoteName(m.Table.Columns[m.keyParts[0].index].Name) + " BETWEEN ? AND ?", []any{low, high}
	}
	var args []any
	if len(m.keyParts) == 1 && m.keyParts[0].location == nil {
		part, column := &m.keyParts[0], &m.Table.Columns[m.keyParts[0].index]
		args = make([]any, 0, len(wanted))
		for _, w := range wanted {
			args = part.appendArguments(args, column, w.values[0])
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

// denseRange returns the span of unique integer keys that fill at least half of it.
// The server reads a range several times faster than it finds each member of a list.
func (m *Mapping) denseRange(wanted []*wantedKey) (low, high int64, dense bool) {
	if len(wanted) < 2 || !m.Unique || len(m.keyParts) != 1 || m.keyParts[0].Kind != KindInteger {
		return 0, 0, false
	}
	low, high = math.MaxInt64, math.MinInt64
	for _, w := range wanted {
		n, err := strconv.ParseInt(w.values[0], 10, 64)
		low, high = min(low, n), max(high, n)
		if err != nil || uint64(high-low) >= 2*uint64(len(wanted)) {
			return 0, 0, false
		}
	}
	return low, high, true
}

func (m *Mapping) keyCondition(w *wantedKey) (condition string, args []any) {
	conditions := []string{"TRUE"}
	for i, text := range w.values {
		part, column := &m.keyParts[i], &m.Table.Columns[m.keyParts[i].index]
		if from, to, ok := part.aroundClockChange(text); ok {
			conditions, args = append(conditions, quoteName(column.Name)+" BETWEEN ? AND ?"), append(args, from, to)
			continue
		}
		values := part.appendArguments(nil, column, text)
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

// appendArguments appends the values to look for when a key holds text.
func (p *keyPart) appendArguments(args []any, c *Column, text string) []any {
	switch {
	case c.Kind == KindInteger || c.Kind == KindBit || c.Kind == KindYear:
		return append(args, integerArgument(text))
	case c.Kind == KindTime: // As a string, the server may read 00:09:07 as a date.
		return append(args, strings.ReplaceAll(text, ":", ""))
	case c.Kind == KindBinary && p.isFree():
		return append(args, hex.EncodeToString([]byte(text)))
	case c.Kind == KindBinary:
		return append(args, strings.ReplaceAll(text, "-", ""))
	case p.spelling == spellLower && (len(text) != utf8.RuneCountInString(text) || isTurkish(c.Collation)):
		// Collations do not pair all the letters that Unicode pairs: latin1_swedish_ci tells Š from š.
		first, size := utf8.DecodeRuneInString(text)
		return append(args, text, strings.ToUpper(text), string(unicode.ToUpper(first))+text[size:])
	default:
		return append(args, text)
	}
}

// isTurkish reports whether a collation pairs I with a dotless i.
func isTurkish(collation string) bool {
	return strings.Contains(collation, "_turkish_") || strings.Contains(collation, "_tr_")
}

// integerArgument binds canonical digits as an integer: as a string, the server
// might compare them as a double.
func integerArgument(digits string) any {
	if n, err := strconv.ParseInt(digits, 10, 64); err == nil {
		return n
	}
	n, _ := strconv.ParseUint(digits, 10, 64)
	return n
}
