package binlog

import (
	"context"
	"errors"
)

// A server does not end a replication connection when its log is reset. The
// connection waits at its old offset in a deleted file, heartbeats and all. So
// running streams are compared with every Head, and ask for one while quiet.

var errLogShrank = errors.New("the binlog now ends before what was read from it")

// track makes a running stream known until the returned function is called.
func (s *Source) track(stream *Stream, cancel context.CancelCauseFunc) (untrack func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.running[stream] = cancel
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.running, stream)
	}
}

// placesRead returns how far each running stream has come in this server's log.
func (s *Source) placesRead() map[*Stream]logPlace {
	s.mu.Lock()
	defer s.mu.Unlock()
	places := make(map[*Stream]logPlace, len(s.running))
	for stream := range s.running {
		places[stream] = stream.progress.placeOn(s.server)
	}
	return places
}

// interrupt ends a stream's run, and keeps Await from trusting its position.
func (s *Source) interrupt(stream *Stream, reason error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if cancel := s.running[stream]; cancel != nil {
		stream.progress.setDoubt(reason)
		cancel(reason)
	}
}

// watchForReset also catches a new log that has outgrown the old one: the
// stream then gets heartbeats although it is not at the head.
func (s *Stream) watchForReset(ctx context.Context, heartbeats <-chan struct{}) {
	var behindAt logPlace
	for {
		select {
		case <-ctx.Done():
			return
		case <-heartbeats:
		}
		at := s.Position()
		head, err := s.source.Head(ctx)
		if err != nil || head.place() == at.place() {
			continue
		}
		if at.place() != behindAt { // the events may just be on their way
			behindAt = at.place()
			continue
		}
		if err := s.source.Resumable(ctx, at); errors.Is(err, ErrPositionLost) || errors.Is(err, errServerChanged) {
			s.source.interrupt(s, err)
		}
	}
}
