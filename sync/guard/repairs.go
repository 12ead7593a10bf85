package guard

import (
	"time"

	"github.com/cachesync/cachesync/sync/cache"
)

const (
	// repairGap keeps an application that rewrites a key without pause from driving a loop of SELECTs.
	repairGap = 100 * time.Millisecond
	// firstFollowUp is how long after a change a key is first revisited unasked. The last time is the window's end.
	firstFollowUp = time.Second
)

// Repair asks for a key to be compared with MySQL.
type Repair struct {
	Key   string
	Scope cache.Scope
	// Restore writes the row even if the key is not cached.
	Restore bool
}

type repair struct {
	scope    cache.Scope // asked for and not yet handed out
	restore  bool
	lastRun  time.Time
	followUp time.Time
}

// Request asks for a repair as soon as the gap since the key's last one allows.
func (g *Guard) Request(r Repair, now time.Time) {
	it := g.repairs.add(r.Key)
	if it == nil {
		g.overflowed = true
		return
	}
	if it.state.scope == 0 || r.Restore && !it.state.restore {
		due := later(now, it.state.lastRun.Add(repairGap))
		if r.Restore {
			due = now // the stream asks for these, and `wait` waits for them
		}
		g.repairs.schedule(it, due)
	}
	it.state.scope |= r.Scope
	it.state.restore = it.state.restore || r.Restore
}

// Retry asks again, after a pause, for a repair that failed.
func (g *Guard) Retry(r Repair, now time.Time) { g.Request(r, now.Add(firstFollowUp/2)) }

// FollowUp has a key revisited after the time of a read that may not have seen its change,
// or while no notice would tell of a late fill.
func (g *Guard) FollowUp(key string, changed, read time.Time) {
	next := g.nextFollowUp(changed, read)
	if next.IsZero() {
		return
	}
	it := g.repairs.add(key)
	if it == nil {
		g.overflowed = true
		return
	}
	if it.state.followUp.IsZero() || next.Before(it.state.followUp) {
		it.state.followUp = next
		if it.state.scope == 0 {
			g.repairs.schedule(it, next)
		}
	}
}

func (g *Guard) nextFollowUp(changed, after time.Time) time.Time {
	for _, delay := range []time.Duration{min(firstFollowUp, g.window), g.window} {
		if next := changed.Add(delay); !changed.IsZero() && next.After(after) {
			return next
		}
	}
	return time.Time{}
}

// DueRepairs hands out up to limit repairs, and says when the next is due: never, if zero.
func (g *Guard) DueRepairs(now time.Time, limit int) (due []Repair, next time.Time) {
	for it := g.repairs.first(now); it != nil && len(due) < limit; it = g.repairs.first(now) {
		s := &it.state
		if !s.followUp.IsZero() && !s.followUp.After(now) {
			s.scope |= cache.Anything
			s.followUp = g.nextFollowUp(g.ChangedAt(it.key, now), now)
		}
		if s.scope != 0 {
			due = append(due, Repair{it.key, s.scope, s.restore})
			s.scope, s.restore, s.lastRun = 0, false, now
		}
		switch {
		case !s.followUp.IsZero():
			g.repairs.schedule(it, s.followUp)
		case s.lastRun.Add(repairGap).After(now):
			g.repairs.schedule(it, s.lastRun.Add(repairGap))
		default:
			g.repairs.remove(it)
		}
	}
	return due, g.repairs.next()
}

// RepairsWake signals that a repair is due earlier than DueRepairs last said.
func (g *Guard) RepairsWake() <-chan struct{} { return g.repairs.wake }
