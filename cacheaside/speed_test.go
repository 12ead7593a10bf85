package cacheaside

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/internal/harness"
)

// BenchmarkHit reads 320-byte values in turn with a bare go-redis GET, which decodes nothing, so
// that both meet the same noise. Each figure is a median over rounds of 100 keys.
func BenchmarkHit(b *testing.B) {
	keys, server := harness.Keys("p:%d", 1, 100), newRedis(b)
	client := redis.NewClient(&redis.Options{Addr: server.Options().Addr}) // with go-redis's defaults
	b.Cleanup(func() { _ = client.Close() })
	publishFilter(b, client, keys...)
	for _, key := range keys {
		must(b, client.Set(b.Context(), key, `{"id":1,"name":"`+strings.Repeat("x", 287)+`","price":"9.90"}`, 24*time.Hour).Err())
	}
	bare := func(ctx context.Context, key string) error { return client.Get(ctx, key).Err() }
	amidAbsentKeys := open(b, client, options{Filter: "product"})

	for _, variant := range []struct {
		name string
		get  getter
	}{
		{"redis", getterOf(open(b, client, options{Filter: "product"}))},
		{"redis+json", getterOf(openTyped(b, client, Options[product]{Filter: "product"}))},
		{"redis+grace", getterOf(open(b, client, options{Filter: "product", Grace: time.Minute}))},
		{"redis+absent-keys", func(ctx context.Context, key string) error {
			amidAbsentKeys.filter.sawAbsent()
			return getterOf(amidAbsentKeys)(ctx, key)
		}},
		{"local", getterOf(openTyped(b, client, Options[product]{Filter: "product", LocalPrefix: "p:"}))},
	} {
		b.Run(variant.name, func(b *testing.B) {
			var ours, theirs []float64
			for b.Loop() {
				theirs, ours = append(theirs, timeEach(b, bare, keys)), append(ours, timeEach(b, variant.get, keys))
			}
			b.ReportMetric(median(ours), "ns/op")
			b.ReportMetric(median(theirs), "ns/bare-GET")
			b.ReportMetric(median(ours)/median(theirs), "x-its-time")
			b.ReportMetric(median(theirs)/median(ours), "x-its-speed")
		})
	}
}

type getter func(ctx context.Context, key string) error

func getterOf[T any](c *Cache[T]) getter {
	return func(ctx context.Context, key string) error {
		_, err := c.Get(ctx, key, func(context.Context) (none T, _ error) { return none, errUnexpected })
		return err
	}
}

// timeEach returns the nanoseconds that get takes for one key.
func timeEach(b *testing.B, get getter, keys []string) float64 {
	began := time.Now()
	for _, key := range keys {
		if err := get(context.Background(), key); err != nil {
			b.Fatal(err)
		}
	}
	return float64(time.Since(began)) / float64(len(keys))
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }
