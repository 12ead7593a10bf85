package status

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/internal/redisconn"
	"github.com/cachesync/cachesync/internal/testserver"
)

func samplerOf(t *testing.T, mode redisconn.Mode, url string) (read func() *Redis) {
	s := newSampler(redisconn.Options{Mode: mode, URL: url}, 0)
	t.Cleanup(s.disconnect)
	return func() *Redis { return s.read(t.Context(), nil).redis }
}

func do(t *testing.T, client redis.UniversalClient, args ...any) {
	t.Helper()
	if err := client.Do(t.Context(), args...).Err(); err != nil {
		t.Fatalf("%v: %v", args, err)
	}
}

func TestSamplerAddsUpAClustersLookups(t *testing.T) {
	cluster := testserver.NewCluster(t, testserver.ClusterOptions{})
	read := samplerOf(t, redisconn.Cluster, cluster.URL())
	read()
	for i := range 800 {
		if i%4 != 0 {
			do(t, cluster.Client, "set", fmt.Sprint("key", i), "value")
		}
		cluster.Client.Get(t.Context(), fmt.Sprint("key", i))
	}
	got := read()
	if len(got.Masters) != 3 || *got.Lookups != (Lookups{Hits: 600, Misses: 200}) || *got.HitRate != 0.75 {
		t.Errorf("%d masters and lookups %+v, want 3 and 600 hits of 800", len(got.Masters), got.Lookups)
	}
}

func TestSamplerCountsSlowCommandsOnceAndOutlivesARestart(t *testing.T) {
	server := testserver.NewRedis(t, testserver.RedisOptions{Args: []string{"--slowlog-log-slower-than", "10000"}})
	read := samplerOf(t, redisconn.Single, server.URL())
	runSlow := func(times int) {
		for range times {
			do(t, server.Client, "eval", "for i = 1, 2e7 do end return 1", 0)
		}
	}
	// On a busy machine any command may be slow, so the server's own count is the measure.
	var counted uint64
	var logged int64
	expectNewEntries := func() {
		t.Helper()
		least := server.Client.SlowLogLen(t.Context()).Val() - logged
		added := *read().Masters[0].SlowCommands - counted
		most := server.Client.SlowLogLen(t.Context()).Val() - logged
		if int64(added) < least || int64(added) > most {
			t.Fatalf("counted %d more slow commands, want %d to %d", added, least, most)
		}
		counted, logged = counted+added, logged+int64(added)
	}
	read()
	logged = server.Client.SlowLogLen(t.Context()).Val()
	runSlow(3)
	expectNewEntries()
	expectNewEntries()

	server.Client.Get(t.Context(), "missing")
	before := *read().Lookups
	server.Kill()
	if got := read(); got.Masters[0].Up || got.Problem == "" || got.Masters[0].Memory != nil {
		t.Errorf("a dead master reads as %+v", got)
	}
	if err := server.Restart(t.Context()); err != nil {
		t.Fatal(err)
	}
	runSlow(1)
	got := read()
	if !got.Masters[0].Up || *got.Lookups != before || *got.Masters[0].SlowCommands <= counted {
		t.Errorf("after a restart: %+v with lookups %+v, want %+v and one more slow command", got.Masters[0], got.Lookups, before)
	}
}

func TestSamplerLeavesOutWhatIsRefused(t *testing.T) {
	server := testserver.NewRedis(t, testserver.RedisOptions{Args: []string{"--maxmemory", "64mb", "--maxclients", "50"}})
	do(t, server.Client, "acl", "setuser", "small", "on", ">secret", "~*", "+@all", "-slowlog", "-client")
	read := samplerOf(t, redisconn.Single, "redis://small:secret@"+server.Addr)
	if m := read().Masters[0]; m.SlowCommands != nil || m.Memory.Limit != 64<<20 || m.Memory.Used == 0 || m.Connections.Limit != 50 {
		t.Errorf("without SLOWLOG: %+v", m)
	}
	do(t, server.Client, "acl", "setuser", "small", "+slowlog", "-info")
	got := read()
	if m := got.Masters[0]; !m.Up || m.SlowCommands == nil || m.Memory != nil || got.Lookups != nil || got.Problem != "" {
		t.Errorf("without INFO: %+v", got)
	}
}

func TestNetCounterTakesOutOurLookupsWheneverTheyShow(t *testing.T) {
	var n netCounter
	for i, step := range []struct{ added, own, want uint64 }{
		{added: 130, own: 30, want: 100},
		{added: 0, own: 50, want: 100},  // 20 of ours that the server has yet to report
		{added: 25, own: 50, want: 105}, // there they are
		{added: 0, own: 90, want: 105},  // 40 that a restart wiped out
		{added: 0, own: 90, want: 105},
		{added: 10, own: 90, want: 115},
	} {
		if got := n.add(step.added, step.own); got != step.want {
			t.Errorf("step %d: %d, want %d", i, got, step.want)
		}
	}
}

func TestKeyPoolDescribesEachRecentKeyOnce(t *testing.T) {
	pool, now := keyPool{}, time.Now()
	pool.add(sampledKey{hash: 1, null: true, ttl: 99 * time.Hour}, now.Add(-2*window))
	for _, key := range []sampledKey{
		{hash: 2, ttl: noExpiry}, {hash: 3, null: true, ttl: time.Minute}, {hash: 3, null: true}, {hash: 4, ttl: 12 * time.Hour}, {hash: 5, ttl: 24 * time.Hour},
	} {
		pool.add(key, now)
	}
	want := make([]int, ttlBuckets)
	want[0], want[ttlBuckets/2], want[ttlBuckets-1] = 1, 1, 1
	if got := pool.summary(now); got.Keys != 4 || got.NullMarkers != 1 || got.NoExpiry != 1 || got.MaxTTLSeconds != 86400 || !slices.Equal(got.TTLs, want) {
		t.Errorf("got %+v", got)
	}
	if got := pool.summary(now.Add(2 * window)); got != nil {
		t.Errorf("old keys are still described: %+v", got)
	}
}
