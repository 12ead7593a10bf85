// Package schema describes MySQL tables and turns their rows into cache keys
// and values. A row has one canonical form, whether it came from the binlog or
// from a SELECT, so one renderer serves both.
package schema

import (
	"fmt"
	"strings"
)

// TableName names a table on a server.
type TableName struct{ Schema, Name string }

// String returns the name as people write it: shop.products.
func (n TableName) String() string { return n.Schema + "." + n.Name }

// Quoted returns the name as it goes into SQL.
func (n TableName) Quoted() string { return quoteName(n.Schema) + "." + quoteName(n.Name) }

func quoteName(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// Pattern selects tables by name. Only * is wild, and it stays on its side of the dot.
type Pattern struct{ schema, name string }

// ParsePattern reads "products", "shop.products" or "shop_*.orders_*".
func ParsePattern(text, defaultSchema string) (Pattern, error) {
	schema, name, qualified := strings.Cut(text, ".")
	if !qualified {
		schema, name = defaultSchema, text
	}
	switch {
	case name == "" || strings.ContainsAny(name, ".`") || (qualified && (schema == "" || strings.Contains(schema, "`"))):
		return Pattern{}, fmt.Errorf("%q is not a table name: write table or database.table, without quotes", text)
	case schema == "":
		return Pattern{}, fmt.Errorf("table %q has no database: write database.%s, or name a database in the DSN", text, name)
	}
	return Pattern{schema, name}, nil
}

// Match reports whether the pattern selects the table. Letter case matters.
func (p Pattern) Match(n TableName) bool {
	return matchWild(p.schema, n.Schema) && matchWild(p.name, n.Name)
}

func (p Pattern) String() string { return p.schema + "." + p.name }

// Exact returns the only table that a pattern without wildcards selects.
func (p Pattern) Exact() (TableName, bool) {
	if strings.Contains(p.schema, "*") || strings.Contains(p.name, "*") {
		return TableName{}, false
	}
	return TableName{p.schema, p.name}, true
}

// Lower returns the pattern in lower case, for servers that fold table names.
func (p Pattern) Lower() Pattern {
	return Pattern{strings.ToLower(p.schema), strings.ToLower(p.name)}
}

// matchWild is not path.Match, to which ?, [ and \ are special too.
func matchWild(pattern, text string) bool {
	head, pattern, wild := strings.Cut(pattern, "*")
	text, ok := strings.CutPrefix(text, head)
	if !wild {
		return ok && text == ""
	}
	for ok {
		var piece string
		if piece, pattern, wild = strings.Cut(pattern, "*"); !wild {
			return strings.HasSuffix(text, piece)
		}
		_, text, ok = strings.Cut(text, piece)
	}
	return false
}
