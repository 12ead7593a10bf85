package status

import (
	"slices"
	"time"

	engine "github.com/cachesync/cachesync/sync"
)

// Report is the body of GET /status.json. It holds no row values, cache keys or secrets.
// Counts run from the start of the process.
type Report struct {
	Verdict Verdict   `json:"verdict"`
	Name    string    `json:"name"`
	Version string    `json:"version"`
	Time    time.Time `json:"time"`
	Started time.Time `json:"started"`

	Role       engine.Role `json:"role"`
	Ready      bool        `json:"ready"`
	LagSeconds float64     `json:"lag_seconds"`
	Position   string      `json:"position,omitempty"` // only a leader has one
	Tracking   bool        `json:"tracking"`
	Suspects   int         `json:"guard_suspects"` // keys that the fill guard follows by name

	Caches  []Cache `json:"caches"`
	Sweeps  []Sweep `json:"sweeps"`            // the latest first
	Redis   *Redis  `json:"redis,omitempty"`   // nil on a standby, and before the first sample
	History []Point `json:"history,omitempty"` // only for /status.json?history; the latest last
}

// Cache is one cache's state.
type Cache struct {
	Name     string `json:"name"`
	Table    string `json:"table"`
	Template string `json:"template"`
	OnChange string `json:"on_change"`
	Problem  string `json:"problem,omitempty"` // why it has fallen back to deleting
	Sweeping bool   `json:"sweeping"`
	Pinned   int    `json:"pinned"`

	Changes  uint64 `json:"changes"`
	Repairs  uint64 `json:"repairs"`
	RowsRead uint64 `json:"rows_read"`
	Sweeps   uint64 `json:"sweeps"`

	Audit  Audit   `json:"audit"`
	Filter *Filter `json:"filter,omitempty"`
	Sample *Sample `json:"sample,omitempty"` // nil until a key of the cache is seen in Redis
}

// Audit counts the keys that the background audit has looked at.
type Audit struct {
	Right     uint64    `json:"right"`
	Drifted   uint64    `json:"drifted"`
	Unjudged  uint64    `json:"unjudged"`
	LastDrift time.Time `json:"last_drift,omitzero"`
}

// Filter is the state of a cache's Bloom filter.
type Filter struct {
	Trusted   bool    `json:"trusted"`
	Fill      float64 `json:"fill"`
	ErrorRate float64 `json:"error_rate"`
	Members   uint64  `json:"members"`
	Bytes     int     `json:"bytes"`
}

// Sample describes the keys of a cache that were picked at random in the last minute.
type Sample struct {
	Keys        int `json:"keys"`
	NullMarkers int `json:"null_markers"`
	NoExpiry    int `json:"no_expiry"`
	// TTLs counts the other keys in equal spans of time left, from none to MaxTTLSeconds.
	TTLs          []int   `json:"ttls,omitempty"`
	MaxTTLSeconds float64 `json:"max_ttl_seconds"`
}

// NullShare is the part of the sampled keys that hold the null marker.
func (s Sample) NullShare() float64 { return float64(s.NullMarkers) / float64(s.Keys) }

// Sweep is a finished sweep.
type Sweep struct {
	Cache   string    `json:"cache"`
	Cause   string    `json:"cause"`
	Began   time.Time `json:"began"`
	Seconds float64   `json:"seconds"`
	Keys    int       `json:"keys"`
	Mended  int       `json:"mended"`
}

// Redis is what the masters say of themselves. What a server refuses to tell is nil.
type Redis struct {
	Problem string   `json:"problem,omitempty"` // why the last sample is incomplete
	Lookups *Lookups `json:"lookups,omitempty"`
	// HitRate covers the last minute. It is nil when there were too few lookups to judge.
	HitRate *float64 `json:"hit_rate,omitempty"`
	Masters []Master `json:"masters"`
}

// Lookups counts reads of keys on all masters, less the daemon's own.
type Lookups struct {
	Hits   uint64 `json:"hits"`
	Misses uint64 `json:"misses"`
}

// Master is one Redis master.
type Master struct {
	Addr        string  `json:"addr"`
	Up          bool    `json:"up"`
	Memory      *Usage  `json:"memory_bytes,omitempty"`
	Connections *Usage  `json:"connections,omitempty"`
	EvictedKeys *uint64 `json:"evicted_keys,omitempty"` // since the server started
	// SlowCommands counts the slow log's new entries of over 10 ms.
	SlowCommands *uint64 `json:"slow_commands,omitempty"`
}

// Usage is how much of something is taken. A Limit of zero is none, or unknown.
type Usage struct {
	Used  uint64 `json:"used"`
	Limit uint64 `json:"limit"`
}

// Point is one step of the page's charts.
type Point struct {
	Time             time.Time `json:"time"`
	LagSeconds       float64   `json:"lag_seconds"`
	ChangesPerSecond float64   `json:"changes_per_second"`
	RepairsPerSecond float64   `json:"repairs_per_second"`
	HitRate          *float64  `json:"hit_rate,omitempty"`
}

// describe fills in what the engine knows.
func describe(options engine.Options, status engine.Status) Report {
	report := Report{
		Name: options.Name, Time: time.Now(), Role: status.Role, Ready: status.Ready, LagSeconds: status.Lag.Seconds(),
		Position: status.Position, Tracking: status.Tracking, Suspects: status.Suspects, Sweeps: []Sweep{},
	}
	for i, state := range status.Caches {
		config := options.Caches[i]
		report.Caches = append(report.Caches, Cache{
			Name: config.Name, Table: config.Table.String(), Template: config.Spec.Key.String(), OnChange: string(config.OnChange),
			Problem: message(state.Problem), Sweeping: state.Sweeping, Pinned: state.Pinned,
			Changes: state.Changes, Repairs: state.Repairs, RowsRead: state.Reads, Sweeps: state.Sweeps,
			Audit:  Audit{Right: state.AuditRight, Drifted: state.AuditDrifted, Unjudged: state.AuditUnjudged, LastDrift: state.LastDrift},
			Filter: (*Filter)(state.Filter),
		})
	}
	for _, s := range slices.Backward(status.Sweeps) {
		report.Sweeps = append(report.Sweeps, Sweep{Cache: s.Cache, Cause: s.Cause, Began: s.Began, Seconds: s.Took.Seconds(), Keys: s.Keys, Mended: s.Mended})
	}
	return report
}

func message(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
