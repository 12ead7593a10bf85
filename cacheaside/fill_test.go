package cacheaside

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/cachesync/cachesync/internal/fillkey"
)

var lock = fillkey.Of("shop", key)

func TestOneLoadAcrossCaches(t *testing.T) {
	t.Parallel()
	const callers = 200
	client := newRedis(t)
	caches := []*Cache[string]{open(t, client, options{}), open(t, client, options{}), open(t, client, options{})}
	finish := stall(t, caches[0], key, "one")
	var answers []func() string
	for i := range callers {
		answers = append(answers, getLater(t.Context(), caches[i%3], key, noLoad))
	}
	until(t, "all have missed", func() bool {
		return caches[0].Stats().Misses+caches[1].Stats().Misses+caches[2].Stats().Misses == callers+1
	})
	finish()
	for _, answer := range answers {
		equal(t, "answer", answer(), "one")
	}
}

func TestDeadHoldersLockRunsOut(t *testing.T) {
	t.Parallel()
	client := newRedis(t)
	client.Set(t.Context(), lock, "dead", 200*time.Millisecond)
	expect(t, open(t, client, options{}), key, row("one"), "one")
	equal(t, "stored", client.Get(t.Context(), key).Val(), "one")
}

func TestSlowLoadKeepsItsLock(t *testing.T) {
	t.Parallel()
	client := newRedis(t)
	finish := stall(t, open(t, client, options{LockTTL: 1500 * time.Millisecond}), key, "slow")
	if ttl := client.PTTL(t.Context(), lock).Val(); ttl <= 0 || ttl > 1500*time.Millisecond {
		t.Fatalf("the lock lives %s", ttl)
	}
	time.Sleep(1600 * time.Millisecond)
	finish()
	equal(t, "stored", client.Get(t.Context(), key).Val(), "slow")
}

func TestHungLoadLosesItsLock(t *testing.T) {
	t.Parallel()
	client := newRedis(t)
	finish := stall(t, open(t, client, options{LockTTL: 90 * time.Millisecond, LoadTimeout: 50 * time.Millisecond}), key, "old")
	expect(t, open(t, client, options{}), key, row("new"), "new")
	finish()
	equal(t, "stored", client.Get(t.Context(), key).Val(), "new")
}

func TestWaitForALockEnds(t *testing.T) {
	t.Parallel()
	client, brief := newRedis(t), 10*time.Millisecond
	client.Set(t.Context(), lock, "stuck", 0)
	expectError(t, open(t, client, options{LockTTL: brief, LoadTimeout: brief, LoadQueue: brief}), key, noLoad, context.DeadlineExceeded)
}

func TestFillIsRefused(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		command           []any
		wantKey, wantLock string
	}{
		"the row changed":         {command: []any{"del", lock}},
		"another has the lock":    {command: []any{"set", lock, "theirs"}, wantLock: "theirs"},
		"a newer value is stored": {command: []any{"set", key, "pinned"}, wantKey: "pinned"},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, client := t.Context(), newRedis(t)
			c := open(t, client, options{})
			finish := stall(t, c, key, "old")
			must(t, client.Do(ctx, test.command...).Err())
			equal(t, "the loader's answer", finish(), "old")
			equal(t, "key", client.Get(ctx, key).Val(), test.wantKey)
			equal(t, "lock", client.Get(ctx, lock).Val(), test.wantLock)
			equal(t, "refused", c.Stats().RefusedFills, 1)
		})
	}
}

func TestWriterDoesNotWaitForAnOlderLoad(t *testing.T) {
	t.Parallel()
	c := open(t, newRedis(t), options{})
	finish := stall(t, c, key, "old")
	must(t, c.Invalidate(t.Context(), key))
	expect(t, c, key, row("new"), "new")
	finish()
	expect(t, c, key, noLoad, "new")
}

