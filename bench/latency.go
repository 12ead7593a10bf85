package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cachesync/cachesync/internal/harness"
	"github.com/cachesync/cachesync/internal/testserver"
)

var (
	idleTraffic   = traffic{commits: 100, interval: 20 * time.Millisecond, connections: 1}
	steadyTraffic = traffic{commits: 10_000, interval: time.Millisecond, connections: 8}
)

// latency measures the milliseconds from a COMMIT to its key in Redis.
type latency struct {
	*rig
	traffic
	quantile float64 // the one that counts
	job      job     // what cachesync does meanwhile, if anything
}

func latencyIdle(ctx context.Context, r *rig) error {
	return latency{rig: r, traffic: idleTraffic, quantile: 0.5}.contest(ctx, "median ms", 1.25)
}

// latencyUnderLoad wants cachesync's p99 during the job within factor of the baseline's, which has no job.
func latencyUnderLoad(j job, factor float64) func(context.Context, *rig) error {
	return func(ctx context.Context, r *rig) error {
		if j.run != nil {
			if err := r.loadItems(ctx); err != nil {
				return err
			}
		}
		return latency{r, steadyTraffic, 0.99, j}.contest(ctx, "p99 ms", factor)
	}
}

func (l latency) contest(ctx context.Context, unit string, factor float64) error {
	if err := l.mysql.load(ctx, probes, steadyTraffic.commits); err != nil {
		return err
	}
	fmt.Printf("  %d one-row commits, %s apart\n", l.commits, l.interval)
	return l.compare(ctx, unit,
		contender{name: baselineName, run: l.runBaseline},
		contender{cachesyncName, l.runCachesync, []target{atMost(factor, baselineName)}})
}

func (l latency) runBaseline(ctx context.Context) (sample, error) {
	file, err := l.mysql.restartBinlog(ctx)
	if err = errors.Join(err, l.redis.reset(ctx, nil)); err != nil {
		return sample{}, err
	}
	process, err := l.startBaseline(file, modeWrite)
	if err != nil {
		return sample{}, err
	}
	defer process.Kill()
	return l.measure(ctx, process, baselineName)
}

func (l latency) runCachesync(ctx context.Context) (sample, error) {
	var fill func(context.Context) error
	if l.job.cached {
		fill = l.cacheSomeItems
	}
	return l.withDaemon(ctx, probes.cache(modeWrite)+l.job.caches, fill, func(daemon *harness.Daemon) (sample, error) {
		if l.job.run == nil {
			return l.measure(ctx, daemon.Process, cachesyncName)
		}
		stop := l.repeatJob(ctx)
		const headStart = 500 * time.Millisecond // for the command to reach the daemon
		time.Sleep(headStart)
		s, err := l.measure(ctx, daemon.Process, cachesyncName)
		return s, errors.Join(err, stop())
	})
}

// repeatJob keeps the job going until stop, which tells whether it failed.
func (l latency) repeatJob(ctx context.Context) (stop func() error) {
	ctx, cancel := context.WithCancel(ctx)
	failure := make(chan error, 1)
	go func() {
		defer close(failure)
		for ctx.Err() == nil {
			if err := l.job.run(l.rig, ctx); err != nil && ctx.Err() == nil {
				failure <- err
				return
			}
		}
	}()
	return func() error { cancel(); return <-failure }
}

func (l latency) measure(ctx context.Context, process *testserver.Process, writer string) (sample, error) {
	// One untimed change shows that the process is streaming, and lets it learn the table.
	if err := l.mysql.updateInBulk(ctx, probes, 1, 1); err != nil {
		return sample{}, err
	}
	if err := l.awaitKey(ctx, process, probes.name+":1"); err != nil {
		return sample{}, err
	}
	delays, err := l.probe(ctx, l.traffic)
	if err != nil {
		return sample{}, err
	}
	at := func(quantile float64) float64 { return 1000 * delays[int(quantile*float64(len(delays)-1))].Seconds() }
	s := sample{value: at(l.quantile), peakRSS: peakRSS(process.PID()), detail: fmt.Sprintf("median %.2f, p99 %.2f", at(0.5), at(0.99))}
	return s, l.checkCached(ctx, span{probes, 1, l.commits}, writer)
}
