// Package stride has background work give way to live changes.
//
// A warm-up, sweep or scan in full stride keeps MySQL, Redis and the daemon busy at once, and a change
// then waits some milliseconds for each. So while changes are arriving such work takes short steps,
// with rests between. Where changes are slow to arrive anyway, steps and rests grow to match.
package stride

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cachesync/cachesync/internal/pause"
)

const (
	// liveFor is how long after a change the next is expected.
	liveFor = 100 * time.Millisecond
	// prompt is the delay of the stream up to which steps are at their shortest.
	prompt = time.Millisecond
	// maxRest keeps a sweep from queueing for seconds behind the warm-ups of many caches.
	maxRest = 50 * time.Millisecond
)

// Work is how much one kind of work does in a step.
type Work struct {
	Short, Full int
	// Every is the time for a short step and its rest, of which the step should take a quarter or less.
	Every time.Duration
}

// Stride is shared by all background work of a session. It is safe for concurrent use.
// A nil Stride never gives way.
type Stride struct {
	epoch     time.Time
	liveUntil atomic.Int64 // since epoch
	// delay is the shorter of the last two, so that one hiccup does not count.
	delay, lastDelay atomic.Int64

	mu        sync.Mutex
	restUntil time.Time
}

// New returns a Stride that has seen no change.
func New() *Stride { return &Stride{epoch: time.Now()} }

// Changed says that a change has arrived.
func (s *Stride) Changed(now time.Time) {
	if s != nil {
		s.liveUntil.Store(int64(now.Sub(s.epoch) + liveFor))
	}
}

// Delayed says how long it just took to ask where the binlog ends, and for the stream to get there.
func (s *Stride) Delayed(d time.Duration) {
	if s != nil {
		s.delay.Store(min(int64(d), s.lastDelay.Swap(int64(d))))
	}
}

func (s *Stride) live() bool { return s != nil && int64(time.Since(s.epoch)) < s.liveUntil.Load() }

// Size returns how much to do at once, for work that takes no rest.
func (s *Stride) Size(short, full int) int {
	if !s.live() {
		return full
	}
	return min(short*max(int(s.delay.Load()/int64(prompt)), 1), full)
}

// Next returns, when the next step may begin, how much of the work it does: at most left.
func (s *Stride) Next(ctx context.Context, w Work, left int) (int, error) {
	size := min(s.Size(w.Short, w.Full), left)
	if !s.live() {
		return size, nil
	}
	s.mu.Lock()
	wait := min(max(time.Until(s.restUntil), 0), maxRest)
	s.restUntil = time.Now().Add(wait + w.Every*time.Duration(size)/time.Duration(w.Short))
	s.mu.Unlock()
	return size, pause.For(ctx, wait)
}