func TestWriterIsNotHandedAnOlderLoadOfAnotherCache(t *testing.T) {
	t.Parallel()
	client := newRedis(t)
	reader, writer := open(t, client, options{}), open(t, client, options{})
	finish := stall(t, reader, key, "old")
	must(t, writer.Invalidate(t.Context(), key))
	answer := getLater(t.Context(), reader, key, row("new"))
	until(t, "the writer has missed", func() bool { return reader.Stats().Misses == 2 })
	time.Sleep(20 * time.Millisecond) // for it to join the flight
	finish()
	equal(t, "answer", answer(), "new")
}

func TestCallerThatLeavesDoesNotCancelASharedLoad(t *testing.T) {
	t.Parallel()
	c := open(t, newRedis(t), options{})
	ctx, leave := context.WithCancel(t.Context())
	left := make(chan struct{})
	answer := getLater(ctx, c, key, func(ctx context.Context) (string, error) {
		leave()
		<-left
		return "one", ctx.Err()
	})
	equal(t, "answer", answer(), context.Canceled.Error())
	close(left)
	expect(t, c, key, noLoad, "one")
}

func TestFailedLoadLeavesNothing(t *testing.T) {
	t.Parallel()
	client := newRedis(t)
	c := open(t, client, options{LoadTimeout: 20 * time.Millisecond, LockTTL: time.Hour})
	expectError(t, c, key, noLoad, errUnexpected)
	expectError(t, c, key, func(ctx context.Context) (string, error) { <-ctx.Done(); return "", ctx.Err() }, context.DeadlineExceeded)
	if _, err := c.Get(t.Context(), key, func(context.Context) (string, error) { panic("oops") }); err == nil || !strings.Contains(err.Error(), "oops") {
		t.Errorf("a panic gave %v", err)
	}
	equal(t, "keys", client.DBSize(t.Context()).Val(), 0)
	equal(t, "errors", c.Stats().LoadErrors, 3)
}

func TestLogicalExpiry(t *testing.T) {
	t.Parallel()
	ctx, client := t.Context(), newRedis(t)
	c := open(t, client, options{TTL: time.Hour, Grace: 2 * time.Hour, LocalPrefix: "p:"})
	age := func(key string) { must(t, client.Set(ctx, key, "old", time.Hour).Err()) }

	t.Run("one caller reloads", func(t *testing.T) {
		age(key)
		finish := stall(t, c, key, "new")
		expect(t, c, key, noLoad, "old")
		equal(t, "the reloader's answer", finish(), "new")
		expect(t, c, key, noLoad, "new")
		if ttl := client.TTL(ctx, key).Val(); ttl < 3*time.Hour-time.Minute {
			t.Errorf("the new value lives %s", ttl)
		}
	})
	t.Run("an invalidated value is not served", func(t *testing.T) {
		age("p:2")
		finish := stall(t, c, "p:2", "before the change")
		client.Del(ctx, c.lockOf("p:2"), "p:2")
		expect(t, c, "p:2", row("new"), "new")
		finish()
		expect(t, c, "p:2", noLoad, "new")
	})
	t.Run("a failed reload serves only a value that is still there", func(t *testing.T) {
		age("p:3")
		expect(t, c, "p:3", failing(errors.New("down")), "old")
		expectError(t, c, "p:3", func(context.Context) (string, error) {
			client.Del(ctx, "p:3")
			return "", errUnexpected
		}, errUnexpected)
	})
	t.Run("a pinned key is fresh", func(t *testing.T) {
		client.Set(ctx, "p:4", "pinned", 0)
		expect(t, c, "p:4", row("reloaded"), "pinned")
	})
	t.Run("a full Redis serves the old value, and loads the missing", func(t *testing.T) {
		age("p:5")
		must(t, client.ConfigSet(ctx, "maxmemory", "1").Err())
		expect(t, c, "p:5", row("reloaded"), "old")
		expect(t, c, "p:6", row("loaded"), "loaded")
	})
}
