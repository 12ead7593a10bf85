package sync

import (
	"context"
	"errors"
	"time"

	"github.com/cachesync/cachesync/internal/pause"
	"github.com/cachesync/cachesync/sync/cache"
)

const (
	// A filter is built with room for half as many members again, and this many more.
	spareMembers = 10_000
	// It regrows a little before it reaches its error rate.
	regrowAt = 0.8
	// It sheds deleted rows when they are a fifth of its members, and at least this many.
	minShedRows = 100
	// Shedding opens the filter, so it is done a small part of the time at most.
	minShedPause  = 5 * time.Second
	shedPauseRuns = 20
	sizingTries   = 3
)

func capacityFor(members uint64) uint64 { return members + members/2 + spareMembers }

// start has the filter's job served. A stand-in does so only when it is asked to rebuild.
func (k *filterKeeper) start() {
	k.started.Do(func() {
		b := &filterBuilder{filterKeeper: k}
		k.s.spawn(func(ctx context.Context) error {
			return k.builds.run(ctx, k.c.log.With().Str("job", "filter").Logger(), steps{prepare: b.prepare, work: b.work})
		})
	})
}

// filterBuilder is the state of a filter's job.
type filterBuilder struct {
	*filterKeeper
	refused bool // Redis refused the last run's writes
}

func (b *filterBuilder) prepare(ctx context.Context) error {
	if err := b.revoke(ctx); err != nil {
		return err
	}
	if b.refused {
		if err := pause.For(ctx, heartbeat); err != nil {
			return err
		}
	}
	return b.s.shapes.awaitCertain(ctx, b.c)
}

// work does not fail when Redis refuses a write: that has requested the next run, and the filter
// passes every key until then, so nobody need wait for it.
func (b *filterBuilder) work(ctx context.Context, scope cache.Scope, cause string) error {
	began, bound, refusals := time.Now(), b.s.bound(b.c), b.refusals.Load()
	if !bound.KnowsAllKeys() || len(bound.Mappings) == 0 {
		b.current.Store(nil) // it passes every key until the table is back
		return nil
	}
	var err error
	scanning := scope.Has(rescan) || b.filter() == nil || !b.store.inMemory()
	if scanning {
		err = b.s.scans.with(ctx, func() error { return b.build(ctx, bound) })
		b.nextShed.Store(new(time.Now().Add(max(minShedPause, shedPauseRuns*time.Since(began)))))
	}
	if err == nil {
		err = b.store.publish(ctx, b.filter())
	}
	if err != nil && !errors.Is(err, errFilterRefused) {
		return err
	}

	wasRefused := b.refused
	if b.refused = b.refusals.Load() != refusals; !b.refused {
		b.c.log.Info().Str("cause", cause).Bool("scanned", scanning).Uint64("members", b.filter().Members()).
			Int("bytes", b.filter().Bytes()).Dur("took", time.Since(began)).Msg("filter built")
		time.AfterFunc(time.Millisecond, b.s.trustSoon.ring) // once the job is seen to be done
	} else if !wasRefused {
		b.c.log.Warn().Msg("Redis refuses the filter, so it passes every key; retrying")
	}
	return nil
}

// build sizes the filter by the server's estimate, and scans again if that was far off.
func (b *filterBuilder) build(ctx context.Context, bound *cache.Bound) error {
	stats, err := b.s.tableStats(ctx, bound.Mappings)
	if err != nil {
		return err
	}
	var members uint64
	for _, table := range stats {
		members += table.Rows + minAhead
	}
	for range sizingTries {
		capacity := capacityFor(members)
		rows, err := b.scan(ctx, bound, capacity)
		if err != nil {
			return err
		}
		f := b.filter()
		if members = f.Members(); f.Fill() > 0.9 {
			members = max(members, rows)
		}
		if roomy := f.ErrorRate() < b.c.Bloom.ErrorRate*regrowAt*regrowAt; roomy && capacity < 4*capacityFor(members) {
			break
		}
	}
	return nil
}

// scan builds a filter with no gap to the stream: the stream adds to it from before the scan
// begins, and the scan waits until it can see all that the stream handled before that.
func (b *filterBuilder) scan(ctx context.Context, bound *cache.Bound, capacity uint64) (rows uint64, err error) {
	f, feed := b.store.begin(ctx, capacity)
	b.current.Store(&f)
	b.deleted.Store(0)
	if err := b.s.awaitVisible(ctx, time.Now()); err != nil {
		return 0, err
	}
	if err := b.reserveForBuild(ctx, bound, feed.add); err != nil {
		return 0, err
	}
	err = bound.ScanKeys(ctx, b.s.mysql.DB, b.s.stride, func(key []byte) error {
		rows++
		return feed.add(key)
	})
	return rows, errors.Join(err, feed.finish())
}

// tendFilters reserves the next IDs, and has filters rebuilt that have grown full or out of date.
func (s *session) tendFilters(ctx context.Context) error {
	if err := s.reserveIDs(ctx); err != nil && ctx.Err() == nil {
		s.log.Warn().Err(err).Msg("cannot read the next auto-increment IDs")
	}
	for k := range s.filters() {
		f, nextShed := k.complete(), k.nextShed.Load()
		switch {
		case f == nil:
		case f.ErrorRate() > k.c.Bloom.ErrorRate*regrowAt:
			k.rebuild("the table has outgrown the filter")
		case (nextShed == nil || time.Now().After(*nextShed)) && k.deleted.Load() >= max(minShedRows, f.Members()/5):
			k.rebuild("many rows were deleted")
		}
	}
	return nil
}
