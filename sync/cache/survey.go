package cache

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cachesync/cachesync/schema"
)

// Survey is every cache bound to its tables, with the tables that cascade into those. It is immutable.
type Survey struct {
	Caches []*Bound // in the config's order
	Tables map[schema.TableName]*schema.Table
	// Cascades says, for a parent table, which caches its changes reach without row events.
	Cascades map[schema.TableName][]Cascade

	foldsCase bool
	denied    error // a parent table cannot be read, so cascades into it are not seen
}

// Prior is what a survey may take over from an earlier one.
type Prior struct {
	Tables map[schema.TableName]*schema.Table // not read again
	// Named are tables that DDL has just named. A listing may not show them yet, while reading them waits for it.
	Named    []schema.TableName
	KeyTypes map[string]KeyTypes // by cache name
}

// TakeSurvey reads the caches' tables. What is wrong with a cache is in Problems, not in the error.
func TakeSurvey(ctx context.Context, catalog *schema.Catalog, configs []*Config, prior Prior) (*Survey, error) {
	s := &Survey{
		Tables:    map[schema.TableName]*schema.Table{},
		Cascades:  map[schema.TableName][]Cascade{},
		foldsCase: catalog.FoldsCase(),
	}
	reader := tableReader{catalog, s, maps.Collect(maps.All(prior.Tables))}
	names, err := s.list(ctx, catalog, configs)
	if err != nil {
		return nil, err
	}
	// A table that is gone by now may still have events ahead in the stream.
	names = slices.Concat(names, prior.Named, slices.Collect(maps.Keys(prior.Tables)))
	if err := reader.prefetch(ctx, names); err != nil {
		return nil, err
	}
	for index, config := range configs {
		family := map[schema.TableName]*schema.Table{}
		var own []*schema.Table
		var denied error
		for _, name := range s.matching(config, names) {
			if err := reader.readWithParents(ctx, name, family); errors.Is(err, schema.ErrDenied) {
				denied = err
			} else if err != nil {
				return nil, config.Errorf("table", "%w", err)
			}
			if table := family[name]; table != nil {
				own = append(own, table)
			}
		}
		bound := bind(config, own, prior.KeyTypes[config.Name])
		if denied != nil {
			bound.Problem, bound.keyless = config.Errorf("table", "%w", denied), true
		}
		bound.Shape = shapeOf(family)
		s.Caches = append(s.Caches, bound)
		s.traceCascades(index, bound, family)
	}
	return s, nil
}

// inTime bounds a catalog query, since a link can go silent before the stream is there to notice.
func inTime[In, Out any](ctx context.Context, query func(context.Context, In) (Out, error), in In) (Out, error) {
	ctx, cancel := context.WithTimeout(ctx, 8*time.Second)
	defer cancel()
	return query(ctx, in)
}

// matching returns the cache's tables among names, sorted and once each.
func (s *Survey) matching(config *Config, names []schema.TableName) []schema.TableName {
	var matches []schema.TableName
	for _, name := range names {
		if name = s.Canonical(name); s.Feeds(name, config) {
			matches = append(matches, name)
		}
	}
	slices.SortFunc(matches, func(a, b schema.TableName) int { return strings.Compare(a.Quoted(), b.Quoted()) })
	return slices.Compact(matches)
}

type tableReader struct {
	catalog *schema.Catalog
	survey  *Survey
	known   map[schema.TableName]*schema.Table // nil for one that does not exist
}

// queriesAtOnce speeds up a start with hundreds of tables.
const queriesAtOnce = 4

// list returns the tables that the caches' patterns can mean.
func (s *Survey) list(ctx context.Context, catalog *schema.Catalog, configs []*Config) (names []schema.TableName, err error) {
	listed := map[string]bool{}
	for _, config := range configs {
		pattern := s.pattern(config)
		if name, exact := pattern.Exact(); exact {
			names = append(names, name)
		} else if !listed[pattern.String()] {
			found, err := inTime(ctx, catalog.Find, pattern)
			if err != nil {
				return nil, err
			}
			names, listed[pattern.String()] = append(names, found...), true
		}
	}
	return names, nil
}

