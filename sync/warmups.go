package sync

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cachesync/cachesync/internal/mysqlconn"
	"github.com/cachesync/cachesync/internal/pause"
	"github.com/cachesync/cachesync/internal/redisconn"
	"github.com/cachesync/cachesync/sync/cache"
	"github.com/cachesync/cachesync/sync/control"
	"github.com/cachesync/cachesync/sync/learn"
	"github.com/cachesync/cachesync/sync/stride"
	"github.com/cachesync/cachesync/sync/sweep"
	"github.com/cachesync/cachesync/warmup"
)

// A cache's warm-up job is asked for one of these.
const (
	loadRows = cache.Anything
	rerank   = cache.Unvouched // which loads rows only to pin them
)

// Warmup loads ranked keys through a leader, which is the daemon itself or is reached through Redis.
type Warmup struct {
	Cache    *cache.Config
	Keys     *warmup.Keys
	Rate     int
	Lifetime cache.Lifetime
	// Pin keeps the keys present for good, and PinFor for a time.
	Pin    bool
	PinFor time.Duration
	// Replace releases the keys that are pinned for good and are not among Keys.
	Replace bool
	// Progress, if set, is called with the size of each finished batch, from several goroutines.
	Progress func(keys int)
}

// Run returns how many keys it wrote, and how many pinned ones it released.
func (w Warmup) Run(ctx context.Context, leader control.Handler) (written, released int, err error) {
	request := control.Request{Op: control.Rank, Cache: w.Cache.Name, Config: w.Cache.Fingerprint(), Lifetime: w.Lifetime, Pin: w.Pin, PinFor: w.PinFor}
	began, err := leader(ctx, request)
	if err != nil {
		return 0, 0, err
	}
	if w.PinFor > 0 {
		request.PinUntil = began.Mark.Add(w.PinFor)
	}
	// Large batches are cheaper, but make a warm-up stop further short of maxmemory.
	batchSize := min(max(w.Keys.Count/100, 1000), cache.MaxBatchKeys)
	var count atomic.Int64
	err = w.Keys.Feed(ctx, w.Rate, batchSize, func(ctx context.Context, keys []string) error {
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

// Ranker finds a cache's hot keys, in MySQL or by what Redis has counted.
type Ranker struct {
	Options Options
	MySQL   *mysqlconn.Server
	Redis   *redisconn.Server
	Stride  *stride.Stride // nil outside the daemon
	// Remembered is an earlier learned ranking, which Redis may have lost.
	Remembered []string
	// Learned, if set, is given a learned ranking, which is then saved in Redis too.
	Learned func(keys []string)
}

// Rank returns the keys, hottest first. The caller closes them.
func (r Ranker) Rank(ctx context.Context, c *cache.Bound, plan warmup.Plan) (*warmup.Keys, error) {
	if !plan.Learn {
		return plan.Rank(ctx, r.MySQL.DB, c.Mappings)
	}
	stored, err := learn.Load(ctx, r.Redis.Client, r.Options.Name, c.Name)
	if err != nil {
		return nil, err
	}
	keys, err := learn.Rank(ctx, r.Redis, c, sweep.NewPace(r.Options.SweepRate, r.Stride), plan.Limit, slices.Concat(stored, r.Remembered))
	if err != nil {
		return nil, err
	}
	if r.Learned != nil {
		r.Learned(keys)
		if err := learn.Save(ctx, r.Redis.Client, r.Options.Name, c.Name, keys); err != nil && !redisconn.Refused(err) {
			return nil, err
		}
	}
	return warmup.Collect(func(add func(key []byte) error) error {
		for _, key := range keys {
			if err := add([]byte(key)); err != nil {
				return err
			}
		}
		return nil
	})
}

// ranking is a cache's learned keys. It outlives sessions, as it must outlive Redis's contents.
type ranking struct{ learned atomic.Pointer[[]string] }

func (r *ranking) remembered() []string {
	if keys := r.learned.Load(); keys != nil {
		return *keys
	}
	return nil
}

func (c *cacheState) warmUp(cause string) {
	if c.Warmup != nil {
		c.warmups.request(loadRows, cause)
	}
}

func (s *session) startWarmups() {
	for _, c := range s.caches {
		if c.HasColumns() {
			s.startPinning(c)
		}
		if c.Warmup == nil {
			continue
		}
		if !c.warmed.Load() {
			c.warmUp("start")
		}
		s.spawn(func(ctx context.Context) error {
			return c.warmups.run(ctx, c.log.With().Str("job", "warmup").Logger(), steps{
				prepare: func(ctx context.Context) error { return s.shapes.awaitCertain(ctx, c) },
				work: func(ctx context.Context, scope cache.Scope, cause string) error {
					return s.warmCache(ctx, c, scope, cause)
				},
			})
		})
		if c.Pins() || c.Warmup.Learn {
			s.spawn(func(ctx context.Context) error {
				for c.warmups.await(ctx) == nil && pause.For(ctx, c.Warmup.Interval) == nil {
					c.warmups.request(rerank, "re-ranking")
				}
				return ctx.Err()
			})
		}
	}
}

func (s *session) warmCache(ctx context.Context, c *cacheState, scope cache.Scope, cause string) error {
	bound, began, pin := s.bound(c), time.Now(), c.Pins() && !s.unpinned.Load()
	loads := pin || scope.Has(loadRows)
	if !bound.Renders() || !loads && !c.Warmup.Learn {
		return nil // a problem has been reported, and its mending asks for a warm-up
	}
	w := Warmup{Cache: c.Config, Rate: c.Warmup.Rate, Lifetime: c.Lifetime, Pin: pin, Replace: pin}
	ranker := Ranker{s.Options, s.mysql, s.redis, s.stride, c.remembered(), func(keys []string) { c.learned.Store(&keys) }}
	err := s.scans.with(ctx, func() (err error) {
		w.Keys, err = ranker.Rank(ctx, bound, *c.Warmup)
		return err
	})
	if err != nil {
		return err
	}
	defer func() { _ = w.Keys.Close() }()
	if !loads {
		return nil
	}

	written, released, err := w.Run(ctx, s.serve)
	switch {
	case errors.Is(err, errNoRoom):
		c.log.Error().Err(err).Int("keys", written).Msg("warm-up stopped")
	case err != nil:
		return err
	case scope.Has(loadRows) || released > 0:
		c.log.Info().Str("cause", cause).Int("keys", written).Bool("pinned", pin).Int("released", released).Dur("took", time.Since(began)).Msg("warmed")
	}
	c.warmed.Store(true)
	return nil
}
