package harness

import (
	"context"
	"testing"
	"time"
)

// Patience is how long a test waits for what should take a moment. It allows for a busy machine
// and the race detector: speed is for the benchmarks to judge.
const Patience = 30 * time.Second

const pollInterval = 10 * time.Millisecond

// Poll repeats check until it returns nil. If ctx ends first, it returns check's last error.
func Poll(ctx context.Context, check func() error) error {
	for {
		err := check()
		if err == nil || ctx.Err() != nil {
			return err
		}
		time.Sleep(pollInterval)
	}
}

// Eventually fails t unless check returns nil within Patience.
func Eventually(t testing.TB, check func() error) {
	t.Helper()
	Within(t, Patience, check)
}

// Within is Eventually with a limit of the caller's, for a bound that cachesync promises.
func Within(t testing.TB, limit time.Duration, check func() error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), limit)
	defer cancel()
	if err := Poll(ctx, check); err != nil {
		t.Fatalf("after %s: %v", limit, err)
	}
}
