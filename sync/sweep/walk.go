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

	"github.com/cachesync/cachesync/internal/redisconn"
	"github.com/cachesync/cachesync/sync/cache"
)

const (
	// Overlap is the atOnce at which MySQL reads one batch while Redis reads another.
	Overlap = 3

	// SCAN's COUNT in full stride, and in a short step.
	scanCount, shortScanCount = 1000, 200
	// scannedPerKey is how many scanned keys are paced as one visited, so that a large keyspace of others' keys is not raced through.
	scannedPerKey = 200
)

// Visit is called with a batch of keys.
type Visit func(ctx context.Context, keys []string) error

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`, `]`, `\]`)

// Walk visits each key that fits the cache's template and exists throughout, at least once.
// Up to atOnce visits run at a time. If slots moved meanwhile, a key may have slipped between two shards' scans, so it walks again.
func Walk(ctx context.Context, server *redisconn.Server, c *cache.Bound, pace Pace, atOnce int, visit Visit) error {
	visits, ctx := errgroup.WithContext(ctx)
	visits.SetLimit(atOnce)
	err := scan(ctx, server, c, pace, func(_ context.Context, keys []string) error {
		visits.Go(func() error { return visit(ctx, keys) })
		return ctx.Err()
	})
	return cmp.Or(visits.Wait(), err)
}

func scan(ctx context.Context, server *redisconn.Server, c *cache.Bound, pace Pace, visit Visit) error {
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

func walkMaster(ctx context.Context, master *redis.Client, c *cache.Bound, pace Pace, visit Visit) error {
	match := globEscaper.Replace(c.Spec.Key.Prefix()) + "*"
	var found []string
	for cursor := uint64(0); ; {
		count := pace.stride.Size(shortScanCount, scanCount)
		if err := pace.limit.WaitN(ctx, count/scannedPerKey); err != nil {
			return err
		}
		keys, next, err := master.Scan(ctx, cursor, match, int64(count)).Result()
		if err != nil {
			return err
		}
		found = append(found, slices.DeleteFunc(keys, func(key string) bool { return !c.Fits(key) })...)
		if cursor = next; cursor == 0 || len(found) >= min(count/2, pace.limit.Burst()) {
			if err := Paced(ctx, c, found, pace, visit); err != nil || cursor == 0 {
				return err
			}
			found = nil
		}
	}
}