// prefetch reads each table once, so that all caches see it alike, or all miss it.
func (r tableReader) prefetch(ctx context.Context, names []schema.TableName) error {
	wanted := map[schema.TableName]bool{}
	for _, name := range names {
		wanted[name] = r.known[name] == nil
	}
	var mu sync.Mutex
	var reads errgroup.Group
	reads.SetLimit(queriesAtOnce)
	for name, unknown := range wanted {
		if unknown {
			reads.Go(func() error {
				table, err := inTime(ctx, r.catalog.Table, name)
				mu.Lock()
				defer mu.Unlock()
				if errors.Is(err, schema.ErrDenied) {
					return nil // readWithParents meets it again, and knows whose problem it is
				}
				if r.known[name] = table; errors.Is(err, schema.ErrNoTable) {
					return nil
				}
				return err
			})
		}
	}
	return reads.Wait()
}

// readWithParents adds a table, and all that cascade into it, to family. A table that is gone adds nothing.
func (r tableReader) readWithParents(ctx context.Context, name schema.TableName, family map[schema.TableName]*schema.Table) error {
	if family[name] != nil {
		return nil
	}
	table, read := r.known[name]
	if !read {
		var err error
		if table, err = inTime(ctx, r.catalog.Table, name); err != nil && !errors.Is(err, schema.ErrNoTable) {
			return err
		}
		r.known[name] = table
	}
	if table == nil {
		return nil
	}
	family[name], r.survey.Tables[name] = table, table
	for _, key := range table.Cascades {
		err := r.readWithParents(ctx, r.survey.Canonical(key.Parent), family)
		if errors.Is(err, schema.ErrDenied) {
			r.survey.denied = fmt.Errorf("changes to %s cascade into %s, so it must be readable too: %w", key.Parent, name, err)
		} else if err != nil {
			return err
		}
	}
	return nil
}

func shapeOf(family map[schema.TableName]*schema.Table) string {
	shapes := map[string]string{}
	for name, table := range family {
		shapes[name.Quoted()] = table.Fingerprint()
	}
	return Digest(shapes)
}

// Canonical spells a name as Tables and Cascades do.
func (s *Survey) Canonical(name schema.TableName) schema.TableName {
	if s.foldsCase {
		return schema.TableName{Schema: strings.ToLower(name.Schema), Name: strings.ToLower(name.Name)}
	}
	return name
}

func (s *Survey) pattern(config *Config) schema.Pattern {
	if s.foldsCase {
		return config.Table.Lower()
	}
	return config.Table
}

// Feeds reports whether a table of this canonical name, existing or not, is one of the cache's own.
// An empty Name asks whether its schema can hold one.
func (s *Survey) Feeds(name schema.TableName, config *Config) bool {
	if name.Name == "" {
		return s.pattern(config).MatchSchema(name.Schema)
	}
	return s.pattern(config).Match(name)
}

// UsesSchema reports whether any cache depends on a table in the schema.
func (s *Survey) UsesSchema(name string) bool {
	whole := s.Canonical(schema.TableName{Schema: name})
	for parent := range s.Cascades {
		if parent.Schema == whole.Schema {
			return true
		}
	}
	return slices.ContainsFunc(s.Caches, func(b *Bound) bool { return s.Feeds(whole, b.Config) })
}

// Cache returns the cache of this name, or nil.
func (s *Survey) Cache(name string) *Bound {
	for _, b := range s.Caches {
		if b.Name == name {
			return b
		}
	}
	return nil
}

// Problems joins all that is wrong with the caches, leaving out the Problem of those that tolerate accepts.
func (s *Survey) Problems(tolerate func(*Bound) bool) error {
	problems := []error{s.denied}
	for i, b := range s.Caches {
		if tolerate == nil || !tolerate(b) || errors.Is(b.Problem, schema.ErrDenied) {
			problems = append(problems, b.Problem)
		}
		for _, earlier := range s.Caches[:i] {
			problems = append(problems, collision(earlier, b))
		}
	}
	return errors.Join(problems...)
}

func collision(a, b *Bound) error {
	first, second := a.Spec.Key.Prefix(), b.Spec.Key.Prefix()
	if a.matcher == nil || b.matcher == nil || !strings.HasPrefix(first, second) && !strings.HasPrefix(second, first) {
		return nil
	}
	// An exclusion that covers the other's whole prefix keeps them apart. NUL stands for "any rest".
	if a.excludes(second+"\x00") || b.excludes(first+"\x00") {
		return nil
	}
	example, collides := a.matcher.Collides(b.matcher)
	if !collides {
		return nil
	}
	return b.Errorf("key", "its keys can collide with those of cache %q (%s): both can make %q; give each a prefix of its own",
		a.Name, a.Origin("key"), example)
}
