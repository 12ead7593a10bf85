package sync

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/cachesync/cachesync/binlog"
	"github.com/cachesync/cachesync/internal/pause"
	"github.com/cachesync/cachesync/sync/cache"
	"github.com/cachesync/cachesync/sync/checkpoint"
	"github.com/cachesync/cachesync/sync/guard"
)

// marksPerWindow trades the checkpoint's size against how much more than the window a restart rechecks.
const marksPerWindow = 4

// window knows which stretch of the binlog is under guard. When the guard has lost track, after a
// restart, a lost connection or too many suspects, that stretch is read again and its keys rechecked.
type window struct {
	span time.Duration
	wake bell

	mu      sync.Mutex
	moments []moment // the first is where the guarded changes begin
	debts   []debt
	paid    signal
}

// moment is a position, with session.changes read before and after it.
type moment struct {
	checkpoint.Mark
	changesBefore, changesAfter uint64
}

// debt is a stretch to recheck.
type debt struct {
	from, until binlog.Position
	raised, due time.Time
}

func newWindow(span time.Duration) *window { return &window{span: span, wake: newBell()} }

// restore takes over the stretch that an earlier session was guarding.
func (w *window) restore(saved *checkpoint.Checkpoint) {
	if len(saved.Trail) == 0 {
		return
	}
	now := time.Now()
	w.debts = []debt{{from: saved.Trail[0].Position, until: saved.Position, due: now}}
	for _, mark := range saved.Trail {
		w.moments = append(w.moments, moment{Mark: mark, changesBefore: math.MaxUint64})
	}
	w.moments = append(w.moments, moment{Mark: checkpoint.Mark{At: saved.Saved, Position: saved.Position}})
	for i := range w.moments {
		if w.moments[i].At.After(now) { // another host's clock
			w.moments[i].At = now
		}
	}
}

// advance records the present, and returns the trail for a checkpoint there.
// It is empty if nothing is under guard, so that a quiet table needs no old binlog.
func (w *window) advance(now moment, overflowed bool) []checkpoint.Mark {
	w.mu.Lock()
	defer w.mu.Unlock()
	if last := len(w.moments) - 1; last < 0 || now.At.Sub(w.moments[last].At) >= w.span/marksPerWindow {
		w.moments = append(w.moments, now)
	}
	if overflowed {
		w.owe(now)
	}
	for len(w.moments) > 1 && (now.At.Sub(w.moments[1].At) > w.span+guard.MaxCommitDelay || w.moments[1].changesAfter == w.moments[0].changesBefore) {
		w.moments = w.moments[1:]
	}

	var trail []checkpoint.Mark
	if len(w.debts) > 0 {
		trail = append(trail, checkpoint.Mark{Position: w.debts[0].from})
	}
	if now.changesAfter == w.moments[0].changesBefore {
		w.moments = []moment{now}
		return trail
	}
	for _, m := range w.moments {
		trail = append(trail, m.Mark)
	}
	return trail
}

// owe has the window's changes rechecked once no late fill of theirs can come.
func (w *window) owe(now moment) {
	due := now.At.Add(w.span + guard.MaxCommitDelay)
	if last := len(w.debts) - 1; last >= 0 && now.At.Sub(w.debts[last].raised) < w.span/2 {
		w.debts[last].until, w.debts[last].due = now.Position, due
		return
	}
	w.debts = append(w.debts, debt{from: w.moments[0].Position, until: now.Position, raised: now.At, due: due})
	w.wake.ring()
}

func (w *window) firstDebt() (d debt, owed bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.debts) == 0 {
		return debt{}, false
	}
	return w.debts[0], true
}

// awaitDue returns once the rechecks that are due now are done.
func (w *window) awaitDue(ctx context.Context) error {
	now := time.Now()
	return w.paid.await(ctx, &w.mu, func() bool { return len(w.debts) == 0 || w.debts[0].due.After(now) })
}

// recheckWindows pays the debts, on a connection of its own, while the stream goes on.
func (s *session) recheckWindows(ctx context.Context) error {
	w := s.window
	for {
		d, owed := w.firstDebt()
		if !owed || time.Now().Before(d.due) {
			if err := pause.Until(ctx, d.due, w.wake); err != nil {
				return err
			}
			continue
		}
		if err := s.replayStretch(ctx, d); err != nil {
			if ctx.Err() == nil {
				s.log.Warn().Err(err).Msg("cannot recheck recent changes; retrying")
			}
			if err := pause.For(ctx, heartbeat); err != nil {
				return err
			}
			continue
		}
		w.mu.Lock()
		w.debts = slices.Delete(w.debts, 0, 1)
		w.paid.broadcast()
		w.mu.Unlock()
	}
}

func (s *session) replayStretch(ctx context.Context, d debt) error {
	if err := s.awaitStream(ctx); err != nil { // new changes come first
		return err
	}
	r := &replay{ctx: ctx, s: s, keys: make([]map[string]struct{}, len(s.caches))}
	err := s.mysql.Source.Resumable(ctx, d.from)
	if err == nil {
		err = s.mysql.Source.NewStream(d.from, newFollower(s, r)).RunUntil(ctx, d.until)
	}
	if err != nil && !errors.Is(err, binlog.ErrPositionLost) {
		return err
	}
	for _, c := range s.caches {
		c.checkPins()
		if err != nil {
			s.unsaid(c, cache.Anything, "the binlog of the last fill window is gone")
		}
	}
	return r.recheck(true)
}

// replay gathers the keys of changes that were applied before. It writes none of their old values.
type replay struct {
	ctx   context.Context
	s     *session
	keys  []map[string]struct{} // by cache
	count int
}

// replayBatch is large, so that a hot key is rechecked once and not for each of its changes.
const replayBatch = 20_000

func (r *replay) add(index int, key []byte) {
	if r.keys[index] == nil {
		r.keys[index] = map[string]struct{}{}
	}
	if _, known := r.keys[index][string(key)]; !known {
		r.keys[index][string(key)] = struct{}{}
		r.count++
	}
}

// recheck repairs the gathered keys, if there are enough or all is true.
func (r *replay) recheck(all bool) error {
	if !all && r.count < replayBatch {
		return nil
	}
	for index, keys := range r.keys {
		if _, err := r.s.repair(r.ctx, r.s.caches[index], repairsOf(slices.Collect(maps.Keys(keys)), cache.Anything)); err != nil {
			return err
		}
		clear(keys)
	}
	r.count = 0
	return nil
}
