package binlog

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// goal is a position that someone waits for.
type goal struct {
	server string
	place  logPlace
	gtids  mysql.GTIDSet // or nil
	result chan error    // for Await
}

// progress is the part of a stream that other goroutines see. The reader locks
// it once per transaction.
type progress struct {
	mu      sync.Mutex
	at      Position // but for its GTIDs
	place   logPlace
	gtids   gtidTracker
	waiting []*goal
	// doubt is why the position may not be in the server's present log. Waiters
	// are held until it is cleared, or failed if it is ErrPositionLost.
	doubt error
}

func (p *progress) position() Position {
	p.mu.Lock()
	defer p.mu.Unlock()
	at := p.at
	at.HasGTIDs, at.GTIDs = false, ""
	if set := p.gtids.current(); set != nil {
		at.HasGTIDs, at.GTIDs = true, set.String()
	}
	return at
}

// placeOn returns the place reached in server's log, or one before all others.
func (p *progress) placeOn(server string) logPlace {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.at.Server != server {
		return logPlace{}
	}
	return p.place
}

// advance moves to where r is, past the transaction finished if there is one.
// It reports whether that reaches r's end.
func (p *progress) advance(r *reader, finished *gtid) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.place = r.place
	p.at.Server, p.at.File, p.at.Offset = r.server, r.file, r.place.offset
	p.at.Created, p.at.Seeking = r.created, r.seeking
	p.at.Prepared, p.at.Unwatched = r.prepared.oldest, r.prepared.unwatched
	if finished != nil {
		p.gtids.add(*finished)
	}
	if len(p.waiting) > 0 {
		p.release()
	}
	return r.end != nil && p.reached(r.end)
}

func (p *progress) hasReached(g *goal) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.reached(g)
}

func (p *progress) reached(g *goal) bool {
	if g.server == p.at.Server {
		if !p.place.before(g.place) {
			return true
		}
		if !p.at.Seeking {
			return false
		}
	}
	set := p.gtids.current()
	return set != nil && g.gtids != nil && set.Contain(g.gtids)
}

func (p *progress) setDoubt(reason error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.doubt = reason
	p.release()
}

// release answers the waiters whose wait is over.
func (p *progress) release() {
	lost := errors.Is(p.doubt, ErrPositionLost)
	p.waiting = slices.DeleteFunc(p.waiting, func(g *goal) bool {
		over := lost || p.doubt == nil && p.reached(g)
		if over {
			g.result <- p.doubt
		}
		return over
	})
}

func (p *progress) await(ctx context.Context, g *goal) error {
	g.result = make(chan error, 1)
	p.mu.Lock()
	p.waiting = append(p.waiting, g)
	p.release()
	p.mu.Unlock()
	select {
	case err := <-g.result:
		return err
	case <-ctx.Done():
		p.mu.Lock()
		defer p.mu.Unlock()
		p.waiting = slices.DeleteFunc(p.waiting, func(other *goal) bool { return other == g })
		return ctx.Err()
	}
}
