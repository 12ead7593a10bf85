package bloomstore

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
)

// admitFor outlasts TrustLease. By its end the daemon has added the key, or the filter is not trusted.
const admitFor = 10 * time.Second

// Admitted is the key whose presence makes a member pass, whatever the filter's bits say.
func (k Keys) Admitted(member string) string {
	return "cachesync:" + k.Name + ":new:" + k.Cache + ":" + member
}

// Admit makes the key of a row that was just committed pass at once, for every reader.
// It leaves the bits alone: the daemon may overwrite them from memory before it hears of the row.
func (k Keys) Admit(ctx context.Context, client redis.Cmdable, member string) *redis.StatusCmd {
	return client.Set(ctx, k.Admitted(member), 1, admitFor)
}

// Reader tests keys as an application does, and fails open: whatever is wrong
// with the filter, a key passes. It is safe for concurrent use.
type Reader struct {
	keys   Keys
	layout atomic.Pointer[Layout] // as last seen; each test proves it current
}

// NewReader returns a reader that learns the filter's layout on first use.
func NewReader(keys Keys) *Reader { return &Reader{keys: keys} }

// Answer is the result of a test, once its pipeline has run.
type Answer struct {
	reader   *Reader
	layout   *Layout
	header   *redis.StringCmd
	admitted *redis.IntCmd
	trust    *redis.StringCmd
	bits     *redis.IntSliceCmd
}

// Queue adds a test of key to a pipeline, so that it costs no round trip of its own.
// While the layout is unknown it asks for that instead, and the key passes.
func (r *Reader) Queue(ctx context.Context, pipe redis.Pipeliner, key string) Answer {
	layout := r.layout.Load()
	if layout == nil {
		return Answer{reader: r, header: pipe.GetRange(ctx, r.keys.Segment(0), 0, HeaderSize-1)}
	}
	index, offsets := layout.Locate(make([]uint64, 0, usualHashes), []byte(key))
	args := append(make([]any, 0, 5+3*len(offsets)), "bitfield_ro", r.keys.Segment(index), "get", "i64", buildOffset*8)
	for _, offset := range offsets {
		args = append(args, "get", "u1", offset)
	}
	answer := Answer{reader: r, layout: layout, bits: redis.NewIntSliceCmd(ctx, args...)}
	answer.admitted = pipe.Exists(ctx, r.keys.Admitted(key))
	answer.trust = pipe.Get(ctx, r.keys.Trust(index))
	_ = pipe.Process(ctx, answer.bits) // only queues
	return answer
}

// Absent reports that the key's row does not exist. False means maybe.
func (a Answer) Absent() bool {
	if a.layout == nil {
		if layout, ok := ParseHeader([]byte(a.header.Val())); ok {
			a.reader.layout.Store(&layout)
		}
		return false
	}
	bits := a.bits.Val()
	if a.bits.Err() != nil || len(bits) == 0 || bits[0] != a.layout.Build {
		a.reader.layout.CompareAndSwap(a.layout, nil)
		return false
	}
	if a.admitted.Err() != nil || a.admitted.Val() != 0 {
		return false
	}
	return a.trust.Val() == a.layout.TrustValue() && slices.Contains(bits[1:], 0)
}

// Absent tests keys, after reading the layout if need be. An error is Redis's, never the filter's.
func (r *Reader) Absent(ctx context.Context, client redis.Cmdable, keys []string) ([]bool, error) {
	absent := make([]bool, len(keys))
	if r.layout.Load() == nil {
		layout, err := ReadLayout(ctx, client, r.keys)
		if errors.Is(err, ErrMissing) {
			return absent, nil
		}
		if err != nil {
			return nil, err
		}
		r.layout.Store(&layout)
	}
	pipe := client.Pipeline()
	answers := make([]Answer, len(keys))
	for i, key := range keys {
		answers[i] = r.Queue(ctx, pipe, key)
	}
	if _, err := pipe.Exec(ctx); !answered(err) {
		return nil, err
	}
	for i, answer := range answers {
		absent[i] = answer.Absent()
	}
	return absent, nil
}
