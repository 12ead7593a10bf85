package cache

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/cachesync/cachesync/schema"
	"github.com/cachesync/cachesync/sync/stride"
)

// Bound is a cache with its tables as they were at one time. It is immutable.
type Bound struct {
	*Config
	// Mappings has one entry for each table whose keys can be rendered.
	Mappings []*schema.Mapping
	// Problem is why the cache cannot work as configured. It then only deletes.
	Problem  error
	KeyTypes KeyTypes
	// Shape changes with any table that the cache's rows depend on.
	Shape string

	matcher  *schema.Matcher // of the newest key types; nil if no table was ever seen
	matchers []*schema.Matcher
	keyless  bool // some table's keys cannot be rendered
}

// KeyTypes lists the types that a key's columns have and have had, the newest first. They outlive
// a table's definition, so that the keys which were cached under it can still be recognised and swept.
type KeyTypes [][]string

const maxKeyTypes = 8

func bind(config *Config, tables []*schema.Table, earlier KeyTypes) *Bound {
	b := &Bound{Config: config}
	for _, table := range tables {
		mapping, err := config.Spec.Bind(table)
		if err != nil {
			b.keyless = true
			b.report(config.Errorf("key", "%w", err))
			continue
		}
		b.Mappings = append(b.Mappings, mapping)
		if mapping.ValueErr != nil {
			b.report(config.Errorf("columns", "%w", mapping.ValueErr))
		}
		if config.WritesValues() && !mapping.Unique {
			b.report(config.Errorf("key", "%q is not unique per row of %s, so it cannot hold a row: "+
				"add a unique index on its columns, or use on_change: delete without warmup", config.Spec.Key, table.Name))
		}
	}
	if len(tables) == 0 {
		b.report(config.Errorf("table", "table %s does not exist, or this user cannot see it: "+
			"check the name, or GRANT SELECT on it", config.Table))
	}
	for _, mapping := range b.Mappings { // shards may differ
		b.recognise(mapping.KeyTypes(), mapping.Matcher())
	}
	for _, types := range earlier {
		// Free text that the key no longer has would claim the keys of others.
		matcher, err := config.Spec.Key.Matcher(types)
		if err == nil && len(b.KeyTypes) < maxKeyTypes && (b.matcher == nil || b.matcher.OpenEnded() || !matcher.OpenEnded()) {
			b.recognise(types, matcher)
		}
	}
	return b
}

func (b *Bound) recognise(types []string, matcher *schema.Matcher) {
	if !slices.ContainsFunc(b.KeyTypes, func(known []string) bool { return slices.Equal(known, types) }) {
		b.KeyTypes, b.matchers = append(b.KeyTypes, types), append(b.matchers, matcher)
		b.matcher = b.matchers[0]
	}
}

func (b *Bound) report(problem error) {
	if b.Problem == nil {
		b.Problem = problem
	}
}

// Unique reports whether each key stands for one row.
func (b *Bound) Unique() bool {
	return !slices.ContainsFunc(b.Mappings, func(m *schema.Mapping) bool { return !m.Unique })
}

// Renders reports whether a key's right value can be worked out.
func (b *Bound) Renders() bool { return b.Problem == nil && b.HasColumns() && b.Unique() }

// Opaque reports whether a changed key that is not pinned must be deleted, not rewritten.
func (b *Bound) Opaque() bool { return b.OnChange == Delete || !b.Renders() }

// KnowsAllKeys reports whether the key of every existing row can be rendered, as a filter needs.
func (b *Bound) KnowsAllKeys() bool { return !b.keyless }

// Fits reports whether key parses back through the template and is not excluded.
func (b *Bound) Fits(key string) bool {
	if !strings.HasPrefix(key, b.Spec.Key.Prefix()) || strings.HasPrefix(key, OwnPrefix) || b.excludes(key) {
		return false
	}
	return slices.ContainsFunc(b.matchers, func(m *schema.Matcher) bool { return m.Match(key) })
}

func (b *Bound) excludes(key string) bool {
	return slices.ContainsFunc(b.Exclude, func(glob *regexp.Regexp) bool { return glob.MatchString(key) })
}

// SharesPrefix reports whether a key that fits may yet be somebody else's: the template
// has free text, and the config says nothing about who else uses the prefix.
func (b *Bound) SharesPrefix() bool {
	return b.matcher != nil && b.matcher.OpenEnded() && !b.OwnsPrefix && len(b.Exclude) == 0
}

// Claims reports whether a key that fits, but has no row, is this cache's. Under a shared prefix
// it must prove so by holding its own key text, as a cached row does and a lock or counter does not.
func (b *Bound) Claims(key string, entry Entry) bool {
	if !b.SharesPrefix() {
		return true
	}
	return !slices.ContainsFunc(b.matcher.Texts(key), func(text string) bool { return !entry.holds(text) })
}

// Row is what MySQL has for a key.
type Row struct {
	Exists bool
	Value  []byte // if the cache renders values
	Digest uint64 // of all columns of all the key's rows, if asked for
}

// Lookup reads the rows of keys, in their order. With rekeys, it also digests them.
func (b *Bound) Lookup(ctx context.Context, db *sql.DB, keys []string, rekeys *Rekeys) ([]Row, error) {
	renders, columns := b.Renders(), schema.KeysOnly
	if rekeys != nil {
		columns = schema.WholeRows
	} else if renders {
		columns = schema.WithValues
	}
	rows := make([]Row, len(keys))
	var value []byte
	count, size := 0, 0
	for _, mapping := range b.Mappings {
		err := mapping.Lookup(ctx, db, keys, columns, func(i int, row schema.Row) error {
			found := &rows[i]
			if !found.Exists {
				found.Exists, count = true, count+1
			}
			if rekeys != nil {
				found.Digest += rekeys.digest(mapping.Table, row) // a sum, as rows come in any order
			}
			if renders {
				var ok bool
				if value, ok = mapping.AppendValue(value[:0], row); !ok {
					return errors.New("SELECT gave a value that cannot be rendered")
				}
				found.Value, size = bytes.Clone(value), size+len(value)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	b.SawValues(count, size)
	return rows, nil
}

// Exists returns those of keys that have a row.
func (b *Bound) Exists(ctx context.Context, db *sql.DB, keys []string) (map[string]bool, error) {
	existing := map[string]bool{}
	for _, mapping := range b.Mappings {
		err := mapping.Lookup(ctx, db, keys, schema.KeysOnly, func(i int, _ schema.Row) error {
			existing[keys[i]] = true
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return existing, nil
}

// ScanOrder returns the columns by which ScanKeys may page through a table, unless they are the key's own.
func ScanOrder(mapping *schema.Mapping) []int {
	if keys := mapping.Table.UniqueKeys; len(keys) > 0 && !slices.Equal(keys[0], mapping.KeyColumns) {
		return keys[0]
	}
	return nil
}

// scanning has full pages that hold the table's metadata lock for a moment only.
var scanning = stride.Work{Short: 1000, Full: 250_000, Every: 1500 * time.Microsecond}

// ScanKeys calls fn with the key of every row, in pages as large as steps allows. The key is valid during the call.
func (b *Bound) ScanKeys(ctx context.Context, db *sql.DB, steps *stride.Stride, fn func(key []byte) error) error {
	nextPage := func() (int, error) { return steps.Next(ctx, scanning, scanning.Full) }
	for _, mapping := range b.Mappings {
		if err := mapping.ScanKeys(ctx, db, nextPage, fn); err != nil {
			return err
		}
	}
	return nil
}
