package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/internal/harness"
)

// job is something that a running daemon does to all items, beside following the binlog.
type job struct {
	caches string
	cached bool                              // it needs items in Redis
	run    func(*rig, context.Context) error // returns when it is done
}

var (
	// The limit of 1 keeps the daemon from warming everything as it starts.
	warmupJob = job{caches: warmingItems(1), run: (*rig).warmAllItems}
	filterJob = job{caches: items.cache(modeWrite, withFilter), run: (*rig).rebuildFilter}
	sweepJob  = job{caches: items.cache(modeWrite), cached: true, run: (*rig).sweepItems}
)

func warmingItems(limit int) string {
	return items.cache(modeWrite, fmt.Sprintf("warmup: {order_by: id, limit: %d}", limit))
}

func (r *rig) warmAllItems(ctx context.Context) error {
	return r.command(ctx, "warmup", items.name, "--limit", strconv.Itoa(r.rows))
}

func (r *rig) rebuildFilter(ctx context.Context) error {
	return r.command(ctx, "bloom", "rebuild", items.name)
}

// sweepItems logs a write as a statement, which does not say that it changed no row.
func (r *rig) sweepItems(ctx context.Context) error {
	db, err := r.mysql.connect("binlog_format=STATEMENT")
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.ExecContext(ctx, items.updateStatement(0, 0)); err != nil {
		return err
	}
	return r.awaitDaemon(ctx)
}

// byJob times the job in a daemon of its own, and then calls check.
func (r *rig) byJob(name string, j job, fill, check func(context.Context) error, goal target) contender {
	return contender{name, func(ctx context.Context) (sample, error) {
		return r.withDaemon(ctx, j.caches, fill, func(*harness.Daemon) (sample, error) {
			s, err := r.timed(r.rows, func() error { return j.run(r, ctx) })
			if err != nil {
				return s, err
			}
			return s, check(ctx)
		})
	}, []target{goal}}
}

func (r *rig) checkAllItems(ctx context.Context) error {
	return r.checkCached(ctx, r.allItems(), cachesyncName)
}

func warmUp(ctx context.Context, r *rig) error {
	if err := r.loadItems(ctx); err != nil {
		return err
	}
	goal := atLeast(0.6, redisSetName)
	return r.compare(ctx, rowsPerSecond, r.byRedisAlone(),
		contender{"cachesync, as it starts", r.warmAtStart, []target{goal}},
		r.byJob("cachesync warmup", warmupJob, nil, r.checkAllItems, goal))
}

// warmAtStart times a daemon from its launch until it is ready.
func (r *rig) warmAtStart(ctx context.Context) (sample, error) {
	if err := errors.Join(r.redis.reset(ctx, nil), r.configure(warmingItems(r.rows))); err != nil {
		return sample{}, err
	}
	var daemon *harness.Daemon
	s, err := r.timed(r.rows, func() (err error) {
		daemon, err = r.app.Start(ctx)
		return err
	})
	if err != nil {
		return s, err
	}
	s.peakRSS = peakRSS(daemon.PID())
	daemon.Kill()
	return s, withLog(r.checkAllItems(ctx), daemon)
}

func filterBuild(ctx context.Context, r *rig) error {
	if err := r.loadItems(ctx); err != nil {
		return err
	}
	check := func(ctx context.Context) error { return r.checkFilter(ctx, r.allItems()) }
	return r.compare(ctx, rowsPerSecond, r.byBareScan(), r.byJob(cachesyncName, filterJob, nil, check, atLeast(0.6, bareScanName)))
}

// verifyUnpaced verifies the keys that the other contender, which goes first, leaves in Redis.
func verifyUnpaced(ctx context.Context, r *rig) error {
	if err := r.configure(items.cache(modeWrite)); err != nil {
		return err
	}
	verify := func(ctx context.Context) (sample, error) {
		return r.timed(r.rows, func() error {
			output, err := r.app.Output(ctx, "verify", items.name, "--rate", "0")
			if want := fmt.Sprintf("%s: %d right, no drift", items.name, r.rows); err == nil && !strings.Contains(output, want) {
				return fmt.Errorf("verify printed %q, not %q", output, want)
			}
			return err
		})
	}
	return r.compare(ctx, "keys/s", r.byRedisAlone(), contender{cachesyncName, verify, []target{atLeast(0.3, redisSetName)}})
}

// sweepUnpaced sweeps all items, of which one in a hundred is stale.
func sweepUnpaced(ctx context.Context, r *rig) error {
	unpaced := sweepJob
	unpaced.caches += "sweep: {rate: 0}\n"
	fill := func(ctx context.Context) error {
		if err := r.cacheItems(ctx, r.rows); err != nil {
			return err
		}
		pipe := r.redis.Pipeline()
		for id := range ranges(1, r.rows, checkBatch) { // so that every checked batch has one
			pipe.Set(ctx, fmt.Sprint(items.name, ":", id), fmt.Sprintf(`{"id":%d}`, id), redis.KeepTTL)
		}
		_, err := pipe.Exec(ctx)
		return err
	}
	return r.compare(ctx, "keys/s", r.byRedisAlone(), r.byJob(cachesyncName, unpaced, fill, r.checkAllItems, atLeast(0.3, redisSetName)))
}
