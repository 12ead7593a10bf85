package sync

import (
	"context"
	"sync"
	"time"

	"github.com/cachesync/cachesync/sync/cache"
	"github.com/cachesync/cachesync/sync/sweep"
)

// sweepRest keeps a flow of requests from making sweeps run back to back.
const sweepRest = 250 * time.Millisecond

func (s *session) startSweeps() {
	for _, c := range s.caches {
		s.spawn(func(ctx context.Context) error {
			return c.sweeps.run(ctx, c.log.With().Str("job", "sweep").Logger(), steps{
				prepare: func(ctx context.Context) error { return s.shapes.awaitCertain(ctx, c) },
				work: func(ctx context.Context, scope cache.Scope, cause string) error {
					return s.sweep(ctx, c, scope, cause)
				},
				rest: sweepRest,
			})
		})
	}
}

// sweep repairs every cached key of a cache, at the sweep rate.
func (s *session) sweep(ctx context.Context, c *cacheState, scope cache.Scope, cause string) error {
	record := SweepRecord{Cache: c.Name, Cause: cause, Began: time.Now()}
	// A key that is still on its way to Redis would be missed.
	if err := s.awaitVisible(ctx, record.Began); err != nil {
		return err
	}
	if err := s.queue.flush(ctx); err != nil {
		return err
	}
	unclaimed := c.unclaimed.Load()
	var counting sync.Mutex
	err := sweep.Walk(ctx, s.redis, s.bound(c), s.sweepPace, sweep.Overlap, func(ctx context.Context, keys []string) error {
		mended, err := s.repair(ctx, c, repairsOf(keys, scope))
		counting.Lock()
		defer counting.Unlock()
		record.Keys, record.Mended = record.Keys+len(keys), record.Mended+mended
		return err
	})
	if err != nil {
		return err
	}
	if scope.Has(cache.Anything | cache.Cascaded) { // a pinned key's row may be back
		c.checkPins()
	}

	record.Took = time.Since(record.Began)
	c.sweepsDone.Add(1)
	s.recordSweep(record)
	if record.Mended > 0 || scope.Has(cache.Anything|cache.Unvouched) { // else a flow of cascades fills the log
		c.log.Info().Str("cause", cause).Int("keys", record.Keys).Int("mended", record.Mended).Dur("took", record.Took).Msg("swept")
	}
	if left := c.unclaimed.Load() - unclaimed; left > 0 {
		c.log.Warn().Uint64("keys", left).Msg("left keys that fit the template but have no row, as they may be somebody else's; " +
			"set owns_prefix: true, or list the others under exclude")
	}
	return nil
}
