package cacheaside

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/sony/gobreaker/v2"

	"github.com/cachesync/cachesync/internal/testserver"
)

func placeholder(_ context.Context, _ string, cause error) (string, error) {
	if errors.Is(cause, ErrOverloaded) {
		return "placeholder", nil
	}
	return "", cause
}

func TestRedisOutageStaysWithinTheRate(t *testing.T) {
	t.Parallel()
	const rate, callers, calls = 50, 10, 100
	server := testserver.NewRedis(t, testserver.RedisOptions{})
	c := open(t, server.Client, options{
		Filter: "product", LoadsPerSecond: rate, LoadQueue: time.Millisecond, RedisTimeout: 100 * time.Millisecond, Fallback: placeholder,
	})
	server.Kill()

	began := time.Now()
	inParallel(callers, func(caller int) {
		for call := range calls {
			key := fmt.Sprint("p:", caller*calls+call)
			if got, err := c.Get(t.Context(), key, row(key)); err != nil || got != key && got != "placeholder" {
				t.Errorf("%s: got %q, %v", key, got, err)
			}
		}
	})
	took, stats := time.Since(began), c.Stats()
	if allowed := rate/10 + uint64(rate*took.Seconds()); stats.Loads == 0 || stats.Loads > allowed {
		t.Errorf("%d loads in %s", stats.Loads, took)
	}
	equal(t, "answers", stats.Loads+stats.Fallbacks, callers*calls)
	if stats.Fallbacks == 0 || c.Invalidate(t.Context(), key) == nil {
		t.Errorf("the outage did not show: %+v", stats)
	}

	must(t, server.Restart(t.Context()))
	until(t, "values are cached again", func() bool {
		_, _ = c.Get(t.Context(), key, row("one"))
		return server.Client.Get(t.Context(), key).Val() == "one"
	})
}

func TestBreakerOpensAndCloses(t *testing.T) {
	t.Parallel()
	client := newRedis(t)
	c := open(t, client, options{BreakerFailures: 3, BreakerPause: time.Second, Fallback: placeholder})
	for i := range 5 { // an absent row is no failure
		expectError(t, c, fmt.Sprint("p:absent", i), noRow, ErrNotFound)
	}
	for range 3 {
		expectError(t, c, key, failing(redis.ErrClosed), redis.ErrClosed)
	}
	expect(t, c, key, row("one"), "placeholder")
	equal(t, "the fallback's keys", client.Exists(t.Context(), key, lock).Val(), 0)
	until(t, "the breaker closes", func() bool {
		got, _ := c.Get(t.Context(), key, row("one"))
		return got == "one"
	})
}

// The client's own timeouts are an hour, so only the cache can end these waits.
func TestFrozenRedisIsGivenUp(t *testing.T) {
	t.Parallel()
	server := testserver.NewRedis(t, testserver.RedisOptions{})
	client := redis.NewClient(&redis.Options{Addr: server.Addr, ReadTimeout: time.Hour, ContextTimeoutEnabled: true})
	defer client.Close()
	must(t, client.Ping(t.Context()).Err())
	c := open(t, client, options{RedisTimeout: 50 * time.Millisecond})
	server.Signal(syscall.SIGSTOP)
	until(t, "Redis is no longer asked", func() bool {
		expect(t, c, key, row("one"), "one")
		return c.link.breaker.State() == gobreaker.StateOpen
	})
}
