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
	current atomic.Pointer[limitedContext]
}

func (t *timeouts) limit(parent context.Context) (context.Context, context.CancelFunc) {
	shared := t.current.Load()
	if shared == nil || time.Until(shared.deadline) < t.span-t.span/10 {
		ctx, expire := context.WithCancel(context.Background())
		time.AfterFunc(t.span, expire)
		shared = &limitedContext{ctx, ctx, time.Now().Add(t.span)}
		t.current.Store(shared)
	}
	if own, ok := parent.Deadline(); ok && own.Before(shared.deadline) {
		return parent, func() {}
	}
	if parent.Done() == nil {
		return &limitedContext{shared.Context, parent, shared.deadline}, func() {}
	}
	ctx, cancel := context.WithCancel(parent)
	stop := context.AfterFunc(shared.Context, cancel)
	return &limitedContext{ctx, ctx, shared.deadline}, func() {
		stop()
		cancel()
	}
}

// limitedContext reports a deadline, for go-redis to set on its socket, that its Context enforces.
type limitedContext struct {
	context.Context
	values   context.Context
	deadline time.Time
}

func (c *limitedContext) Deadline() (time.Time, bool) { return c.deadline, true }

func (c *limitedContext) Value(key any) any { return c.values.Value(key) }
