package scaffold

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/cachesync/cachesync/schema"
)

// Cache is one table's entry.
type Cache struct {
	Key
	Table   string
	Columns []string
	// The columns that are left out: they look secret, or cannot be rendered as things stand.
	Secret, Unfit []string
	SoftDelete    string // a column that looks as if it marked deleted rows
	OrderBy       string // an example of a ranking
	Others        []Key  // the table's other unique keys
}

// Key is a unique key as a template.
type Key struct {
	Name, Template string
	FreeText       bool
	Lowered        bool
}

var softDeleteName = regexp.MustCompile(`(?i)^(is_?)?(deleted|discarded)(_?(at|on))?$`)

func draftCache(table *schema.Table, taken nameSet) (Cache, error) {
	c := Cache{Table: table.Name.String()}
	if _, err := schema.ParsePattern(c.Table, ""); err != nil || strings.Contains(c.Table, "*") {
		return c, errors.New("a config cannot name a table with . ` or * in its name")
	}
	for _, columns := range table.UniqueKeys {
		name := table.Name.Name
		if c.Name != "" {
			name += "_by_" + strings.Join(columnNames(table, columns), "_")
		}
		switch key, ok := draftKey(table, columns, name, taken); {
		case ok && c.Name == "":
			c.Key, c.OrderBy = key, table.Columns[columns[0]].Quoted()+" DESC"
		case ok:
			c.Others = append(c.Others, key)
		}
	}
	if c.Name == "" {
		return c, errors.New("it has no primary or unique key that suits a cache key and does not look secret; write its cache by hand")
	}
	for _, column := range table.Columns {
		_, err := schema.Spec{Columns: []string{column.Name}}.BindValues(table)
		switch {
		case column.Invisible:
		case column.LooksSecret():
			c.Secret = append(c.Secret, column.Name)
		case err != nil || column.Name == "*":
			c.Unfit = append(c.Unfit, column.Name)
		default:
			c.Columns = append(c.Columns, column.Name)
		}
		if softDeleteName.MatchString(column.Name) {
			c.SoftDelete = column.Name
		}
	}
	return c, nil
}

// draftKey gives each key a prefix of its own, so that no two can collide.
func draftKey(table *schema.Table, columns []int, name string, taken nameSet) (Key, bool) {
	var placeholders string
	for i, index := range columns {
		if table.Columns[index].LooksSecret() {
			return Key{}, false
		}
		placeholders += ":" + table.Columns[index].Placeholder(i == len(columns)-1)
	}
	template, err := schema.ParseTemplate(plainName(name) + placeholders)
	if err != nil || !slices.Equal(template.Columns(), columnNames(table, columns)) {
		return Key{}, false
	}
	mapping, err := schema.Spec{Key: template}.Bind(table)
	if err != nil {
		return Key{}, false
	}
	name = taken.claim(name)
	return Key{name, name + placeholders, mapping.Matcher().OpenEnded(), strings.Contains(placeholders, "|lower")}, true
}

func columnNames(table *schema.Table, columns []int) []string {
	var names []string
	for _, index := range columns {
		names = append(names, table.Columns[index].Name)
	}
	return names
}
