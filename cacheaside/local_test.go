package cacheaside

import (
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/internal/harness"
	"github.com/cachesync/cachesync/internal/testserver"
)

// withLocal has entries outlast a test, so that only a notice can drop them.
var withLocal = options{LocalPrefix: "p:", LocalTTL: time.Hour}

// untilLocal reads key until the local cache answers with want.
func untilLocal(t testing.TB, c *Cache[string], key, want string) {
	t.Helper()
	until(t, key+" is "+want+" in the local cache", func() bool {
		before := c.Stats().LocalHits
		got, _ := c.Get(t.Context(), key, row("loaded"))
		return got == want && c.Stats().LocalHits > before
	})
}

// followsWrites checks that the local cache takes one value after another.
func followsWrites(t testing.TB, c *Cache[string], client redis.UniversalClient, key string) {
	t.Helper()
	for _, value := range []string{"first", "second"} {
		harness.Eventually(t, func() error { return client.Set(t.Context(), key, value, 0).Err() })
		untilLocal(t, c, key, value)
	}
}

func TestLocalCacheFollowsRedis(t *testing.T) {
	t.Parallel()
	ctx, client := t.Context(), newRedis(t)
	c, trips := open(t, client, withLocal), countTrips(client)
	followsWrites(t, c, client, key)
	equal(t, "a local hit", trips.during(func() { expect(t, c, key, noLoad, "second") }), "0 trips, 0 commands")

	for _, loss := range [][]any{{"del", key}, {"flushall"}, {"pexpire", key, 1}} {
		followsWrites(t, c, client, key)
		must(t, client.Do(ctx, loss...).Err())
		untilLocal(t, c, key, "loaded")
	}
	for _, value := range []string{"untracked", "changed"} {
		client.Set(ctx, "other:1", value, 0)
		expect(t, c, "other:1", noLoad, value)
	}
}

func TestLocalCacheKeepsNoReplyThatANoticeOvertook(t *testing.T) {
	t.Parallel()
	for _, change := range [][]any{{"del", key}, {"flushall"}} {
		ctx, client := t.Context(), newRedis(t)
		client.Set(ctx, key, "old", 0)
		c := open(t, client, withLocal)
		countTrips(client).after.Store(new(func() {
			before := c.local.ticket(key)
			must(t, client.Do(ctx, change...).Err())
			until(t, "the notice has come", func() bool {
				now := c.local.ticket(key)
				return now.epoch != before.epoch || now.version != before.version
			})
		}))
		expect(t, c, key, noLoad, "old")
		expect(t, c, key, row("new"), "new")
	}
}

func TestInvalidateDoesNotWaitForItsNotice(t *testing.T) {
	t.Parallel()
	client := newRedis(t)
	c := open(t, client, options{})
	c.local = newLocal[string]("p:", 1<<20) // one that gets no notices
	c.local.turnOn()
	untilLocal(t, c, key, "loaded")
	must(t, c.Invalidate(t.Context(), key))
	expect(t, c, key, row("new"), "new")
}

func TestLocalCacheIsOffWhileNoticesMayBeLost(t *testing.T) {
	t.Parallel()
	ctx, server := t.Context(), testserver.NewRedis(t, testserver.RedisOptions{})
	client := server.Client
	c := open(t, client, withLocal)
	isOff := func() bool { return !c.Stats().LocalOn }
	followsWrites(t, c, client, key)

	must(t, client.Do(ctx, "acl", "setuser", "default", "-subscribe").Err())
	must(t, client.ClientKillByFilter(ctx, "type", "pubsub").Err())
	until(t, "the cut is noticed", isOff)
	for _, value := range []string{"unheard", "unheard too"} {
		client.Set(ctx, key, value, 0)
		expect(t, c, key, noLoad, value)
	}
	must(t, client.Do(ctx, "acl", "setuser", "default", "+subscribe").Err())
	untilLocal(t, c, key, "unheard too")

	server.Signal(syscall.SIGSTOP)
	until(t, "the silence is noticed", isOff)
	server.Signal(syscall.SIGCONT)
	followsWrites(t, c, client, key)
}

func TestLocalCacheIsBounded(t *testing.T) {
	t.Parallel()
	ctx, client, keys := t.Context(), newRedis(t), harness.Keys("p:%d", 1, 200)
	for _, key := range keys {
		client.Set(ctx, key, strings.Repeat("x", 10_000), 0)
	}
	c := open(t, client, options{LocalPrefix: "p:", LocalBytes: 100_000})
	_, err := c.GetMany(ctx, keys, echo)
	must(t, err)
	c.local.entries.CleanUp()
	if kept := c.local.entries.EstimatedSize(); kept == 0 || kept > 10 {
		t.Errorf("%d values of 10 KB are kept in 100 KB", kept)
	}
}

func TestLocalEntryEndsWithTheValuesFreshness(t *testing.T) {
	t.Parallel()
	client := newRedis(t)
	client.Set(t.Context(), key, "old", time.Hour+500*time.Millisecond)
	o := withLocal
	o.Grace = time.Hour
	untilLocal(t, open(t, client, o), key, "loaded")
}

// The old master stays up and may not kill its clients, so the tracking connection itself never fails.
func TestLocalCacheFollowsSentinel(t *testing.T) {
	t.Parallel()
	servers := testserver.NewSentinel(t, testserver.RedisOptions{})
	c, old := open(t, servers.Client, withLocal), servers.Master()
	followsWrites(t, c, servers.Client, key)

	must(t, old.Client.Do(t.Context(), "acl", "setuser", "default", "-client", "+client|id", "+client|tracking").Err())
	harness.Eventually(t, func() error {
		return servers.Sentinels[0].Client.Do(t.Context(), "sentinel", "failover", testserver.MasterName).Err()
	})
	until(t, "the replica is master", func() bool { return servers.Master() != old })
	followsWrites(t, c, servers.Master().Client, key)
}

func TestCluster(t *testing.T) {
	t.Parallel()
	ctx, cluster := t.Context(), testserver.NewCluster(t, testserver.ClusterOptions{Args: []string{"--cluster-require-full-coverage", "no"}})
	keys := append(harness.Keys("p:%d", 1, 12), "p:{tag}:1", "p:{}", "p:}{")
	publishFilter(t, cluster.Client, keys...)
	o := withLocal
	o.Filter = "product"
	c := open(t, cluster.Client, o)

	got, err := c.GetMany(ctx, append(harness.Keys("p:absent%d", 1, 20), keys...), echo)
	must(t, err)
	equal(t, "found", len(got), len(keys))
	for _, key := range keys {
		equal(t, "stored", cluster.Client.Get(ctx, key).Val(), key)
		followsWrites(t, c, cluster.Client, key)
	}
	keys = append(keys, "p:absent1")
	must(t, c.Invalidate(ctx, keys...))
	for _, key := range keys {
		expect(t, c, key, row("new"), "new")
	}

	t.Run("a dead shard costs only its own keys", func(t *testing.T) {
		c := open(t, cluster.Client, options{RedisTimeout: 500 * time.Millisecond})
		alive := cluster.Nodes[1].Client.Keys(ctx, "p:*").Val()
		cluster.Nodes[0].Kill()
		got, err := c.GetMany(ctx, keys, echo)
		must(t, err)
		for _, key := range keys {
			if got[key] != "new" && got[key] != key {
				t.Errorf("%s is %q", key, got[key])
			}
		}
		expect(t, c, alive[0], noLoad, "new")
	})
}
