package sync

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cachesync/cachesync/internal/pause"
	"github.com/cachesync/cachesync/schema"
	"github.com/cachesync/cachesync/sync/cache"
)

// reviewPatience is how long the stream waits for a table's new shape before it goes on without.
const reviewPatience = 1500 * time.Millisecond

// view is the tables as last read, and which of those readings may not fit the stream. It is immutable.
//
// MySQL tells only a table's present shape, while the stream may be in the past. A shape is
// certain once the stream has reached the moment it was read without meeting DDL on that table.
// Until then its rows give keys to delete or reload, and never values.
type view struct {
	*cache.Survey
	doubted map[schema.TableName]uint64 // by the number of the request that raised the doubt
}

// certain reports whether no table that the cache depends on is in doubt.
func (v *view) certain(c *cacheState) bool {
	for name := range v.doubted {
		if v.reaches(name, c) {
			return false
		}
	}
	return true
}

// reaches reports whether a change to the table can change the cache's rows.
func (v *view) reaches(name schema.TableName, c *cacheState) bool {
	return v.Feeds(name, c.Config) ||
		slices.ContainsFunc(v.Cascades[name], func(cascade cache.Cascade) bool { return cascade.Cache == c.index })
}

// shapes keeps the view current.
type shapes struct {
	s       *session
	current atomic.Pointer[view]
	wake    bell

	mu      sync.Mutex
	changed signal
	stale   map[schema.TableName]uint64 // to be read again, by request number
	// Requests are numbered. The view answers those up to reviewed.
	requested, reviewed uint64
}

func newShapes(s *session, survey *cache.Survey) *shapes {
	sh := &shapes{s: s, wake: newBell(), stale: map[schema.TableName]uint64{}}
	sh.current.Store(&view{Survey: survey})
	return sh
}

func (sh *shapes) view() *view { return sh.current.Load() }

// review has tables read again. With doubt, their rows give no values until their shape is certain.
func (sh *shapes) review(names []schema.TableName, doubt bool) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	sh.requested++
	for _, name := range names {
		sh.stale[name] = sh.requested
	}
	if doubt {
		sh.doubt(sh.view().Survey, names)
	}
	sh.wake.ring()
}

// doubtTablesOf is for tables that were just read, but not at the stream's position.
func (sh *shapes) doubtTablesOf(c *cacheState) {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	v := sh.view()
	sh.requested++
	sh.doubt(v.Survey, slices.DeleteFunc(slices.Collect(maps.Keys(v.Tables)), func(name schema.TableName) bool { return !v.reaches(name, c) }))
	sh.wake.ring()
}

// doubt publishes a survey with more tables in doubt. The caller holds mu.
func (sh *shapes) doubt(survey *cache.Survey, names []schema.TableName) {
	doubted := map[schema.TableName]uint64{}
	maps.Copy(doubted, sh.view().doubted)
	for _, name := range names {
		doubted[name] = sh.requested
	}
	sh.current.Store(&view{survey, doubted})
}

// awaitReviews returns once the reviews requested so far are in the view.
func (sh *shapes) awaitReviews(ctx context.Context) error {
	sh.mu.Lock()
	ticket := sh.requested
	sh.mu.Unlock()
	return sh.changed.await(ctx, &sh.mu, func() bool { return sh.reviewed >= ticket })
}

func (sh *shapes) awaitCertain(ctx context.Context, c *cacheState) error {
	return sh.changed.await(ctx, &sh.mu, func() bool { return sh.view().certain(c) })
}

func (sh *shapes) run(ctx context.Context) error {
	pauses := newBackoff()
	for {
		if err := pause.Until(ctx, time.Time{}, sh.wake); err != nil {
			return err
		}
		ticket, err := sh.survey(ctx)
		if err == nil {
			pauses.Reset()
			err = sh.confirm(ctx, ticket)
		}
		if err != nil && ctx.Err() == nil {
			sh.s.log.Warn().Err(err).Msg("cannot read a changed table yet; its keys are deleted, not rewritten, until then")
			sh.wake.ring()
			_ = pause.For(ctx, pauses.NextBackOff()) // the next wait reports the end of ctx
		}
	}
}

