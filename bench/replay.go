package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/cachesync/cachesync/internal/testserver"
)

// replay is one way to catch up on a backlog. Its contenders report changes per second, timed
// from the start of the process until the marker's key is in Redis.
type replay struct {
	*rig
	*backlog
	mode     string
	filtered bool // cachesync keeps a filter, and its time runs until that is complete too
}

func (r *rig) replayOf(ctx context.Context, w workload, mode string) (replay, error) {
	b, err := r.backlogOf(ctx, w)
	if err == nil {
		fmt.Printf("  %d changes\n", b.changes)
	}
	return replay{rig: r, backlog: b, mode: mode}, err
}

func (p replay) byBaseline() contender { return contender{name: baselineName, run: p.runBaseline} }

func (p replay) byCachesync(targets ...target) contender {
	return contender{cachesyncName, p.runCachesync, append(targets, smallMemory)}
}

func (p replay) runBaseline(ctx context.Context) (sample, error) {
	if err := p.reset(ctx, nil); err != nil {
		return sample{}, err
	}
	watch := p.startWatch()
	process, err := p.startBaseline(p.firstFile, p.mode)
	if err != nil {
		return sample{}, err
	}
	err = p.awaitKey(ctx, process, p.markerKey)
	s := p.sampleOf(process, watch)
	process.Kill()
	if err != nil {
		return sample{}, err
	}
	return s, p.check(ctx, baselineName)
}

func (p replay) runCachesync(ctx context.Context) (sample, error) {
	if err := errors.Join(p.reset(ctx, p.checkpoints[p.mode]), p.configure(p.configs[p.mode])); err != nil {
		return sample{}, err
	}
	watch := p.startWatch()
	daemon, err := p.app.Launch()
	if err != nil {
		return sample{}, err
	}
	err = p.awaitKey(ctx, daemon.Process, p.markerKey)
	if err == nil && p.filtered {
		err = p.awaitDaemon(ctx)
	}
	s := p.sampleOf(daemon.Process, watch)
	if err == nil && p.filtered {
		err = p.checkFilter(ctx, p.cached[0])
	}
	daemon.Kill() // not Stop: work that it would still drain has not been timed
	if err == nil {
		err = p.check(ctx, cachesyncName)
	}
	return s, withLog(err, daemon)
}

func (p replay) sampleOf(process *testserver.Process, watch stopwatch) sample {
	s := watch.stop(p.changes)
	s.peakRSS = peakRSS(process.PID())
	return s
}

// reset gives every item a key if the mode is delete, so that there is something to free.
func (p replay) reset(ctx context.Context, keys []savedKey) error {
	if err := p.redis.reset(ctx, keys); err != nil || p.mode != modeDelete {
		return err
	}
	return p.cacheItems(ctx, p.rows)
}

func (p replay) check(ctx context.Context, writer string) error {
	if p.mode == modeDelete {
		return p.checkCount(ctx, items.name+":*", 0)
	}
	if len(p.cached) == 1 {
		return p.checkCached(ctx, p.cached[0], writer)
	}
	count := 0
	for _, s := range p.cached {
		if err := p.checkValues(ctx, s, writer); err != nil {
			return err
		}
		count += s.count()
	}
	return p.checkCount(ctx, partPrefix+"*", count)
}
