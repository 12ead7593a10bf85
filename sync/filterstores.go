package sync

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cachesync/cachesync/bloomstore"
	"github.com/cachesync/cachesync/internal/redisconn"
	"github.com/cachesync/cachesync/sync/cache"
	"github.com/cachesync/cachesync/sync/checkpoint"
	"github.com/cachesync/cachesync/sync/stride"
	"github.com/cachesync/cachesync/sync/writer"
)

// filter is one build, in either store.
type filter interface {
	ID() int64
	Add(key []byte)
	Writes() []bloomstore.Write
	Probes() []bloomstore.Write
	Members() uint64
	Fill() float64
	ErrorRate() float64
	Bytes() int
}

// feed is how a scan adds to a build.
type feed struct {
	add func(key []byte) error
	// finish adds what was held back.
	finish func() error
}

// filterStore is what differs between the stores.
type filterStore interface {
	// open returns the filter that Redis holds, if any, and whether it is the saved build, whole.
	open(ctx context.Context, saved checkpoint.Filter) (f filter, whole bool, err error)
	// begin returns an empty build, and how a scan adds to it.
	begin(ctx context.Context, capacity uint64) (filter, feed)
	// publish puts a complete build where readers look.
	publish(ctx context.Context, f filter) error
	// inMemory reports whether a build can be published again without a scan.
	inMemory() bool
	trustKeys() []string
	describe(state *checkpoint.Filter)
}

// segmentsPerShard makes it likely that each shard of a Cluster gets a part.
const segmentsPerShard = 4

type bitmapStore struct {
	s        *session
	c        *cacheState
	segments atomic.Int64 // how many may be in Redis
}

func (b *bitmapStore) open(ctx context.Context, saved checkpoint.Filter) (filter, bool, error) {
	keys := b.c.BitmapKeys(b.s.Name)
	layout, err := bloomstore.ReadLayout(ctx, b.s.redis.Client, keys)
	b.segments.Store(int64(max(saved.Segments, layout.Segments)))
	if err == nil && layout.Build == saved.Build {
		var f *bloomstore.Filter
		if f, err = bloomstore.Download(ctx, b.s.redis.Client, keys); err == nil {
			return f, true, nil
		}
	}
	if errors.Is(err, bloomstore.ErrMissing) {
		err = nil
	}
	return nil, false, err
}

func (b *bitmapStore) begin(_ context.Context, capacity uint64) (filter, feed) {
	minSegments := 1
	if b.s.redis.Mode == redisconn.Cluster {
		minSegments = segmentsPerShard * len(b.s.writer.Masters())
	}
	f := bloomstore.New(b.c.BitmapKeys(b.s.Name), bloomstore.NewLayout(capacity, b.c.Bloom.ErrorRate, minSegments))
	loader := f.NewLoader()
	return f, feed{
		add:    func(key []byte) error { loader.Add(key); return nil },
		finish: func() error { loader.Flush(); return nil },
	}
}

var uploading = stride.Work{Short: 1, Full: 1, Every: 4 * time.Millisecond}

// publish sends one segment at a time, so that the stream's writes go in between.
func (b *bitmapStore) publish(ctx context.Context, built filter) error {
	f := built.(*bloomstore.Filter)
	before := max(int(b.segments.Load()), f.Segments)
	b.segments.Store(int64(before))
	for index := range f.Segments {
		if _, err := b.s.stride.Next(ctx, uploading, 1); err != nil {
			return err
		}
		f.Publish(index)
		if err := b.s.queue.flush(ctx); err != nil {
			return err
		}
	}
	if err := b.s.deleteSegments(ctx, b.c.Name, f.Segments, before); err != nil {
		return err
	}
	b.segments.Store(int64(f.Segments))
	return nil
}

func (*bitmapStore) inMemory() bool { return true }

func (b *bitmapStore) trustKeys() []string {
	keys := make([]string, b.segments.Load())
	for index := range keys {
		keys[index] = b.c.BitmapKeys(b.s.Name).Trust(index)
	}
	return keys
}

