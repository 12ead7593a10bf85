package status

import (
	"errors"
	"strings"
	"testing"
	"time"

	engine "github.com/cachesync/cachesync/sync"
)

func TestVerdict(t *testing.T) {
	now, ready := time.Now(), engine.Status{Role: engine.Leader, Ready: true}
	for name, c := range map[string]struct {
		status engine.Status
		cache  Cache
		redis  Redis
		level  Level
		reason string
		others int
	}{
		"just within every limit": {
			status: ready, cache: Cache{Sample: &Sample{Keys: 100, NullMarkers: 30}, Audit: Audit{LastDrift: now.Add(-time.Hour)}},
			redis: Redis{HitRate: new(0.9), Masters: []Master{{Memory: &Usage{Used: 99}, Connections: &Usage{80, 100}}}}, level: OK,
		},
		"building a filter": {status: engine.Status{Role: engine.Leader}, cache: Cache{Filter: &Filter{}}, level: Starting},
		"standby":           {status: engine.Status{Role: engine.Standby}, level: Standby},
		"useless standby":   {status: engine.Status{Role: engine.Standby, Conflict: errors.New("other caches")}, level: Critical, reason: "other caches"},
		"cut off":           {status: engine.Status{Role: engine.Connecting, Problem: errors.New("refused")}, level: Critical, reason: "refused"},
		"behind":            {status: engine.Status{Role: engine.Leader, Lag: 5 * time.Second}, level: Warning, reason: "5s"},
		"far behind":        {status: engine.Status{Role: engine.Leader, Lag: time.Minute}, level: Critical, reason: "1m0s"},
		"degraded":          {status: ready, cache: Cache{Problem: "no column"}, level: Warning, reason: "no column"},
		"untrusted":         {status: ready, cache: Cache{Filter: &Filter{}}, level: Warning, reason: "not trusted"},
		"drift":             {status: ready, cache: Cache{Audit: Audit{LastDrift: now}}, level: Warning, reason: "audit"},
		"null markers":      {status: ready, cache: Cache{Sample: &Sample{Keys: 100, NullMarkers: 31}}, level: Warning, reason: "31%"},
		"a small sample":    {status: ready, cache: Cache{Sample: &Sample{Keys: 9, NullMarkers: 9}}, level: OK},
		"low hit rate":      {status: ready, redis: Redis{HitRate: new(0.85)}, level: Warning, reason: "85.0%"},
		"the gravest first": {
			status: ready, cache: Cache{Problem: "no column"},
			redis: Redis{HitRate: new(0.79), Masters: []Master{{Memory: &Usage{81, 100}, Connections: &Usage{81, 100}}}},
			level: Critical, reason: "hit rate", others: 3,
		},
	} {
		got := judge(c.status, Report{Time: now, Ready: c.status.Ready, Caches: []Cache{c.cache}, Redis: &c.redis})
		if got.Level != c.level || !strings.Contains(got.Reason, c.reason) || len(got.Others) != c.others {
			t.Errorf("%s: %+v, want %s with %q and %d others", name, got, c.level, c.reason, c.others)
		}
	}
}
