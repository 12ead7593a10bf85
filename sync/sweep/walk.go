// Package sweep walks a cache's keys in Redis, and judges them against MySQL.
// Sweeps, `verify` and the background audit are all this walk.
package sweep

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/cachesync/cachesync/internal/redisconn"
	"github.com/cachesync/cachesync/sync/cache"
)

const (
	// Overlap is the atOnce at which MySQL reads one batch while Redis reads another.
	Overlap = 3

	scanCount = 1000
	// scanCost is what one SCAN is paced as, in keys, so that a large keyspace of others' keys is not raced through.
	scanCost = 5
)

// NewPace returns a limit of perSecond keys a second, in bursts of a fifth of that. Zero is no limit.
func NewPace(perSecond int) *rate.Limiter {
	if perSecond == 0 {
		return rate.NewLimiter(rate.Inf, cache.MaxBatchKeys)
	}
	return rate.NewLimiter(rate.Limit(perSecond), max(perSecond/5, scanCost))
}

// Visit is called with a batch of keys.
type Visit func(ctx context.Context, keys []string) error

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`)

// Walk visits each key that fits the cache's template and exists throughout, at least once.
// Up to atOnce visits run at a time. If slots moved meanwhile, a key may have slipped between two shards' scans, so it walks again.
func Walk(ctx context.Context, server *redisconn.Server, c *cache.Bound, pace *rate.Limiter, atOnce int, visit Visit) error {
	visits, ctx := errgroup.WithContext(ctx)
	visits.SetLimit(atOnce)
	err := scan(ctx, server, c, pace, func(_ context.Context, keys []string) error {
		visits.Go(func() error { return visit(ctx, keys) })
		return ctx.Err()
	})
	return cmp.Or(visits.Wait(), err)
}

func scan(ctx context.Context, server *redisconn.Server, c *cache.Bound, pace *rate.Limiter, visit Visit) error {
	walk := func(ctx context.Context, master *redis.Client) error { return walkMaster(ctx, master, c, pace, visit) }
	for {
		before, err := server.Topology(ctx)
		if err != nil {
			return err
		}
		if err := server.EachMaster(ctx, before, walk); err != nil {
			return err
		}
		importers, err := server.Importers(ctx, before) // of slots that are still on their way
		if err != nil {
			return err
		}
		if err := server.EachMaster(ctx, importers, walk); err != nil {
			return err
		}
		if after, err := server.Topology(ctx); err != nil || after.Equal(before) {
			return err
		}
	}
}

func walkMaster(ctx context.Context, master *redis.Client, c *cache.Bound, pace *rate.Limiter, visit Visit) error {
	match := globEscaper.Replace(c.Spec.Key.Prefix()) + "*"
	var found []string
	for cursor := uint64(0); ; {
		if err := pace.WaitN(ctx, scanCost); err != nil {
			return err
		}
		keys, next, err := master.Scan(ctx, cursor, match, scanCount).Result()
		if err != nil {
			return err
		}
		found = append(found, slices.DeleteFunc(keys, func(key string) bool { return !c.Fits(key) })...)
		if cursor = next; cursor == 0 || len(found) >= min(scanCount/2, pace.Burst()) {
			if err := Paced(ctx, c, found, pace, visit); err != nil || cursor == 0 {
				return err
			}
			found = nil
		}
	}
}

// Paced visits the given keys in batches that suit the pace and the size of the cache's values.
func Paced(ctx context.Context, c *cache.Bound, keys []string, pace *rate.Limiter, visit Visit) error {
	for len(keys) > 0 {
		count := min(len(keys), c.BatchSize(), pace.Burst())
		if err := pace.WaitN(ctx, count); err != nil {
			return err
		}
		if err := visit(ctx, keys[:count:count]); err != nil {
			return err
		}
		keys = keys[count:]
	}
	return nil
}
