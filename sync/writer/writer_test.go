package writer

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/internal/redisconn"
	"github.com/cachesync/cachesync/internal/testserver"
	"github.com/cachesync/cachesync/schema"
	"github.com/cachesync/cachesync/sync/lease"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// lead returns a writer whose lease is kept until the test ends.
func lead(t *testing.T, url, id string) (*Writer, *lease.Lease) {
	t.Helper()
	server, err := redisconn.Connect(t.Context(), redisconn.Options{URL: url, Mode: redisconn.Single})
	must(t, err)
	t.Cleanup(server.Close)
	held := lease.New(server.Client, "test", lease.Holder{ID: id})
	w, err := Open(t.Context(), server, "test", held)
	must(t, err)
	t.Cleanup(w.Close)
	return w, held
}

func apply(t *testing.T, w *Writer, fill func(*Batch)) []Refusal {
	t.Helper()
	batch := NewBatch()
	fill(batch)
	refusals, err := w.Apply(t.Context(), batch)
	must(t, err)
	return refusals
}

// A batch merges the writes to one key, which must leave what sending them one by one does.
func TestMergedWritesEqualSeparateOnes(t *testing.T) {
	server := testserver.NewRedis(t, testserver.RedisOptions{})
	w, held := lead(t, server.URL(), "first-leader")
	random := rand.New(rand.NewPCG(1, 2))
	hours := func() time.Duration { return time.Duration(random.IntN(4)) * time.Hour }

	for round := range 400 {
		must(t, held.Confirm(t.Context()))
		merged, separate := fmt.Sprint("merged:", round), fmt.Sprint("separate:", round)
		if ttl := hours(); random.IntN(3) > 0 {
			must(t, server.Client.Set(t.Context(), merged, "before", ttl).Err())
			must(t, server.Client.Set(t.Context(), separate, "before", ttl).Err())
		}
		var steps []string
		apply(t, w, func(together *Batch) {
			for i := range 1 + random.IntN(4) {
				action, value, ttl := Action(random.IntN(4)), fmt.Append(nil, "value", i, "..."[:random.IntN(4)]), hours()
				steps = append(steps, fmt.Sprint(action, "/", ttl))
				together.Add(action, []byte(merged), value, schema.JSON, ttl)
				apply(t, w, func(alone *Batch) { alone.Add(action, []byte(separate), value, schema.JSON, ttl) })
			}
		})
		describe := func(key string) string {
			return fmt.Sprint(server.Client.Get(t.Context(), key).Val(), " ", server.Client.TTL(t.Context(), key).Val().Round(time.Hour))
		}
		if got, want := describe(merged), describe(separate); got != want {
			t.Fatalf("steps %v left %q when merged, and %q one by one", steps, got, want)
		}
	}
}

func TestEveryKeyOfALargeBatchGetsItsValueAndATTLNearItsOwn(t *testing.T) {
	server := testserver.NewRedis(t, testserver.RedisOptions{})
	w, _ := lead(t, server.URL(), "first-leader")
	ttlOf := func(i int) time.Duration { return time.Hour + time.Duration(i*7919%600)*time.Second }
	apply(t, w, func(b *Batch) {
		for i := range fullOps {
			b.Add(Store, fmt.Append(nil, "key:", i), fmt.Append(nil, "value", i), schema.JSON, ttlOf(i))
		}
	})
	for i := 0; i < fullOps; i += 7 {
		key := fmt.Sprint("key:", i)
		value, ttl := server.Client.Get(t.Context(), key).Val(), server.Client.PTTL(t.Context(), key).Val()
		if value != fmt.Sprint("value", i) || ttl > ttlOf(i) || ttl < ttlOf(i)-time.Minute {
			t.Fatalf("%s holds %q for %s, want a TTL of %s", key, value, ttl, ttlOf(i))
		}
	}
}

func TestRefusedWriteBecomesADelete(t *testing.T) {
	server := testserver.NewRedis(t, testserver.RedisOptions{})
	w, _ := lead(t, server.URL(), "first-leader")
	must(t, server.Client.MSet(t.Context(), "stored", "old", "refreshed", "old", "deleted", "old").Err())
	must(t, server.Client.ConfigSet(t.Context(), "maxmemory", "1").Err())

	refusals := apply(t, w, func(b *Batch) {
		b.Add(Store, []byte("stored"), []byte("new"), schema.JSON, time.Hour)
		b.Add(Refresh, []byte("refreshed"), []byte("new"), schema.JSON, 0)
		b.Add(Delete, []byte("deleted"), nil, "", 0)
	})
	if len(refusals) != 2 || !redis.IsOOMError(refusals[0].Err) {
		t.Errorf("refusals are %v, want two for lack of memory", refusals)
	}
	if left := server.Client.Exists(t.Context(), "stored", "refreshed", "deleted").Val(); left != 0 {
		t.Errorf("%d old values are left", left)
	}
}

// The first leader's clock says that its lease still holds, as it does when it froze just before a write.
func TestNewWriterCutsOffTheOldOne(t *testing.T) {
	server := testserver.NewRedis(t, testserver.RedisOptions{})
	old, oldLease := lead(t, server.URL(), "first-leader")
	must(t, server.Client.Del(t.Context(), lease.Key("test")).Err())
	current, _ := lead(t, server.URL(), "second-leader")
	apply(t, current, func(b *Batch) { b.Add(Store, []byte("key"), []byte("new"), schema.JSON, 0) })

	must(t, oldLease.Check())
	late := NewBatch()
	late.Add(Store, []byte("key"), []byte("old"), schema.JSON, 0)
	for range 2 { // nor may it reconnect
		if _, err := old.Apply(t.Context(), late); err == nil || errors.Is(err, lease.ErrLost) {
			t.Errorf("the old writer's error is %v, want a lost connection", err)
		}
	}
	if value := server.Client.Get(t.Context(), "key").Val(); value != "new" {
		t.Errorf("the key holds %q", value)
	}
}

// A renewal takes one way while most keys are missing, and another while most are cached.
func TestRenewalNeverShortensATTL(t *testing.T) {
	server := testserver.NewRedis(t, testserver.RedisOptions{})
	w, _ := lead(t, server.URL(), "first-leader")
	const none = time.Duration(-1)
	wants := map[string]time.Duration{"missing": 2 * time.Hour, "shorter": 2 * time.Hour, "longer": 3 * time.Hour, "lasting": none, "list": none}
	for _, expectCached := range []bool{false, true} {
		must(t, server.Client.Del(t.Context(), "missing", "list").Err())
		must(t, server.Client.LPush(t.Context(), "list", "old").Err())
		for key, ttl := range map[string]time.Duration{"shorter": time.Hour, "longer": 3 * time.Hour, "lasting": 0} {
			must(t, server.Client.Set(t.Context(), key, "old", ttl).Err())
		}
		if w.renewsCached != expectCached {
			t.Fatalf("the writer's expectation of cached keys is %t", w.renewsCached)
		}
		apply(t, w, func(b *Batch) {
			for key := range wants {
				b.Add(Renew, []byte(key), []byte("new "+key), schema.JSON, 2*time.Hour)
			}
		})
		for key, want := range wants {
			value, ttl := server.Client.Get(t.Context(), key).Val(), server.Client.TTL(t.Context(), key).Val()
			if value != "new "+key || (ttl == none) != (want == none) || (want-ttl).Abs() > time.Minute {
				t.Errorf("expecting cached keys %t: %s holds %q for %s, want %s", expectCached, key, value, ttl, want)
			}
		}
	}
}
