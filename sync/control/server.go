package control

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/internal/redisconn"
)

const (
	// abandonAfter is how long a request outlives its last repeat.
	abandonAfter = 5 * time.Second
	maxRequests  = 1024
)

// ErrLater leaves a request unanswered, for its client to repeat.
var ErrLater = errors.New("not now")

// Handler answers a request.
type Handler func(context.Context, Request) (Reply, error)

// Listener receives the requests for a name's leader.
type Listener struct {
	server *redisconn.Server
	name   string

	mu      sync.Mutex
	running map[callID]*time.Timer
}

type callID struct {
	client string
	id     uint64
}

// Check reports whether Redis lets a leader hear requests.
func Check(ctx context.Context, server *redisconn.Server, name string) error {
	subscription, err := subscribe(ctx, server, channel(server, name, leader))
	if err == nil {
		return subscription.Close()
	}
	if redis.IsOOMError(err) { // a mailbox stands in
		return nil
	}
	return err
}

// NewListener returns a listener that connects in Serve, so that a dead node holds up nothing else.
func NewListener(server *redisconn.Server, name string) *Listener {
	return &Listener{server: server, name: name, running: map[callID]*time.Timer{}}
}

// receive calls fn with each request until ctx ends.
func (l *Listener) receive(ctx context.Context, fn func(envelope)) {
	own := channel(l.server, l.name, leader)
	subscription, _ := subscribe(ctx, l.server, own) // nil if it fails
	for subscription == nil {
		if !collect(ctx, l.server, own, fn) {
			return
		}
		subscription, _ = subscribe(ctx, l.server, own)
	}
	defer context.AfterFunc(ctx, func() { _ = subscription.Close() })()
	receive(subscription, fn)
}

// Serve handles each request in its own goroutine until ctx ends. One that is cut short gets no reply.
func (l *Listener) Serve(ctx context.Context, handle Handler) {
	var calls sync.WaitGroup
	defer calls.Wait()
	l.receive(ctx, func(e envelope) {
		id := callID{e.Client, e.ID}
		l.mu.Lock()
		defer l.mu.Unlock()
		if abandon := l.running[id]; abandon != nil {
			abandon.Reset(abandonAfter)
		} else if len(l.running) < maxRequests {
			ctx, cancel := context.WithCancel(ctx)
			l.running[id] = time.AfterFunc(abandonAfter, cancel)
			calls.Go(func() {
				defer cancel()
				l.answer(ctx, e, handle)
			})
		}
	})
}

func (l *Listener) answer(ctx context.Context, e envelope, handle Handler) {
	reply, err := handle(ctx, e.Request)
	if ctx.Err() == nil && !errors.Is(err, ErrLater) {
		answer := envelope{ID: e.ID, Reply: reply}
		if err != nil {
			answer.Error = err.Error()
		}
		send := publish
		if isDeaf(e.Client) {
			send = post
		}
		_ = send(ctx, l.server, channel(l.server, l.name, e.Client), answer) // else the client asks again
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	id := callID{e.Client, e.ID}
	l.running[id].Stop()
	delete(l.running, id)
}
