package cacheaside

import (
	"context"
	"sync/atomic"

	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/bloomstore"
)

// calmHits is how many hits must follow an absent key before GETs go without the filter again.
const calmHits = 64

// filter decides when the Bloom filter is asked, which never takes a round trip of its own.
// While absent keys are about, it rides with the GET, so that they cost that one trip and write
// nothing. Otherwise hits are spared its cost, and it rides with the lock on a miss.
//
// A nil filter passes every key.
type filter struct {
	keys   bloomstore.Keys
	reader *bloomstore.Reader
	hits   atomic.Int32 // since the last absent key, up to about calmHits
}

func newFilter[T any](o *Options[T]) *filter {
	keys := bloomstore.Keys{Name: o.Name, Cache: o.Filter}
	return &filter{keys: keys, reader: bloomstore.NewReader(keys)}
}

func (f *filter) ridesWithGet() bool { return f != nil && f.hits.Load() < calmHits }

func (f *filter) sawHit() {
	if f.ridesWithGet() {
		f.hits.Add(1)
	}
}

func (f *filter) sawAbsent() {
	if f != nil {
		f.hits.Store(0)
	}
}

// queue adds a test of key to a pipeline. Call absent once that has run.
func (f *filter) queue(ctx context.Context, pipe redis.Pipeliner, key string) (absent func() bool) {
	if f == nil {
		return func() bool { return false }
	}
	return f.reader.Queue(ctx, pipe, key).Absent
}

func (f *filter) admit(ctx context.Context, pipe redis.Pipeliner, key string) {
	if f != nil {
		f.keys.Admit(ctx, pipe, key)
	}
}
