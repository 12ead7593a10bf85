// Package pause sleeps, but no longer than a context lasts.
package pause

import (
	"context"
	"time"
)

// For returns after d, or with ctx's error.
func For(ctx context.Context, d time.Duration) error { return Until(ctx, time.Now().Add(d), nil) }

// Until returns at a time, or never if that is zero, or when woken, or with ctx's error. wake may be nil.
func Until(ctx context.Context, t time.Time, wake <-chan struct{}) error {
	var alarm <-chan time.Time
	if !t.IsZero() {
		alarm = time.After(time.Until(t))
	}
	select {
	case <-alarm:
	case <-wake:
	case <-ctx.Done():
	}
	return ctx.Err()
}
