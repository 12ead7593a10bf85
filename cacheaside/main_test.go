package cacheaside

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/goleak"

	"github.com/cachesync/cachesync/bloomstore"
	"github.com/cachesync/cachesync/internal/harness"
	"github.com/cachesync/cachesync/internal/testserver"
)

func TestMain(m *testing.M) {
	// Each temporary directory has a clean-up shell, whose watcher ends with the process.
	goleak.VerifyTestMain(m, goleak.IgnoreAnyFunction("os/exec.(*Cmd).Wait"))
}

const key = "p:1"

type options = Options[string]

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[V comparable](t testing.TB, what string, got, want V) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func is(t testing.TB, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got the error %v, want %v", err, want)
	}
}

func until(t testing.TB, what string, holds func() bool) {
	t.Helper()
	harness.Eventually(t, func() error {
		if !holds() {
			return errors.New("still waiting until " + what)
		}
		return nil
	})
}

func newRedis(t testing.TB) *redis.Client {
	t.Helper()
	return testserver.NewRedis(t, testserver.RedisOptions{}).Client
}

// open returns a cache of plain strings, with its local cache on if it has one.
func open(t testing.TB, client redis.UniversalClient, o options) *Cache[string] {
	t.Helper()
	o.Encode = func(value string) ([]byte, error) { return []byte(value), nil }
	o.Decode = func(text string) (string, error) { return text, nil }
	return openTyped(t, client, o)
}

func openTyped[T any](t testing.TB, client redis.UniversalClient, o Options[T]) *Cache[T] {
	t.Helper()
	o.Name, o.Logger = "shop", slog.New(slog.DiscardHandler)
	if o.RedisTimeout == 0 {
		o.RedisTimeout = harness.Patience
	}
	c, err := New(client, o)
	must(t, err)
	t.Cleanup(c.Close)
	until(t, "tracking is on", func() bool { return c.Stats().LocalOn == (o.LocalPrefix != "") })
	return c
}

type load = func(context.Context) (string, error)

func row(value string) load { return func(context.Context) (string, error) { return value, nil } }

func failing(err error) load { return func(context.Context) (string, error) { return "", err } }

var (
	noRow         = failing(ErrNotFound)
	errUnexpected = errors.New("an unexpected load")
	noLoad        = failing(errUnexpected)
)

// expect fails unless Get returns want.
func expect(t testing.TB, c *Cache[string], key string, load load, want string) {
	t.Helper()
	got, err := c.Get(t.Context(), key, load)
	must(t, err)
	equal(t, key, got, want)
}

func expectError(t testing.TB, c *Cache[string], key string, load load, want error) {
	t.Helper()
	_, err := c.Get(t.Context(), key, load)
	is(t, err, want)
}

// getLater starts a Get. The function that it returns waits for the value, or the error's text.
func getLater(ctx context.Context, c *Cache[string], key string, load load) func() string {
	answer := make(chan string, 1)
	go func() {
		value, err := c.Get(ctx, key, load)
		if err != nil {
			value = err.Error()
		}
		answer <- value
	}()
	return func() string { return <-answer }
}

// stall starts a Get whose load has read value and hangs. finish lets it go on, and returns Get's answer.
func stall(t testing.TB, c *Cache[string], key, value string) (finish func() string) {
	t.Helper()
	loading, resume := make(chan struct{}), make(chan struct{})
	answer := getLater(t.Context(), c, key, func(context.Context) (string, error) {
		close(loading)
		select {
		case <-resume:
		case <-t.Context().Done():
		}
		return value, nil
	})
	select {
	case <-loading:
	case <-time.After(harness.Patience):
		t.Fatal("the load did not start")
	}
	return func() string {
		close(resume)
		return answer()
	}
}

func inParallel(count int, fn func(i int)) {
	var group sync.WaitGroup
	for i := range count {
		group.Go(func() { fn(i) })
	}
	group.Wait()
}

var filterKeys = bloomstore.Keys{Name: "shop", Cache: "product"}

// publishFilter uploads a new, trusted build, as the daemon does.
func publishFilter(t testing.TB, client redis.UniversalClient, members ...string) {
	t.Helper()
	filter := bloomstore.New(filterKeys, bloomstore.NewLayout(10_000, 0.001, 4))
	for _, member := range members {
		filter.Add([]byte(member))
	}
	for index := range filter.Segments {
		filter.Publish(index)
		must(t, client.Set(t.Context(), filterKeys.Trust(index), filter.TrustValue(), 0).Err())
	}
	for _, write := range filter.Writes() {
		must(t, client.Do(t.Context(), write.Args...).Err())
	}
}

// trips is a client's hook that counts its round trips, and can act after the reply to one.
type trips struct {
	count, commands atomic.Int64
	after           atomic.Pointer[func()]
}

func countTrips(client *redis.Client) *trips {
	hook := &trips{}
	client.AddHook(hook)
	return hook
}

// during describes the traffic of fn.
func (h *trips) during(fn func()) string {
	count, commands := h.count.Load(), h.commands.Load()
	fn()
	return fmt.Sprintf("%d trips, %d commands", h.count.Load()-count, h.commands.Load()-commands)
}

func (h *trips) DialHook(next redis.DialHook) redis.DialHook { return next }

func (h *trips) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		defer h.saw(cmd)
		return next(ctx, cmd)
	}
}

func (h *trips) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		defer h.saw(cmds...)
		return next(ctx, cmds)
	}
}

func (h *trips) saw(cmds ...redis.Cmder) {
	if name := cmds[0].Name(); name != "get" && name != "eval" {
		return // a handshake, a heartbeat, or the test's own write
	}
	h.count.Add(1)
	h.commands.Add(int64(len(cmds)))
	if after := h.after.Swap(nil); after != nil {
		(*after)()
	}
}
