package sync

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/cachesync/cachesync/sync/cache"
	"github.com/cachesync/cachesync/sync/control"
	"github.com/cachesync/cachesync/sync/writer"
	"github.com/cachesync/cachesync/warmup"
)

// errRefusedWarmup ends a warm-up that Redis has no room for. It is not retried.
var errRefusedWarmup = errors.New("warmed rows were refused by Redis")

// Warmup loads ranked keys through a leader, which is the daemon itself or is reached through Redis.
type Warmup struct {
	Cache    *cache.Config
	Keys     *warmup.Keys
	Rate     int
	Lifetime cache.Lifetime
	Pin      bool
	// Replace releases the pinned keys that are not among Keys.
	Replace bool
	// Progress, if set, is called with the size of each finished batch, from several goroutines.
	Progress func(keys int)
}

// Run returns how many keys it wrote, and how many pinned ones it released.
func (w Warmup) Run(ctx context.Context, leader control.Handler) (written, released int, err error) {
	request := control.Request{Op: control.Rank, Cache: w.Cache.Name, Config: w.Cache.Fingerprint(), Lifetime: w.Lifetime, Pin: w.Pin}
	began, err := leader(ctx, request)
	if err != nil {
		return 0, 0, err
	}
	var count atomic.Int64
	err = w.Keys.Feed(ctx, w.Rate, func() int { return cache.MaxBatchKeys }, func(ctx context.Context, keys []string) error {
		request := request
		request.Op, request.Keys = control.Warm, keys
		reply, err := leader(ctx, request)
		if count.Add(int64(reply.Count)); err == nil && w.Progress != nil {
			w.Progress(len(keys))
		}
		return err
	})
	if err != nil || !w.Replace {
		return int(count.Load()), 0, err
	}
	request.Op, request.Mark = control.Trim, began.Mark
	trimmed, err := leader(ctx, request)
	return int(count.Load()), trimmed.Count, err
}

func (c *cacheState) warmUp(cause string) {
	if c.Warmup != nil {
		c.warmups.request(cache.Anything, cause)
	}
}

func (s *session) startWarmups() {
	for _, c := range s.caches {
		if c.Warmup == nil {
			continue
		}
		if !c.warmed.Load() {
			c.warmUp("start")
		}
		s.spawn(func(ctx context.Context) error {
			return c.warmups.run(ctx, c.log.With().Str("job", "warmup").Logger(), steps{
				prepare: func(ctx context.Context) error { return s.shapes.awaitCertain(ctx, c) },
				work:    func(ctx context.Context, _ cache.Scope, cause string) error { return s.warmCache(ctx, c, cause) },
			})
		})
		if c.Pins() {
			s.startPinning(c)
		}
	}
}

func (s *session) warmCache(ctx context.Context, c *cacheState, cause string) error {
	bound, began := s.bound(c), time.Now()
	if !bound.Renders() {
		return nil // its problem has been reported, and its mending asks for a warm-up
	}
	pin := c.Pins() && !s.unpinned.Load()
	w := Warmup{Cache: c.Config, Rate: c.Warmup.Rate, Lifetime: c.Lifetime, Pin: pin, Replace: pin}
	err := s.scans.with(ctx, func() (err error) {
		w.Keys, err = c.Warmup.Rank(ctx, s.mysql.DB, bound.Mappings)
		return err
	})
	if err != nil {
		return err
	}
	defer func() { _ = w.Keys.Close() }()

	written, released, err := w.Run(ctx, s.serve)
	switch {
	case errors.Is(err, errRefusedWarmup):
		c.log.Error().Err(err).Int("keys", written).Msg("warm-up stopped")
	case err != nil:
		return err
	case cause != rerankCause || released > 0:
		c.log.Info().Str("cause", cause).Int("keys", written).Bool("pinned", pin).Int("released", released).Dur("took", time.Since(began)).Msg("warmed")
	}
	c.warmed.Store(true)
	return nil
}

// warm stores the present rows of keys, and returns how many of them have one.
func (s *session) warm(ctx context.Context, c *cacheState, keys []string, lifetime cache.Lifetime) (written int, err error) {
	lastRefusal := s.refusals.Load()
	for len(keys) > 0 {
		count := min(len(keys), c.BatchSize())
		for try, left := 1, keys[:count]; len(left) > 0 && try <= loadTries; try++ {
			var stored int
			if stored, left, err = s.warmBatch(ctx, c, left, lifetime, try == loadTries); err != nil {
				return written, err
			}
			if refusal := s.refusals.Load(); refusal != lastRefusal {
				return written, fmt.Errorf("%w: %w", errRefusedWarmup, refusal.Err)
			}
			written += stored
		}
		keys = keys[count:]
	}
	return written, nil
}

// warmBatch also returns the keys that changed in a way that calls for another SELECT.
func (s *session) warmBatch(ctx context.Context, c *cacheState, keys []string, lifetime cache.Lifetime, lastTry bool) (stored int, again []string, err error) {
	l := s.beginLoad(c, keys)
	defer l.end()
	if !l.bound.Renders() {
		return 0, nil, errors.Join(fmt.Errorf("cache %q has no values to warm: it needs columns and a unique key", c.Name), l.bound.Problem)
	}
	rows, err := l.read(ctx, keys, nil)
	if err != nil {
		return 0, nil, err
	}
	committed, err := l.commit(ctx, lastTry, func() {
		for _, key := range keys {
			row, exists, known := l.row(key, rows)
			if !known {
				again = append(again, key)
			}
			if !exists {
				continue
			}
			stored++
			if _, pinned := c.pinned[key]; pinned {
				s.queue.batch.Add(writer.Store, []byte(key), row.Value, c.Spec.Format, 0)
			} else {
				s.queue.batch.Add(writer.Renew, []byte(key), row.Value, c.Spec.Format, c.spread.Next(lifetime))
			}
		}
	})
	if !committed {
		again = keys
	}
	return stored, again, err
}
