package binlog

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/cachesync/cachesync/schema"
)

// Stream follows a Source's log for one Handler. Run and RunUntil may be called
// again after they return, and go on from Position.
type Stream struct {
	source   *Source
	handler  Handler
	progress progress
	prepared *xaLedger // nil until the first run has recovered it
}

// NewStream returns a stream of everything after from. It does not connect yet.
func (s *Source) NewStream(from Position, h Handler) *Stream {
	return &Stream{
		source:   s,
		handler:  h,
		progress: progress{at: from, place: from.place(), gtids: gtidTracker{set: s.gtidsOf(from)}},
	}
}

// Position returns the end of the last transaction whose handler calls have all
// returned, or a later place with no transaction between. Any goroutine may ask.
func (s *Stream) Position() Position { return s.progress.position() }

// Await returns once Position has reached head. After a run has failed it waits
// for the next, since the log may have been replaced meanwhile. It fails if ctx
// ends or the position is lost.
func (s *Stream) Await(ctx context.Context, head Position) error {
	return s.progress.await(ctx, s.goalAt(head))
}

// Run reads over one connection until that fails, the handler does, or ctx
// ends, and then closes it. The error is ErrPositionLost if the server cannot
// send what follows Position, or an event is damaged.
func (s *Stream) Run(ctx context.Context) error { return s.run(ctx, nil) }

// RunUntil is Run that returns nil on reaching end, and at once if the stream
// is there already. An end on another server is compared by GTID.
func (s *Stream) RunUntil(ctx context.Context, end Position) error {
	goal := s.goalAt(end)
	if s.progress.hasReached(goal) {
		return nil
	}
	if end.Server != s.source.server && (goal.gtids == nil || !s.Position().HasGTIDs) {
		return positionLost("%s is on another server, and no GTIDs link them", end)
	}
	return s.run(ctx, goal)
}

func (s *Stream) goalAt(p Position) *goal {
	return &goal{server: p.Server, place: p.place(), gtids: s.source.gtidsOf(p)}
}

func (s *Stream) run(ctx context.Context, end *goal) error {
	from := s.Position()
	start, err := s.source.locate(ctx, from)
	if err == nil && s.prepared == nil {
		s.prepared, err = s.recoverPrepared(ctx, from)
	}
	if err == nil {
		s.progress.setDoubt(nil)
		err = s.follow(ctx, start, end)
	}
	if errors.Is(err, errLogShrank) {
		if reason := s.source.Resumable(ctx, s.Position()); reason != nil {
			err = reason
		}
	}
	if ctx.Err() == nil {
		s.progress.setDoubt(err)
	}
	return err
}

func (s *Stream) follow(ctx context.Context, start dumpStart, end *goal) error {
	var watchdog sync.WaitGroup
	defer watchdog.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer s.source.track(s, cancel)()

	r := s.newReader(ctx, start, end)
	defer r.payloads.close()
	watchdog.Go(func() { s.watchForReset(ctx, r.heartbeats) })
	d := dump{source: s.source, onEvent: r.read, onIdle: func() time.Duration {
		s.handler.Idle()
		if r.seeking && !r.hadHeartbeat && s.source.isMariaDB() {
			return seekSilenceLimit
		}
		return silenceLimit
	}}
	return d.run(ctx, start)
}

// recoverPrepared finds the XA transactions that were open at from, by reading
// up to there again without telling the handler. Those that it cannot find are
// unknown when they commit, which is safe.
func (s *Stream) recoverPrepared(ctx context.Context, from Position) (*xaLedger, error) {
	ledger := &xaLedger{}
	if from.Prepared != nil {
		replay := s.source.NewStream(*from.Prepared, mutedHandler{s.handler})
		switch err := replay.RunUntil(ctx, from); {
		case err == nil && replay.prepared != nil:
			ledger = replay.prepared
		case err != nil && !errors.Is(err, ErrPositionLost):
			return nil, err
		}
	}
	ledger.restore(from.Unwatched)
	return ledger, nil
}

// mutedHandler watches what another handler does, and tells it nothing.
type mutedHandler struct{ watcher Handler }

func (h mutedHandler) Watches(table schema.TableName) bool { return h.watcher.Watches(table) }
func (mutedHandler) Rows(*Rows) error                      { return nil }
func (mutedHandler) Effect(Effect) error                   { return nil }
func (mutedHandler) Idle()                                 {}
