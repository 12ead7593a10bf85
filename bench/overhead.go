package main

import (
	"context"
	"time"

	"github.com/cachesync/cachesync/internal/harness"
)

// someItems is enough keys to keep the audit, or a sweep at its default pace, busy for a run.
func (r *rig) someItems() span { return span{items, 1, min(r.rows, 100_000)} }

func (r *rig) cacheSomeItems(ctx context.Context) error {
	return r.cacheItems(ctx, r.someItems().count())
}

// idleCPU watches a daemon that has a filter and keys to audit, but no changes.
func idleCPU(ctx context.Context, r *rig) error {
	if err := r.loadItems(ctx); err != nil {
		return err
	}
	idle := func(ctx context.Context) (sample, error) {
		return r.withDaemon(ctx, filterJob.caches, r.cacheSomeItems, func(daemon *harness.Daemon) (sample, error) {
			const settling, watched = time.Second, 5 * time.Second
			time.Sleep(settling)
			before, err := cpuTime(daemon.PID())
			if err != nil {
				return sample{}, err
			}
			time.Sleep(watched)
			after, err := cpuTime(daemon.PID())
			if err != nil {
				return sample{}, err
			}
			return sample{value: 100 * (after - before).Seconds() / watched.Seconds()}, r.checkCached(ctx, r.someItems(), cachesyncName)
		})
	}
	return r.compare(ctx, "% of a core", contender{cachesyncName, idle, []target{under(1)}})
}

// trackingCost compares an application's SETs of one item in share, without a daemon and beside
// one that tracks those keys. It has no target.
func trackingCost(share int, set func(*rig, context.Context, int) (sample, error)) func(context.Context, *rig) error {
	return func(ctx context.Context, r *rig) error {
		if err := r.loadItems(ctx); err != nil {
			return err
		}
		written := span{items, 1, r.rows / share}
		measure := func(ctx context.Context) (sample, error) {
			s, err := set(r, ctx, written.count())
			if err != nil {
				return s, err
			}
			return s, r.checkCached(ctx, written, redisSetName)
		}
		alone := func(ctx context.Context) (sample, error) {
			if err := r.redis.reset(ctx, nil); err != nil {
				return sample{}, err
			}
			return measure(ctx)
		}
		tracked := func(ctx context.Context) (sample, error) {
			return r.withDaemon(ctx, items.cache(modeWrite), nil, func(*harness.Daemon) (sample, error) { return measure(ctx) })
		}
		return r.compare(ctx, "SETs/s", contender{name: "no daemon", run: alone}, contender{name: "beside cachesync", run: tracked})
	}
}
