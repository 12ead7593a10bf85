package guard

import "time"

// A value that cannot be read is judged by when it was written:
//
//   - The first fill after a change may come from a SELECT before it, so it is deleted after a short grace.
//   - The one fill that answers that delete is trusted, or a hot key would never stay cached.
//   - Whatever overwrites it with other bytes is deleted in its turn.
//   - At the window's end the key is deleted once more, in case the trusted fill was a late one too.
//
// Several readers that miss together overwrite each other before the first fill can be seen.
// So does one that fills with two commands. Such a burst is deleted, unless it ends on the same bytes
// as the burst before it, or maxBursts have been: values with a timestamp in them never repeat.
const (
	maxBursts = 2
	// firstGrace lets the fills that are in flight land before the delete, not after it.
	firstGrace = 100 * time.Millisecond
	laterGrace = 400 * time.Millisecond
)

type phase uint8

const (
	untrusted phase = iota // no fill has been deleted since the change
	doomed                 // a fill will be deleted when its grace is over
	answering              // deleted; the next fill is the answer
	trusted
	closed // deleted for the last time
)

type fill struct {
	phase   phase
	changed time.Time
	notices int    // since the last look
	digest  uint64 // of the trusted fill, or of the last burst
	bursts  uint8  // deleted since the change
	round   uint32 // counts changes, so that a look from before one is ignored
}

// Look asks what a key holds.
type Look struct {
	Key     string
	Changed time.Time
	Doomed  bool // it will be deleted if it is there
	round   uint32
	notices int
}

func (g *Guard) noticeFill(key string, changed, now time.Time) {
	it := g.fills.add(key)
	if it == nil {
		g.overflowed = true
		return
	}
	s := &it.state
	if s.changed.IsZero() {
		s.changed = changed
	}
	s.notices++
	switch s.phase {
	case untrusted:
		s.phase = doomed
		g.fills.schedule(it, now.Add(firstGrace))
	case answering, trusted:
		g.fills.schedule(it, now)
	}
}

// restartFill distrusts the next fill after another change, whose own delete removes any earlier one.
func (g *Guard) restartFill(it *item[fill], changed, now time.Time) {
	s := &it.state
	s.changed, s.digest = later(s.changed, changed), 0
	s.bursts = 0
	s.round++
	s.phase, s.notices = untrusted, 0
	g.fills.schedule(it, later(now, g.endOf(s).Add(noticeSlack)))
}

func (g *Guard) endOf(s *fill) time.Time { return s.changed.Add(g.window) }

// DueLooks hands out up to limit keys to look at, and says when the next is due: never, if zero.
// Each must be answered with Saw.
func (g *Guard) DueLooks(now time.Time, limit int) (due []Look, next time.Time) {
	for it := g.fills.first(now); it != nil && len(due) < limit; it = g.fills.first(now) {
		s := &it.state
		if s.phase == untrusted || s.phase == closed {
			g.fills.remove(it)
			continue
		}
		due = append(due, Look{it.key, earlier(s.changed, now), s.phase == doomed, s.round, s.notices})
		g.fills.schedule(it, now.Add(time.Hour)) // until Saw
	}
	return due, g.fills.next()
}

// Saw takes the digest of what a key held, zero for nothing, and reports whether to delete it now.
// Every notice of a write before the look must have been passed to Noticed.
func (g *Guard) Saw(look Look, digest uint64, now time.Time) (remove bool) {
	it := g.fills.byKey[look.Key]
	if it == nil || it.state.round != look.round {
		return false
	}
	s := &it.state
	notices, end := s.notices, g.endOf(s)
	raced := notices > look.notices // a write may have followed the look
	s.notices = 0

	switch {
	case !now.Before(end):
		s.phase = closed
		// The item stays until recent has forgotten the key, or the next fill would start it over.
		g.fills.schedule(it, later(now, end).Add(noticeSlack+2*g.recent.tick))
		return digest != 0 || raced
	case digest == 0 && raced:
		s.notices = notices - look.notices
		g.fills.schedule(it, now)
	case digest == 0 && s.phase == doomed && s.digest == 0:
		s.phase = untrusted // the notice was of a delete or an expiry
		g.fills.schedule(it, end.Add(noticeSlack))
	case s.phase == doomed:
		s.phase = answering
		g.fills.schedule(it, end)
		return digest != 0
	case digest == 0:
		g.fills.schedule(it, end)
	case digest == s.digest || s.phase == answering && (notices == 1 || s.bursts == maxBursts):
		s.phase, s.digest = trusted, digest
		if g.fills.schedule(it, end); raced {
			g.fills.schedule(it, now)
		}
	default:
		if s.phase == answering {
			s.digest = digest
			s.bursts++
		}
		s.phase = doomed
		g.fills.schedule(it, now.Add(laterGrace))
	}
	return false
}

// LooksWake signals that a look is due earlier than DueLooks last said.
func (g *Guard) LooksWake() <-chan struct{} { return g.fills.wake }
