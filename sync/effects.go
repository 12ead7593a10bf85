package sync

import (
	"context"
	"slices"
	"time"

	"github.com/cachesync/cachesync/binlog"
	"github.com/cachesync/cachesync/schema"
	"github.com/cachesync/cachesync/sync/cache"
)

// Effect handles a change that has no row events.
func (f *follower) Effect(effect binlog.Effect) error {
	s, v := f.s, f.s.shapes.view()
	names := v.concerned(effect.Tables)
	redefined := effect.Kind == binlog.Redefined
	if f.replay == nil && len(names) > 0 && (redefined || effect.Kind == binlog.Reindexed) {
		// The doubt comes before the sweep's request, so that the sweep waits for the new shape.
		s.shapes.review(names, redefined)
		if redefined {
			s.shapes.review(v.childrenOf(names), false)
		}
		if redefined || slices.ContainsFunc(names, func(name schema.TableName) bool { return v.Tables[name] == nil }) {
			defer f.awaitShapes()
		}
	}
	for _, c := range s.caches {
		s.unsaid(c, v.scopeOf(effect, names, c), effect.Cause)
	}
	return nil
}

// awaitShapes holds the stream for a moment, so that the next rows can be read.
func (f *follower) awaitShapes() {
	f.Idle()
	ctx, cancel := context.WithTimeout(f.s.life, reviewPatience)
	defer cancel()
	_ = f.s.shapes.awaitReviews(ctx) // rows that cannot be read meanwhile lead to a sweep
}

// concerned returns those of an effect's tables that some cache depends on, or would if they existed.
func (v *view) concerned(tables []schema.TableName) []schema.TableName {
	var names []schema.TableName
	if tables == nil {
		for name := range v.Tables {
			names = append(names, name)
		}
	}
	for _, name := range tables {
		if name = v.Canonical(name); name.Name == "" {
			for known := range v.Tables {
				if known.Schema == name.Schema {
					names = append(names, known)
				}
			}
		} else if v.feedsAny(name) || len(v.childrenOf([]schema.TableName{name})) > 0 {
			names = append(names, name)
		}
	}
	return names
}

func (v *view) feedsAny(name schema.TableName) bool {
	return slices.ContainsFunc(v.Caches, func(b *cache.Bound) bool { return v.Feeds(name, b.Config) })
}

// childrenOf returns the known tables whose cascading foreign keys name one of parents.
func (v *view) childrenOf(parents []schema.TableName) []schema.TableName {
	var children []schema.TableName
	for name, table := range v.Tables {
		if slices.ContainsFunc(table.Cascades, func(key schema.ForeignKey) bool { return slices.Contains(parents, v.Canonical(key.Parent)) }) {
			children = append(children, name)
		}
	}
	return children
}

func (v *view) scopeOf(effect binlog.Effect, names []schema.TableName, c *cacheState) cache.Scope {
	own := slices.ContainsFunc(names, func(name schema.TableName) bool { return v.Feeds(name, c.Config) })
	reached := slices.ContainsFunc(names, func(name schema.TableName) bool { return v.reaches(name, c) })
	switch {
	case own && effect.Kind == binlog.Emptied:
		return cache.Vanished | cache.NewKeys // the filter sheds the rows, and IDs may start over
	case own && effect.Kind == binlog.Redefined, reached && effect.Kind == binlog.Written:
		return cache.Anything | cache.NewKeys
	}
	return 0
}

// unsaid handles rows that may have changed without an event of their own. The caller does not hold queue.mu.
func (s *session) unsaid(c *cacheState, scope cache.Scope, cause string) {
	if scope == 0 {
		return
	}
	s.changes.Add(1)
	if scope.Has(cache.NewKeys) && c.filter != nil {
		c.filter.rebuild(cause)
	}
	scope &^= cache.NewKeys
	s.queue.locked(func() {
		c.guard.ChangedAll(scope, time.Now())
		for _, l := range c.loads {
			l.spoiled |= scope
		}
		if scope.Has(cache.Anything) {
			s.clearMemo(c)
		}
	})
	c.sweeps.request(scope, cause)
}
