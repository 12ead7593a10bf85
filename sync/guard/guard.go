// Package guard decides which keys to look at again, and when, so that a late fill does not stick.
//
// It remembers which keys changed within the fill window, and hears from Redis which keys others
// write. A key that is both is a suspect: one whose value is known gets a Repair from MySQL, and
// an opaque one goes through the steps in fills.go. The package does no I/O but for the Tracker,
// takes the time as an argument, and leaves locking to its caller.
package guard

import (
	"hash/maphash"
	"maps"
	"math/bits"
	"time"

	"github.com/cachesync/cachesync/sync/cache"
)

const (
	// maxSuspects bounds the keys that all caches together follow by name.
	maxSuspects = 150_000
	// MaxCommitDelay is the largest binlog_group_commit_sync_delay.
	MaxCommitDelay = time.Second
	// noticeSlack covers the time from a fill at the window's very end to its notice.
	noticeSlack = 250 * time.Millisecond
)

// Memory is what the guards of all caches share.
type Memory struct {
	// window runs from a change's event, so it is the fill window and the commit delay.
	window, fillWindow time.Duration
	// timer says that Redis sends no notices, so that every changed key is revisited.
	timer      bool
	recent     *recent
	room       int
	overflowed bool
}

// NewMemory returns an empty memory. Without tracking, guards work by timer.
func NewMemory(window time.Duration, tracking bool, now time.Time) *Memory {
	return &Memory{window: window, fillWindow: window, timer: !tracking, recent: newRecent(window+MaxCommitDelay+noticeSlack, now), room: maxSuspects}
}

// SetCommitDelay says how long after its event a change becomes visible.
func (m *Memory) SetCommitDelay(delay time.Duration) {
	m.window = m.fillWindow + min(delay, MaxCommitDelay)
}

// Overflowed reports, once, that a suspect was dropped for lack of room.
// The caller must then recheck the window's changes when it ends.
func (m *Memory) Overflowed() bool {
	overflowed := m.overflowed
	m.overflowed = false
	return overflowed
}

// ByTimer reports whether there are no notices.
func (m *Memory) ByTimer() bool { return m.timer }

// Suspects is the number of keys that are followed by name.
func (m *Memory) Suspects() int { return maxSuspects - m.room }

// Instant is a time, prepared once for the many keys that change at it.
type Instant struct {
	time.Time
	tick uint32
}

// At prepares a time.
func (m *Memory) At(t time.Time) Instant { return Instant{t, m.recent.tickOf(t)} }

// Guard watches the keys of one cache.
type Guard struct {
	*Memory
	// cautious is set where a key that fits the template may be somebody else's.
	cautious bool
	// unsaid is when each scope of change without row events last happened.
	unsaid  map[cache.Scope]time.Time
	repairs agenda[repair]
	fills   agenda[fill]
}

// NewGuard returns the guard of one cache. A cautious one deletes no key by a mere chance match.
func (m *Memory) NewGuard(cautious bool) *Guard {
	return &Guard{
		Memory: m, cautious: cautious, unsaid: map[cache.Scope]time.Time{},
		repairs: newAgenda[repair](&m.room), fills: newAgenda[fill](&m.room),
	}
}

// Changed starts the window of a key whose row changed.
func (g *Guard) Changed(key []byte, now Instant) { g.changedAt(key, now, now) }

func (g *Guard) changedAt(key []byte, at, now Instant) {
	hash := maphash.Bytes(g.recent.seed, key)
	g.recent.add(hash, at.tick, now.tick)
	if g.cautious {
		g.recent.add(secondHash(hash), at.tick, now.tick)
	}
	if it := g.fills.byKey[string(key)]; it != nil {
		g.restartFill(it, at.Time, now.Time)
	}
	if g.timer {
		g.FollowUp(string(key), at.Time, now.Time)
	}
}

// secondHash is a key's second entry: both match by chance less than once in ten million.
func secondHash(hash uint64) uint64 { return bits.RotateLeft64(hash, 32) }

// ChangedAll starts the window of every key, for a change without row events.
func (g *Guard) ChangedAll(scope cache.Scope, now time.Time) { g.unsaid[scope] = now }

// Swept starts the window of a key that was found to be part of such a change, from that change's time.
func (g *Guard) Swept(key string, now time.Time) {
	if _, at := g.unsaidSince(time.Time{}, now); !at.IsZero() {
		g.changedAt([]byte(key), g.At(at), g.At(now))
	}
}

// unsaidSince returns the changes without row events that are in the window and later than since.
func (g *Guard) unsaidSince(since, now time.Time) (scopes cache.Scope, latest time.Time) {
	if len(g.unsaid) == 0 {
		return 0, latest
	}
	maps.DeleteFunc(g.unsaid, func(_ cache.Scope, at time.Time) bool { return now.Sub(at) > g.window+noticeSlack })
	for scope, at := range g.unsaid {
		if at.After(since) {
			scopes |= scope
			latest = later(latest, at)
		}
	}
	return scopes, latest
}

// ChangedAt returns a time no earlier than the key's last change, or zero if that is not in the window.
func (g *Guard) ChangedAt(key string, now time.Time) time.Time {
	changed, _ := g.recent.find(maphash.String(g.recent.seed, key), g.recent.tickOf(now))
	if now.Sub(changed) > g.window+noticeSlack {
		return time.Time{}
	}
	return changed
}

// UnsaidAt is ChangedAt for changes without row events.
func (g *Guard) UnsaidAt(now time.Time) time.Time {
	_, at := g.unsaidSince(time.Time{}, now)
	return at
}

// Named reports, for a cautious guard, whether the stream surely named this very key lately, which makes it the cache's own.
func (g *Guard) Named(key string, now time.Time) bool {
	hash, tick := maphash.String(g.recent.seed, key), g.recent.tickOf(now)
	_, first := g.recent.find(hash, tick)
	_, second := g.recent.find(secondHash(hash), tick)
	return first && second
}

// Noticed takes a notice that somebody else wrote, deleted or lost a key of the cache's prefix.
// fits is asked only of a suspect.
func (g *Guard) Noticed(key string, opaque bool, fits func(string) bool, now time.Time) {
	changed := g.ChangedAt(key, now)
	scope, _ := g.unsaidSince(changed, now)
	if changed.IsZero() && scope == 0 || !fits(key) {
		return
	}
	if !changed.IsZero() {
		if opaque && (!g.cautious || g.Named(key, now)) {
			g.noticeFill(key, changed, now)
		} else {
			scope |= cache.Anything
		}
	}
	if scope != 0 {
		g.Request(Repair{Key: key, Scope: scope}, now)
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

func earlier(a, b time.Time) time.Time {
	if a.Before(b) {
		return a
	}
	return b
}
