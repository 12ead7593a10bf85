package sync

import (
	"context"
	"sync"
	"time"

	"github.com/cachesync/cachesync/internal/pause"
)

// signal is a condition variable whose waiters heed a context. Its owner's lock guards it.
type signal struct{ next chan struct{} }

func (s *signal) broadcast() {
	if s.next != nil {
		close(s.next)
		s.next = nil
	}
}

// await returns once done, which it calls under mu, is true. The caller does not hold mu.
func (s *signal) await(ctx context.Context, mu *sync.Mutex, done func() bool) error {
	for {
		mu.Lock()
		if done() {
			mu.Unlock()
			return nil
		}
		if s.next == nil {
			s.next = make(chan struct{})
		}
		next := s.next
		mu.Unlock()
		select {
		case <-next:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// bell wakes one goroutine, now or when it next waits.
type bell chan struct{}

func newBell() bell { return make(bell, 1) }

func (b bell) ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

// every calls fn, and again after each rest, until it fails.
func every(ctx context.Context, rest time.Duration, fn func(context.Context) error) error {
	for {
		if err := fn(ctx); err != nil {
			return err
		}
		if err := pause.For(ctx, rest); err != nil {
			return err
		}
	}
}

// inOrder runs steps until one fails.
func inOrder(ctx context.Context, steps ...func(context.Context) error) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// slots limits how many do something at once.
type slots chan struct{}

func (s slots) with(ctx context.Context, fn func() error) error {
	select {
	case s <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { <-s }()
	return fn()
}
