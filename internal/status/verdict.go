package status

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	engine "github.com/cachesync/cachesync/sync"
)

// The limits that the alert rules in deploy/ use too.
const (
	lowHitRate      = 0.9
	criticalHitRate = 0.8
	fullShare       = 0.8 // of Redis's memory or connections
	nullFloodShare  = 0.3
	nullFloodSample = 100 // a smaller sample says too little
	criticalLag     = 30 * time.Second
	driftRemembered = 15 * time.Minute
)

// Level is how a daemon is doing.
type Level string

// The levels.
const (
	OK       Level = "ok"
	Standby  Level = "standby"  // another process leads
	Starting Level = "starting" // not ready yet, and nothing is wrong
	Warning  Level = "warning"
	Critical Level = "critical"
)

// Verdict is the answer to "does it work?".
type Verdict struct {
	Level  Level    `json:"level"`
	Reason string   `json:"reason"`
	Others []string `json:"others,omitempty"` // further findings, the gravest first
}

type findings []Verdict

func (f *findings) add(level Level, format string, args ...any) {
	*f = append(*f, Verdict{Level: level, Reason: fmt.Sprintf(format, args...)})
}

// judge returns the gravest finding; among equals, the daemon's own come before Redis's.
func judge(status engine.Status, report Report) Verdict {
	var found findings
	found.ofDaemon(status)
	for _, c := range report.Caches {
		found.ofCache(c, report)
	}
	if report.Redis != nil {
		found.ofRedis(*report.Redis)
	}
	if len(found) == 0 {
		return Verdict{Level: OK, Reason: "Redis is keeping up with MySQL."}
	}
	order := []Level{Critical, Warning, Starting, Standby}
	slices.SortStableFunc(found, func(a, b Verdict) int { return cmp.Compare(slices.Index(order, a.Level), slices.Index(order, b.Level)) })
	verdict := found[0]
	for _, other := range found[1:] {
		verdict.Others = append(verdict.Others, other.Reason)
	}
	return verdict
}

func (f *findings) ofDaemon(status engine.Status) {
	lag := status.Lag.Round(time.Second)
	switch {
	case status.Conflict != nil:
		f.add(Critical, "Not syncing: %v.", status.Conflict)
	case status.Role == engine.Standby:
		f.add(Standby, "Another process leads. This one takes over if it stops.")
	case status.Problem != nil:
		f.add(Critical, "Not syncing, behind by %s and connecting again: %v.", lag, status.Problem)
	case status.Lag > criticalLag:
		f.add(Critical, "Behind MySQL by %s: cached rows may be that stale.", lag)
	case status.Lag > engine.MaxLag:
		f.add(Warning, "Behind MySQL by %s: cached rows may be that stale.", lag)
	case !status.Ready:
		f.add(Starting, "Catching up, sweeping, building filters or warming up.")
	}
}

func (f *findings) ofCache(c Cache, report Report) {
	if c.Problem != "" {
		f.add(Warning, "Cache %s only deletes: %s.", c.Name, c.Problem)
	}
	if report.Ready && c.Filter != nil && !c.Filter.Trusted {
		f.add(Warning, "The filter of %s is not trusted, so lookups of absent rows reach MySQL until it is built.", c.Name)
	}
	if report.Time.Sub(c.Audit.LastDrift) < driftRemembered {
		f.add(Warning, "The audit found and mended wrong keys in %s: is something written without the binlog?", c.Name)
	}
	if s := c.Sample; s != nil && s.Keys >= nullFloodSample && s.NullShare() > nullFloodShare {
		f.add(Warning, "%.0f%% of the sampled keys of %s are null markers: something asks for rows that do not exist.", 100*s.NullShare(), c.Name)
	}
}

func (f *findings) ofRedis(redis Redis) {
	if rate := redis.HitRate; rate != nil && *rate < lowHitRate {
		level := Warning
		if *rate < criticalHitRate {
			level = Critical
		}
		f.add(level, "Redis's hit rate was %.1f%% in the last minute: look at TTLs, evictions and warm-up.", 100**rate)
	}
	for _, master := range redis.Masters {
		f.ofUsage(master.Addr, master.Memory, "maxmemory")
		f.ofUsage(master.Addr, master.Connections, "maxclients")
	}
}

func (f *findings) ofUsage(addr string, usage *Usage, setting string) {
	if usage == nil || usage.Limit == 0 {
		return
	}
	if share := float64(usage.Used) / float64(usage.Limit); share > fullShare {
		f.add(Warning, "Redis at %s is at %.0f%% of its %s.", addr, 100*share, setting)
	}
}
