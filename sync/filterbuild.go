package sync

import (
	"context"
	"time"

	"github.com/cachesync/cachesync/bloomstore"
	"github.com/cachesync/cachesync/internal/redisconn"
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
	// segmentsPerShard makes it likely that each shard of a Cluster gets a part.
	segmentsPerShard = 4
)

func capacityFor(members uint64) uint64 { return members + members/2 + spareMembers }

// start has the filter's job served. A stand-in does so only when it is asked to rebuild.
func (k *filterKeeper) start() {
	k.started.Do(func() {
		k.s.spawn(func(ctx context.Context) error {
			return k.builds.run(ctx, k.c.log.With().Str("job", "filter").Logger(), steps{prepare: k.prepare, work: k.work})
		})
	})
}

func (k *filterKeeper) prepare(ctx context.Context) error {
	if err := k.revoke(ctx); err != nil {
		return err
	}
	if refused := k.refusedAt.Load(); refused != nil {
		if err := sleepUntil(ctx, refused.Add(heartbeat), nil); err != nil {
			return err
		}
	}
	return k.s.shapes.awaitCertain(ctx, k.c)
}

func (k *filterKeeper) work(ctx context.Context, scope cache.Scope, cause string) error {
	began, bound := time.Now(), k.s.bound(k.c)
	if !bound.KnowsAllKeys() || len(bound.Mappings) == 0 {
		k.current.Store(nil) // it passes every key until the table is back
		return nil
	}
	scanning := scope.Has(rescan) || k.current.Load() == nil
	if scanning {
		if err := k.s.scans.with(ctx, func() error { return k.build(ctx, bound) }); err != nil {
			return err
		}
		k.nextShed.Store(new(time.Now().Add(max(minShedPause, shedPauseRuns*time.Since(began)))))
	}
	filter, refused := k.current.Load(), k.refusedAt.Load()
	if err := k.upload(ctx, filter); err != nil {
		return err
	}
	k.s.trustSoon.ring()
	switch {
	case k.refusedAt.Load() == refused:
		k.c.log.Info().Str("cause", cause).Bool("scanned", scanning).Uint64("members", filter.Members()).
			Int("bytes", filter.Segments*filter.SegmentSize()).Dur("took", time.Since(began)).Msg("filter uploaded")
	case refused == nil:
		k.c.log.Warn().Msg("Redis refuses the filter, so it passes every key; retrying")
	}
	return nil
}

// build sizes the filter by the server's estimate, and scans again if that was far off.
func (k *filterKeeper) build(ctx context.Context, bound *cache.Bound) error {
	stats, err := k.s.tableStats(ctx, bound.Mappings)
	if err != nil {
		return err
	}
	var members uint64
	for _, table := range stats {
		members += table.Rows + minAhead
	}
	if last := k.current.Load(); last != nil && !bound.Unique() {
		members = min(members, last.Members())
	}
	for try := 1; ; try++ {
		capacity := capacityFor(members)
		filter, rows, err := k.scan(ctx, bound, capacity)
		if err != nil {
			return err
		}
		if members = filter.Members(); filter.Fill() > 0.9 {
			members = max(members, rows)
		}
		if roomy := filter.ErrorRate() < k.c.Bloom.ErrorRate*regrowAt/2; roomy && capacity < 4*capacityFor(members) || try == 3 {
			return nil
		}
	}
}

// scan builds a filter with no gap to the stream: the stream adds to it from before the scan
// begins, and the scan waits until it can see all that the stream handled before that.
func (k *filterKeeper) scan(ctx context.Context, bound *cache.Bound, capacity uint64) (filter *bloomstore.Filter, rows uint64, err error) {
	minSegments := 1
	if k.s.redis.Mode == redisconn.Cluster {
		minSegments = segmentsPerShard * len(k.s.writer.Masters())
	}
	filter = bloomstore.New(k.keys, bloomstore.NewLayout(capacity, k.c.Bloom.ErrorRate, minSegments))
	k.current.Store(filter)
	k.deleted.Store(0)
	if err := k.s.awaitVisible(ctx, time.Now()); err != nil {
		return nil, 0, err
	}
	add := func(key []byte) error {
		filter.Add(key)
		rows++
		return nil
	}
	if err := k.reserveForBuild(ctx, bound, add); err != nil {
		return nil, 0, err
	}
	err = bound.ScanKeys(ctx, k.s.mysql.DB, add)
	return filter, rows, err
}

// upload sends one segment at a time, so that the stream's writes go in between.
func (k *filterKeeper) upload(ctx context.Context, filter *bloomstore.Filter) error {
	before := max(int(k.segments.Load()), filter.Segments)
	k.segments.Store(int64(before))
	for index := range filter.Segments {
		filter.Publish(index)
		if err := k.s.queue.flush(ctx); err != nil {
			return err
		}
	}
	if err := k.s.deleteSegments(ctx, k.c.Name, filter.Segments, before); err != nil {
		return err
	}
	k.segments.Store(int64(filter.Segments))
	return nil
}

// tendFilters reserves the next IDs, and has filters rebuilt that have grown full or out of date.
func (s *session) tendFilters(ctx context.Context) error {
	if err := s.reserveIDs(ctx); err != nil && ctx.Err() == nil {
		s.log.Warn().Err(err).Msg("cannot read the next auto-increment IDs")
	}
	return s.eachFilter(func(k *filterKeeper) error {
		filter := k.complete()
		if filter == nil {
			return nil
		}
		if filter.ErrorRate() > k.c.Bloom.ErrorRate*regrowAt {
			k.rebuild("the table has outgrown the filter")
		} else if next := k.nextShed.Load(); (next == nil || time.Now().After(*next)) && k.deleted.Load() >= max(minShedRows, filter.Members()/5) {
			k.rebuild("many rows were deleted")
		}
		return nil
	})
}
