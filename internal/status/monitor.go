package status

import (
	"context"
	"time"

	engine "github.com/cachesync/cachesync/sync"
)

// Monitor watches a daemon and its Redis.
type Monitor struct {
	daemon  *engine.Engine
	version string
	started time.Time
}

// NewMonitor returns a monitor that knows nothing of Redis until it is Run.
func NewMonitor(daemon *engine.Engine, version string) *Monitor {
	return &Monitor{daemon: daemon, version: version, started: time.Now()}
}

// Run samples until ctx ends.
func (m *Monitor) Run(ctx context.Context) { <-ctx.Done() }

func (m *Monitor) report() Report {
	status := m.daemon.Status()
	report := describe(m.daemon.Options, status)
	report.Version, report.Started = m.version, m.started
	report.Verdict = judge(status, report)
	return report
}