// survey reads the stale tables and publishes them. It returns the last request that it answers.
func (sh *shapes) survey(ctx context.Context) (ticket uint64, err error) {
	sh.mu.Lock()
	ticket, old := sh.requested, sh.view()
	prior := cache.Prior{Tables: maps.Clone(old.Tables), Named: slices.Collect(maps.Keys(sh.stale)), KeyTypes: map[string]cache.KeyTypes{}}
	maps.DeleteFunc(prior.Tables, func(name schema.TableName, _ *schema.Table) bool { return sh.stale[name] != 0 })
	sh.mu.Unlock()
	for _, bound := range old.Caches {
		prior.KeyTypes[bound.Name] = bound.KeyTypes
	}
	survey, err := cache.TakeSurvey(ctx, sh.s.mysql.Catalog, sh.s.Caches, prior)
	if err != nil {
		return 0, err
	}

	var differing []schema.TableName
	for name, table := range survey.Tables {
		if before := old.Tables[name]; before == nil || before != table && before.Fingerprint() != table.Fingerprint() {
			differing = append(differing, name)
		}
	}
	sh.mu.Lock()
	maps.DeleteFunc(sh.stale, func(_ schema.TableName, request uint64) bool { return request <= ticket })
	sh.doubt(survey, differing)
	sh.mu.Unlock()

	sh.sweepDifferences(old, survey)

	sh.mu.Lock()
	defer sh.mu.Unlock()
	sh.reviewed = ticket
	sh.changed.broadcast()
	return ticket, nil
}

// sweepDifferences sweeps for what a new survey shows, whether or not a statement announced it.
// A new table needs none: it is born empty, and one renamed into place was announced.
func (sh *shapes) sweepDifferences(old *view, survey *cache.Survey) {
	const cause = "a table's definition changed"
	for _, c := range sh.s.caches {
		was, is := old.Caches[c.index], survey.Caches[c.index]
		var scope cache.Scope
		for name, before := range old.Tables {
			after := survey.Tables[name]
			switch {
			case before == after || !old.reaches(name, c):
			case old.Feeds(name, c.Config) && (after == nil || before.Fingerprint() != after.Fingerprint()):
				scope |= cache.Anything | cache.NewKeys
			case after != nil && !reflect.DeepEqual(before.Cascades, after.Cascades):
				scope |= cache.Vanished | cache.Cascaded | cache.NewKeys
			}
		}
		if (was.Problem == nil) != (is.Problem == nil) {
			scope |= cache.Anything | cache.NewKeys
			c.reportProblem(is.Problem)
			c.warmUp(cause)
		}
		sh.s.unsaid(c, scope, cause)
	}
}

// confirm clears the doubts up to ticket once the stream has reached the present. A new
// request interrupts it, since the stream may be waiting for that request's answer.
func (sh *shapes) confirm(ctx context.Context, ticket uint64) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	reached := make(chan error, 1)
	go func() { reached <- sh.s.awaitStream(ctx) }()
	select {
	case <-sh.wake:
		sh.wake.ring()
		return nil
	case err := <-reached:
		if err != nil {
			return err
		}
	}
	sh.mu.Lock()
	defer sh.mu.Unlock()
	v := sh.view()
	doubted := maps.Clone(v.doubted)
	maps.DeleteFunc(doubted, func(name schema.TableName, request uint64) bool { return request <= ticket && sh.stale[name] == 0 })
	sh.current.Store(&view{v.Survey, doubted})
	sh.changed.broadcast()
	return nil
}

// reportProblem logs that the cache falls back to deleting or, for nil, that it no longer does.
func (c *cacheState) reportProblem(problem error) {
	if problem == nil {
		c.log.Info().Msg("the cache works as configured again")
	} else {
		c.log.Error().Err(problem).Msg("the cache falls back to deleting its keys")
	}
}
