package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"time"

	"github.com/cachesync/cachesync/internal/testserver"
)

const replayTimeout = 20 * time.Minute

// replay is one way to catch up on a backlog. Its contenders report changes per second, timed
// from the start of the process until the marker's key is in Redis.
type replay struct {
	*rig
	backlog *backlog
	mode    string                      // the baseline's
	caches  string                      // cachesync's
	prepare func(context.Context) error // fills Redis before a run; may be nil
	verify  func(context.Context) error // checks Redis after it
}

func (p replay) contenders() []contender {
	return []contender{{"baseline", p.runBaseline}, {"cachesync", p.runCachesync}}
}

func (p replay) runBaseline(ctx context.Context) (sample, error) {
	if err := p.reset(ctx, nil); err != nil {
		return sample{}, err
	}
	started := time.Now()
	process, err := p.startBaseline(p.backlog.firstFile, p.mode)
	if err != nil {
		return sample{}, err
	}
	s, err := p.awaitMarker(ctx, process, started)
	process.Kill()
	if err != nil {
		return sample{}, err
	}
	return s, p.verify(ctx)
}

func (p replay) runCachesync(ctx context.Context) (sample, error) {
	if err := errors.Join(p.reset(ctx, p.backlog.checkpoints[p.caches]), p.configure(p.caches)); err != nil {
		return sample{}, err
	}
	started := time.Now()
	daemon, err := p.app.Launch()
	if err != nil {
		return sample{}, err
	}
	s, err := p.awaitMarker(ctx, daemon.Process, started)
	daemon.Kill() // not Stop: work that it would still drain has not been timed
	if err == nil {
		err = p.verify(ctx)
	}
	if err != nil {
		return sample{}, fmt.Errorf("%w; the daemon's log:\n%s", err, daemon.Log())
	}
	return s, nil
}

func (p replay) reset(ctx context.Context, keys []savedKey) error {
	if err := p.resetRedis(ctx, keys); err != nil || p.prepare == nil {
		return err
	}
	return p.prepare(ctx)
}

func (p replay) awaitMarker(ctx context.Context, process *testserver.Process, started time.Time) (sample, error) {
	ctx, cancel := context.WithTimeout(ctx, replayTimeout)
	defer cancel()
	for {
		found, err := p.redis.Client.Exists(ctx, p.backlog.markerKey).Result()
		if err != nil {
			return sample{}, fmt.Errorf("waiting for %s: %w", p.backlog.markerKey, err)
		}
		if found > 0 {
			return sample{value: float64(p.rows) / time.Since(started).Seconds(), peakRSS: peakRSS(process.PID())}, nil
		}
		select {
		case <-process.Done():
			return sample{}, fmt.Errorf("it ended with %s", process.Wait())
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// startBaseline streams from the top of a binlog file.
func (r *rig) startBaseline(file, mode string) (*testserver.Process, error) {
	const firstEventOffset = "4"
	cmd := exec.Command(r.baseline, strconv.Itoa(r.mysql.Port), strconv.Itoa(r.redis.Port), file, firstEventOffset, mode)
	cmd.Stderr = os.Stderr
	return testserver.StartProcess(cmd)
}
