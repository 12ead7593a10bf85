package status

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	engine "github.com/cachesync/cachesync/sync"
)

const (
	// interval is the time between samples of Redis, and between points of the charts.
	interval    = 2 * time.Second
	historySpan = 5 * time.Minute
)

// Monitor watches a daemon and its Redis in the background, so that no request waits on a server.
type Monitor struct {
	daemon  *engine.Engine
	version string
	started time.Time

	reading atomic.Pointer[reading] // never nil

	mu      sync.Mutex
	history []Point
}

// NewMonitor returns a monitor that knows nothing of Redis until it is Run.
func NewMonitor(daemon *engine.Engine, version string) *Monitor {
	m := &Monitor{daemon: daemon, version: version, started: time.Now()}
	m.reading.Store(&reading{})
	return m
}

// Run samples until ctx ends.
func (m *Monitor) Run(ctx context.Context) {
	var tasks sync.WaitGroup
	tasks.Go(func() { m.keepSampling(ctx) })
	tasks.Go(func() { m.keepHistory(ctx) }) // apart, as the lag matters most while Redis hangs
	tasks.Wait()
}

func (m *Monitor) keepSampling(ctx context.Context) {
	sampler := newSampler(m.daemon.Redis, len(m.daemon.Caches))
	defer sampler.disconnect()
	sample := func() {
		if m.daemon.Status().Role == engine.Standby { // the leader would take our reads for an application's
			sampler.disconnect()
			m.reading.Store(&reading{})
			return
		}
		m.reading.Store(sampler.read(ctx, m.daemon.BoundCaches()))
	}
	sample()
	repeat(ctx, sample)
}

func (m *Monitor) keepHistory(ctx context.Context) {
	var changes, repairs uint64
	last := time.Now()
	repeat(ctx, func() {
		status, now := m.daemon.Status(), time.Now()
		changesBefore, repairsBefore, seconds := changes, repairs, now.Sub(last).Seconds()
		changes, repairs, last = 0, 0, now
		for _, c := range status.Caches {
			changes, repairs = changes+c.Changes, repairs+c.Repairs
		}
		m.remember(Point{
			Time: now, LagSeconds: status.Lag.Seconds(), HitRate: m.reading.Load().recentHitRate,
			ChangesPerSecond: float64(changes-changesBefore) / seconds, RepairsPerSecond: float64(repairs-repairsBefore) / seconds,
		})
	})
}

func (m *Monitor) remember(point Point) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.history = append(slices.DeleteFunc(m.history, func(old Point) bool { return point.Time.Sub(old.Time) > historySpan }), point)
}

func (m *Monitor) points() []Point {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.history)
}

func (m *Monitor) report() Report {
	status, reading := m.daemon.Status(), m.reading.Load()
	report := describe(m.daemon.Options, status)
	report.Version, report.Started, report.Redis = m.version, m.started, reading.redis
	for i, sample := range reading.samples {
		report.Caches[i].Sample = sample
	}
	report.Verdict = judge(status, report)
	return report
}

// repeat calls step after each interval until ctx ends.
func repeat(ctx context.Context, step func()) {
	for ticks := time.Tick(interval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			step()
		}
	}
}
