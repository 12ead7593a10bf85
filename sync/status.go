package sync

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/cachesync/cachesync/internal/ownlookups"
	"github.com/cachesync/cachesync/sync/cache"
	"github.com/cachesync/cachesync/sync/sweep"
)

// keptSweeps is how many finished sweeps Status lists.
const keptSweeps = 20

// Role is what an engine is doing.
type Role string

// The roles.
const (
	Connecting Role = "connecting"
	Standby    Role = "standby"
	Leader     Role = "leader"
)

// Status is an engine at one moment. It holds no row values and no secrets.
type Status struct {
	Role Role
	// Problem is why the engine is connecting again.
	Problem error
	// Conflict is set while a leader with other caches keeps this engine from its job.
	Conflict error
	// Ready is true once the engine leads and its start-up work is done, while it is not behind.
	Ready bool
	// Lag is the age of the last proof that all commits were in Redis: under about a second
	// while the engine keeps up, idle or not. It grows while the engine cannot lead; a standby has none.
	Lag      time.Duration
	Position string
	Tracking bool
	Suspects int // keys that the fill guard follows by name
	Caches   []CacheStatus
	Sweeps   []SweepRecord // the latest last
}

// CacheStatus is one cache's state, and its counts since the process began.
type CacheStatus struct {
	Name     string
	Problem  error // it has fallen back to deleting
	Sweeping bool
	Pinned   int
	Filter   *FilterStatus // nil without one

	Changes, Repairs, Reads, Sweeps uint64
	// Keys that the audit found right, found drifted, and could not judge.
	AuditRight, AuditDrifted, AuditUnjudged uint64
	LastDrift                               time.Time // zero if the audit has found none
}

// FilterStatus is a filter's state.
type FilterStatus struct {
	Trusted         bool
	Fill, ErrorRate float64
	Members         uint64
	Bytes           int
}

// SweepRecord is a finished sweep.
type SweepRecord struct {
	Cache, Cause string
	Began        time.Time
	Took         time.Duration
	Keys, Mended int
}

// record is what is kept about a cache from session to session.
type record struct {
	warmed atomic.Bool

	changes, repairs, reads, sweepsDone, unclaimed atomic.Uint64
	auditRight, auditDrifted, auditUnjudged        atomic.Uint64
	lastDrift                                      atomic.Value // time.Time
}

func (r *record) countAudited(verdict sweep.Verdict) {
	switch {
	case verdict == sweep.Right:
		r.auditRight.Add(1)
	case verdict == sweep.Unjudged:
		r.auditUnjudged.Add(1)
	case verdict.Drift():
		r.auditDrifted.Add(1)
		r.lastDrift.Store(time.Now())
	}
}

// Status may be called from any goroutine, and waits on no server.
func (e *Engine) Status() Status {
	e.mu.Lock()
	status, s := Status{Role: e.role, Problem: e.problem, Conflict: e.conflict, Sweeps: slices.Clone(e.sweeps)}, e.session
	e.mu.Unlock()
	if status.Role != Standby {
		status.Lag = e.lag()
	}
	for index, r := range e.records {
		lastDrift, _ := r.lastDrift.Load().(time.Time)
		status.Caches = append(status.Caches, CacheStatus{
			Name: e.Caches[index].Name, Changes: r.changes.Load(), Repairs: r.repairs.Load(), Reads: r.reads.Load(), Sweeps: r.sweepsDone.Load(),
			AuditRight: r.auditRight.Load(), AuditDrifted: r.auditDrifted.Load(), AuditUnjudged: r.auditUnjudged.Load(), LastDrift: lastDrift,
		})
	}
	if s != nil {
		s.describe(&status)
	}
	return status
}

// BoundCaches returns the caches with their tables as they are known now, or nil unless the engine leads.
func (e *Engine) BoundCaches() []*cache.Bound {
	e.mu.Lock()
	s := e.session
	e.mu.Unlock()
	if s == nil {
		return nil
	}
	return s.shapes.view().Caches
}

func (s *session) describe(status *Status) {
	status.Ready = s.ready.Load() && status.Lag <= MaxLag
	status.Position, status.Tracking = s.stream.Position().String(), s.tracker != nil
	s.queue.locked(func() {
		status.Suspects = s.memory.Suspects()
		for _, c := range s.caches {
			status.Caches[c.index].Pinned = len(c.pinned)
		}
	})
	for _, c := range s.caches {
		described := &status.Caches[c.index]
		described.Problem, described.Sweeping = s.bound(c).Problem, c.sweeps.owed() != 0
		if c.filter == nil {
			continue
		}
		described.Filter = &FilterStatus{}
		if filter := c.filter.complete(); filter != nil {
			described.Filter = &FilterStatus{
				Trusted: status.Lag <= MaxLag && !s.mysql.Fallback, Fill: filter.Fill(), ErrorRate: filter.ErrorRate(),
				Members: filter.Members(), Bytes: filter.Bytes(),
			}
		}
	}
}

// setRole returns the problem that it replaces.
func (e *Engine) setRole(role Role, problem error) (last error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	last, e.role, e.problem = e.problem, role, problem
	return last
}

func (e *Engine) setConflict(conflict error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.conflict = conflict
}

func (e *Engine) setSession(s *session) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.session = s; s != nil {
		e.role, e.problem = Leader, nil
		ownlookups.Watch(s.redis.Client)
	}
}

func (e *Engine) recordSweep(record SweepRecord) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.sweeps = append(e.sweeps[max(0, len(e.sweeps)+1-keptSweeps):], record)
}
