package status

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/internal/redisconn"
	"github.com/cachesync/cachesync/sync/cache"
)

const (
	scanCount    = 500 // keys looked at in a round, on each master
	keysPerRound = 50  // of those, how many of a cache's are read, on all masters together
	ttlBuckets   = 24

	// What PTTL answers in place of a time.
	noExpiry  = -1
	noSuchKey = -2
)

// sampledKey is what is kept of a key: neither its name nor its value.
type sampledKey struct {
	cache int
	hash  uint64
	null  bool
	ttl   time.Duration // or noExpiry
	seen  time.Time
}

// sampleKeys takes one more step of an endless SCAN, whose order is as good as random.
func (m *master) sampleKeys(ctx context.Context, caches []*cache.Bound, perCache int) ([]sampledKey, error) {
	if len(caches) == 0 {
		return nil, nil
	}
	names, next, err := m.client.Scan(ctx, m.cursor, "", scanCount).Result()
	if m.cursor = next; err != nil {
		return nil, err
	}
	// A small keyspace comes whole and in the same order every time.
	rand.Shuffle(len(names), func(i, j int) { names[i], names[j] = names[j], names[i] })

	type question struct {
		cache int
		name  string
		ttl   *redis.DurationCmd
		start *redis.StringCmd
	}
	var asked []question
	pipe, taken := m.client.Pipeline(), make([]int, len(caches))
	for _, name := range names {
		for i, c := range caches {
			if taken[i] < perCache && c.Fits(name) {
				taken[i]++
				// One byte more than the marker tells it from a value, however large.
				asked = append(asked, question{i, name, pipe.PTTL(ctx, name), pipe.GetRange(ctx, name, 0, int64(len(c.NullMarker)))})
			}
		}
	}
	if _, err := pipe.Exec(ctx); err != nil && !redisconn.Refused(err) {
		return nil, err
	}
	var keys []sampledKey
	for _, q := range asked {
		start, err := q.start.Result()
		if q.ttl.Err() != nil || q.ttl.Val() == noSuchKey || err != nil && !redis.HasErrorPrefix(err, "WRONGTYPE") {
			continue
		}
		null := err == nil && start == caches[q.cache].NullMarker
		keys = append(keys, sampledKey{cache: q.cache, hash: xxhash.Sum64String(q.name), null: null, ttl: q.ttl.Val()})
	}
	return keys, nil
}

// keyPool is a cache's keys that were sampled in the last window, each once.
type keyPool map[uint64]sampledKey

func (p keyPool) add(key sampledKey, now time.Time) {
	key.seen = now
	p[key.hash] = key
}

// summary forgets the old keys, and describes the rest. It is nil if none is left.
func (p keyPool) summary(now time.Time) *Sample {
	maps.DeleteFunc(p, func(_ uint64, key sampledKey) bool { return now.Sub(key.seen) > window })
	if len(p) == 0 {
		return nil
	}
	sample := &Sample{Keys: len(p)}
	var ttls []time.Duration
	for _, key := range p {
		if key.null {
			sample.NullMarkers++
		}
		if key.ttl == noExpiry {
			sample.NoExpiry++
		} else {
			ttls = append(ttls, key.ttl)
		}
	}
	if len(ttls) > 0 {
		longest := max(slices.Max(ttls), time.Second).Seconds()
		sample.TTLs, sample.MaxTTLSeconds = make([]int, ttlBuckets), longest
		for _, ttl := range ttls {
			sample.TTLs[min(max(int(ttl.Seconds()/longest*ttlBuckets), 0), ttlBuckets-1)]++
		}
	}
	return sample
}