func (b *bitmapStore) describe(state *checkpoint.Filter) { state.Segments = int(b.segments.Load()) }

func (s *session) deleteSegments(ctx context.Context, cacheName string, from, to int) error {
	keys := bloomstore.Keys{Name: s.Name, Cache: cacheName}
	var commands []writer.Command
	for index := from; index < to; index++ {
		commands = append(commands, writer.Cmd("unlink", keys.Trust(index)), writer.Cmd("unlink", keys.Segment(index)))
	}
	_, err := s.writer.Must(ctx, commands...)
	return err
}

// scannedPerFlush bounds the members that a scan holds before they go to Redis.
const scannedPerFlush = 10_000

var errFilterRefused = errors.New("a write to the filter was refused by Redis")

type bfStore struct {
	s *session
	c *cacheState
	f *bloomstore.BF
	// refusals is the keeper's count when the build began.
	refusals uint64
}

// open returns a feeder even of a filter that is not whole: readers with a bare BF.EXISTS rely on it until the swap.
func (b *bfStore) open(ctx context.Context, saved checkpoint.Filter) (filter, bool, error) {
	if err := b.s.deleteSegments(ctx, b.c.Name, 0, saved.Segments); err != nil { // from the other store
		return nil, false, err
	}
	b.f = bloomstore.NewBF(b.c.BFKeys(b.s.Name), b.c.Bloom.ErrorRate, bloomstore.BFState{Build: saved.Build, Capacity: saved.Capacity, Members: saved.Members})
	missing, err := b.s.sendFilterWrites(ctx, b.f.Probes())
	return b.f, saved.Build != 0 && missing == nil, err
}

func (b *bfStore) begin(ctx context.Context, capacity uint64) (filter, feed) {
	b.refusals = b.c.filter.refusals.Load()
	b.f.Stage(capacity)
	scanned := 0
	add := func(key []byte) error {
		b.f.AddScanned(key)
		if scanned++; scanned%scannedPerFlush != 1 {
			return nil
		}
		return b.flush(ctx)
	}
	return b.f, feed{add, func() error { return b.s.queue.flush(ctx) }}
}

func (b *bfStore) flush(ctx context.Context) error {
	if err := b.s.queue.flush(ctx); err != nil || b.c.filter.refusals.Load() == b.refusals {
		return err
	}
	return errFilterRefused
}

func (b *bfStore) publish(ctx context.Context, _ filter) error {
	if err := b.flush(ctx); err != nil {
		return err
	}
	b.f.Swap()
	return b.s.queue.flush(ctx)
}

func (*bfStore) inMemory() bool { return false }

func (b *bfStore) trustKeys() []string { return []string{b.c.BFKeys(b.s.Name).Trust()} }

func (b *bfStore) describe(state *checkpoint.Filter) {
	built := b.f.State()
	state.Capacity, state.Members = built.Capacity, built.Members
}

func newFilterStore(s *session, c *cacheState) filterStore {
	if c.Bloom.Store == cache.BF {
		return &bfStore{s: s, c: c}
	}
	return &bitmapStore{s: s, c: c}
}

// writesAtOnce keeps a round trip of whole segments well within its timeout.
const writesAtOnce = 16

// sendFilterWrites returns the last write that failed its check, apart from an error that ends the session.
func (s *session) sendFilterWrites(ctx context.Context, writes []bloomstore.Write) (failed, err error) {
	for writes := range slices.Chunk(writes, writesAtOnce) {
		commands := make([]writer.Command, len(writes))
		for i, write := range writes {
			commands[i] = writer.Command{Key: write.Key, Args: write.Args}
		}
		replies, err := s.writer.Do(ctx, commands...)
		if err != nil {
			return nil, err
		}
		for i, reply := range replies {
			problem := reply.Err()
			if check := writes[i].Check; check != nil {
				problem = check(reply)
			}
			if problem != nil {
				failed = problem
			}
		}
	}
	return failed, nil
}
