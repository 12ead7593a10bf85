package cacheaside

import (
	"context"
	"sync/atomic"
	"time"
)

// timeouts is context.WithTimeout for the hit path, where starting a timer would add about a tenth
// to a GET. Calls that are close in time share one, so each gets from nine tenths of span to all of it.
type timeouts struct {
	span    time.Duration
	current atomic.Pointer[deadlineContext]
}

func (t *timeouts) limit(parent context.Context) (context.Context, context.CancelFunc) {
	shared := t.current.Load()
	if shared == nil || time.Until(shared.deadline) < t.span-t.span/10 {
		ctx, expire := context.WithCancel(context.Background())
		time.AfterFunc(t.span, expire)
		shared = &deadlineContext{ctx, time.Now().Add(t.span)}
		t.current.Store(shared)
	}
	ctx, cancel := context.WithCancel(parent)
	stop := context.AfterFunc(shared.Context, cancel)
	return &deadlineContext{ctx, shared.deadline}, func() {
		stop()
		cancel()
	}
}

// deadlineContext reports a deadline, for go-redis to set on its socket, that something else enforces.
type deadlineContext struct {
	context.Context
	deadline time.Time
}

func (c *deadlineContext) Deadline() (time.Time, bool) {
	if own, ok := c.Context.Deadline(); ok && own.Before(c.deadline) {
		return own, true
	}
	return c.deadline, true
}
