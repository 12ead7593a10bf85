// Package scaffold writes a first config from a database's tables.
package scaffold

import (
	"context"
	_ "embed" // the config's template
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"github.com/cachesync/cachesync/schema"
)

//go:embed config.yaml.tmpl
var configText string

var configTemplate = template.Must(template.New("").Funcs(template.FuncMap{"scalar": scalar, "list": list}).Parse(configText))

// Draft is a config before it is written.
type Draft struct {
	Servers
	Name    string
	Caches  []Cache
	Skipped []string // a table and why it has no cache
}

// NewDraft drafts a cache for each table that matches one of the patterns, or for all of the database's.
func NewDraft(ctx context.Context, catalog *schema.Catalog, servers Servers, patterns []string) (*Draft, error) {
	names, err := findTables(ctx, catalog, servers.database, patterns)
	if err != nil {
		return nil, err
	}
	d := &Draft{Servers: servers, Name: plainName(names[0].Schema)}
	taken := nameSet{"cachesync": true} // the daemon's own prefix
	for _, name := range names {
		table, err := catalog.Table(ctx, name)
		if err != nil && !errors.Is(err, schema.ErrDenied) && !errors.Is(err, schema.ErrNoTable) {
			return nil, err
		}
		var c Cache
		if err == nil {
			c, err = draftCache(table, taken)
		}
		if err != nil {
			d.Skipped = append(d.Skipped, strings.Join(strings.Fields(fmt.Sprintf("%s: %v", scalar(name.String()), err)), " "))
		} else {
			d.Caches = append(d.Caches, c)
		}
	}
	if len(d.Caches) == 0 {
		return nil, fmt.Errorf("no table can have a cache drafted for it:\n%s", strings.Join(d.Skipped, "\n"))
	}
	return d, nil
}

func findTables(ctx context.Context, catalog *schema.Catalog, database string, patterns []string) ([]schema.TableName, error) {
	if len(patterns) == 0 {
		if database == "" {
			return nil, errors.New("the DSN names no database: end it in /database, or list tables as database.table")
		}
		patterns = []string{"*"}
	}
	var names []schema.TableName
	for _, text := range patterns {
		pattern, err := schema.ParsePattern(text, database)
		if err != nil {
			return nil, err
		}
		found, err := catalog.Find(ctx, pattern)
		if err != nil {
			return nil, err
		}
		if len(found) == 0 {
			return nil, fmt.Errorf("no table matches %s, or this user cannot see it: check the name (a view has no binlog), or GRANT SELECT on it", pattern)
		}
		names = append(names, slices.DeleteFunc(found, func(name schema.TableName) bool { return slices.Contains(names, name) })...)
	}
	return names, nil
}

// YAML returns the config's text.
func (d *Draft) YAML() ([]byte, error) {
	var text strings.Builder
	err := configTemplate.Execute(&text, d)
	return []byte(text.String()), err
}

var (
	plainScalar = regexp.MustCompile(`^[A-Za-z_][\w.]*$`)
	variable    = regexp.MustCompile(`\$\{\w+\}`)
	notInName   = regexp.MustCompile(`[^\pL\pN_-]+`)
)

// scalar writes any text so that the config reads it back, on one line.
func scalar(text string) string {
	if plainScalar.MatchString(text) && !strings.EqualFold(text, "null") {
		return text
	}
	return strconv.Quote(variable.ReplaceAllString(text, "$$$0"))
}

func list(texts []string) string {
	const lineWidth = 90
	var result, line string
	for _, text := range texts {
		if len(line)+len(text) > lineWidth && line != "" {
			result, line = result+strings.TrimSpace(line)+"\n              ", ""
		}
		line += scalar(text) + ", "
	}
	return "[" + result + strings.TrimSuffix(line, ", ") + "]"
}

// plainName makes a name fit for a cache and for a key's prefix.
func plainName(text string) string {
	return fmt.Sprintf("%.58s", notInName.ReplaceAllString(text, "_"))
}

type nameSet map[string]bool

// claim returns a plain name that no other cache has.
func (s nameSet) claim(text string) string {
	name := plainName(text)
	for n := 2; s[name]; n++ {
		name = fmt.Sprint(plainName(text), "_", n)
	}
	s[name] = true
	return name
}
