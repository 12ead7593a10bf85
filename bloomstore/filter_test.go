package bloomstore

import (
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/internal/harness"
	"github.com/cachesync/cachesync/internal/testserver"
)

var testKeys = Keys{Name: "shop", Cache: "product"}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func addAll(f *Filter, members []string) {
	loader := f.NewLoader()
	for i, member := range members {
		if i%3 == 0 { // both ways in
			f.Add([]byte(member))
		} else {
			loader.Add([]byte(member))
		}
	}
	loader.Flush()
}

// sendWrites returns the names of the commands that it sent.
func sendWrites(t testing.TB, client redis.UniversalClient, f *Filter) (names []any) {
	t.Helper()
	for _, write := range f.Writes() {
		must(t, client.Do(t.Context(), write.Args...).Err())
		names = append(names, write.Args[0])
	}
	return slices.Compact(names)
}

// uploadTrusted puts a new build in Redis, as the daemon does.
func uploadTrusted(t testing.TB, client redis.UniversalClient, segments int, members []string) *Filter {
	t.Helper()
	for _, trust := range client.Keys(t.Context(), "*:trust").Val() {
		must(t, client.Del(t.Context(), trust).Err())
	}
	f := New(testKeys, NewLayout(100_000, 0.001, segments))
	addAll(f, members)
	for index := range segments {
		f.Publish(index)
		must(t, client.Set(t.Context(), testKeys.Trust(index), f.TrustValue(), 0).Err())
	}
	sendWrites(t, client, f)
	return f
}

func TestFullFilterHoldsItsErrorRate(t *testing.T) {
	const capacity, probes, errorRate = 20_000, 100_000, 0.01
	members := harness.Keys("product:%d", 1, capacity)
	for _, segments := range []int{1, 12} {
		f := New(testKeys, NewLayout(capacity, errorRate, segments))
		addAll(f, members)
		passes := func(key string) bool { return f.Has([]byte(key)) }
		if lost := slices.DeleteFunc(slices.Clone(members), passes); len(lost) > 0 {
			t.Errorf("%d segments: %s is rejected", segments, lost[0])
		}
		rate := 1 - float64(len(slices.DeleteFunc(harness.Keys("product:-%d", 1, probes), passes)))/probes
		if rate > 1.15*errorRate || math.Abs(f.ErrorRate()/rate-1) > 0.15 {
			t.Errorf("%d segments: %g of absent keys pass, and the estimate is %g", segments, rate, f.ErrorRate())
		}
		if math.Abs(float64(f.Members())/capacity-1) > 0.02 {
			t.Errorf("%d segments: an estimate of %d members", segments, f.Members())
		}
		if writes := f.Writes(); len(writes) > 0 {
			t.Errorf("%d writes before anything was published", len(writes))
		}
	}
}

func TestWritesKeepRedisEqualToMemory(t *testing.T) {
	client := testserver.NewRedis(t, testserver.RedisOptions{}).Client
	f := uploadTrusted(t, client, 3, harness.Keys("first:%d", 1, 100))
	for _, step := range []struct {
		members []string
		want    []any
	}{
		{harness.Keys("first:%d", 1, 100), nil},
		{harness.Keys("few:%d", 1, 5), []any{"bitfield"}},
		{harness.Keys("many:%d", 1, 1000), []any{"set"}},
		{harness.Keys("last:%d", 1, 1), []any{"bitfield"}},
	} {
		addAll(f, step.members)
		if got := sendWrites(t, client, f); !slices.Equal(got, step.want) {
			t.Errorf("%s: sent %v, want %v", step.members[0], got, step.want)
		}
		copied, err := Download(t.Context(), client, testKeys)
		must(t, err)
		for i, s := range copied.segments {
			if !slices.Equal(s.data, f.segments[i].data) || copied.Fill() != f.Fill() {
				t.Fatalf("%s: segment %d differs", step.members[0], i)
			}
		}
	}
}

func TestDownloadRefusesAPartialFilter(t *testing.T) {
	client := testserver.NewRedis(t, testserver.RedisOptions{}).Client
	for _, index := range []int{0, 2} {
		for name, commands := range segmentDamage(testKeys.Segment(index)) {
			uploadTrusted(t, client, 3, nil)
			runAll(t, client, commands)
			if _, err := Download(t.Context(), client, testKeys); !errors.Is(err, ErrMissing) {
				t.Errorf("segment %d %s: got %v", index, name, err)
			}
		}
	}
}

// segmentDamage lists what can befall a segment.
func segmentDamage(key string) map[string][][]any {
	return map[string][][]any{
		"evicted":               {{"del", key}},
		"recreated by an add":   {{"del", key}, {"setbit", key, 5000, 1}},
		"of another type":       {{"del", key}, {"lpush", key, "x"}},
		"from an earlier build": {{"bitfield", key, "set", "i64", buildOffset * 8, 7}},
	}
}

func runAll(t testing.TB, client redis.UniversalClient, commands [][]any) {
	t.Helper()
	for _, command := range commands {
		must(t, client.Do(t.Context(), command...).Err())
	}
}
