package bloomstore

import (
	"slices"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/internal/harness"
	"github.com/cachesync/cachesync/internal/testserver"
)

func rejectedBy(t testing.TB, r *Reader, client redis.UniversalClient, keys ...string) (rejected []string) {
	t.Helper()
	absent, err := r.Absent(t.Context(), client, keys)
	must(t, err)
	for i, key := range keys {
		if absent[i] {
			rejected = append(rejected, key)
		}
	}
	return rejected
}

func TestReaderFollowsRebuilds(t *testing.T) {
	client, r := testserver.NewRedis(t, testserver.RedisOptions{}).Client, NewReader(testKeys)
	keys := harness.Keys("product:%d", 1, 400)
	for build, segments := range []int{1, 12, 3} {
		members := 100 * (build + 1)
		uploadTrusted(t, client, segments, keys[:members])
		if lost := rejectedBy(t, r, client, keys[:members]...); len(lost) > 0 {
			t.Fatalf("build %d: the old layout rejects %v", build, lost)
		}
		if got := rejectedBy(t, r, client, keys...); !slices.Equal(got, keys[members:]) {
			t.Fatalf("build %d rejects %v", build, got)
		}
	}
}

func TestReaderFailsOpen(t *testing.T) {
	client, trust := testserver.NewRedis(t, testserver.RedisOptions{}).Client, testKeys.Trust(0)
	damage := segmentDamage(testKeys.Segment(0))
	damage["flushed"] = [][]any{{"flushall"}}
	damage["not trusted"] = [][]any{{"del", trust}}
	damage["trust in another build"] = [][]any{{"set", trust, 8}}
	damage["trust of another type"] = [][]any{{"del", trust}, {"lpush", trust, "x"}}
	for name, commands := range damage {
		uploadTrusted(t, client, 1, nil)
		r := NewReader(testKeys)
		if len(rejectedBy(t, r, client, "product:1")) != 1 {
			t.Fatal("an empty filter passes a key")
		}
		runAll(t, client, commands)
		for _, r := range []*Reader{r, r, NewReader(testKeys)} {
			if len(rejectedBy(t, r, client, "product:1")) > 0 {
				t.Errorf("%s: a key is rejected", name)
			}
		}
	}
}

func TestAdmittedKeyPassesThroughARebuild(t *testing.T) {
	ctx, client := t.Context(), testserver.NewRedis(t, testserver.RedisOptions{}).Client
	must(t, testKeys.Admit(ctx, client, "product:new").Err())
	if keys := client.Keys(ctx, "*").Val(); len(keys) != 1 || client.PTTL(ctx, keys[0]).Val() <= TrustLease {
		t.Errorf("want one key that expires after the trust lease, got %v", keys)
	}
	uploadTrusted(t, client, 1, nil)
	if got := rejectedBy(t, NewReader(testKeys), client, "product:new", "product:other"); !slices.Equal(got, []string{"product:other"}) {
		t.Errorf("rejected %v", got)
	}
}
