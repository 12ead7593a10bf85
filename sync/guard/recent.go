package guard

import (
	"hash/maphash"
	"time"
)

const (
	// recentBuckets makes the table 16 MiB, with room for about 3 million keys.
	recentBuckets  = 1 << 18
	ticksPerWindow = 1024
)

// recent remembers when keys last changed, in fixed memory. It never forgets a key early:
// a bucket that overflows answers for all its keys with the time of the entry that it dropped.
type recent struct {
	seed    maphash.Seed
	start   time.Time
	tick    time.Duration
	span    uint16 // how many ticks an entry is kept
	buckets []bucket
}

// bucket fills one cache line.
type bucket struct {
	prints  [15]uint16 // 0 is a free slot
	ticks   [15]uint16 // they wrap, and an entry that seems to come back only costs a recheck
	dropped uint32     // the latest tick that was pushed out
}

func newRecent(keep time.Duration, now time.Time) *recent {
	// Ticks stay coarse enough that a uint32 of them outlasts a process.
	tick := max(keep/ticksPerWindow, 20*time.Millisecond)
	return &recent{
		seed: maphash.MakeSeed(), tick: tick, span: uint16(keep/tick) + 1,
		start: now.Add(-keep - 2*tick), buckets: make([]bucket, recentBuckets),
	}
}

// tickOf rounds up, so that no change is dated earlier than it was.
func (r *recent) tickOf(t time.Time) uint32 { return uint32(t.Sub(r.start)/r.tick) + 1 }

func (r *recent) locate(hash uint64) (*bucket, uint16) {
	return &r.buckets[hash%uint64(len(r.buckets))], max(uint16(hash>>48), 1)
}

// add notes a change at tick, which is not later than now.
func (r *recent) add(hash uint64, tick, now uint32) {
	b, fingerprint := r.locate(hash)
	oldest, oldestAge := 0, uint16(0)
	for i, held := range b.prints {
		age := uint16(now) - b.ticks[i]
		switch {
		case held == fingerprint:
			if age > uint16(now-tick) {
				b.ticks[i] = uint16(tick)
			}
			return
		case held == 0: // slots fill from the left, so the key is not further on
			b.prints[i], b.ticks[i] = fingerprint, uint16(tick)
			return
		case age >= oldestAge:
			oldest, oldestAge = i, age
		}
	}
	if oldestAge <= r.span {
		b.dropped = max(b.dropped, now-uint32(oldestAge))
	}
	b.prints[oldest], b.ticks[oldest] = fingerprint, uint16(tick)
}

// find returns a time no earlier than the key's last change, if that may be within the span.
// matched says that the key's own fingerprint was found.
func (r *recent) find(hash uint64, now uint32) (changed time.Time, matched bool) {
	b, fingerprint := r.locate(hash)
	tick := b.dropped
	for i, held := range b.prints {
		if age := uint16(now) - b.ticks[i]; held == fingerprint && age <= r.span {
			tick, matched = max(tick, now-uint32(age)), true
		}
	}
	if tick == 0 || now-tick > uint32(r.span) {
		return time.Time{}, false
	}
	return r.start.Add(time.Duration(tick) * r.tick), matched
}
