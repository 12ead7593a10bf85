package sync

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cachesync/cachesync/bloomstore"
	"github.com/cachesync/cachesync/sync/cache"
	"github.com/cachesync/cachesync/sync/checkpoint"
	"github.com/cachesync/cachesync/sync/writer"
)

// A filter's job is asked for one of these.
const (
	rescan   = cache.Anything  // build from the table
	reupload = cache.Unvouched // memory is right, and Redis may not be
)

// filterKeeper keeps one cache's filter. Readers may trust it only while its job owes nothing.
type filterKeeper struct {
	s    *session
	c    *cacheState
	keys bloomstore.Keys

	// current takes the stream's new keys, also while it is being built. It is nil if there is none.
	current   atomic.Pointer[bloomstore.Filter]
	deleted   atomic.Uint64 // rows that have left since the build
	segments  atomic.Int64  // how many may be in Redis
	refusedAt atomic.Pointer[time.Time]
	nextShed  atomic.Pointer[time.Time]
	builds    job
	started   sync.Once
	sequences sequences

	trusting sync.Mutex // keeps a renewal from landing after the revocation that should end it
	retired  bool
}

func newFilterKeeper(s *session, c *cacheState) *filterKeeper {
	return &filterKeeper{s: s, c: c, keys: bloomstore.Keys{Name: s.Name, Cache: c.Name}}
}

func (k *filterKeeper) rebuild(cause string)  { k.builds.request(rescan, cause) }
func (k *filterKeeper) reupload(cause string) { k.builds.request(reupload, cause) }

func (k *filterKeeper) add(key []byte) {
	if filter := k.current.Load(); filter != nil {
		filter.Add(key)
	}
}

// complete returns the filter if it holds every row and Redis has been sent all of it, or else nil.
func (k *filterKeeper) complete() *bloomstore.Filter {
	if filter := k.current.Load(); k.builds.owed() == 0 && filter == k.current.Load() {
		return filter
	}
	return nil
}

func (k *filterKeeper) state() checkpoint.Filter {
	state := checkpoint.Filter{Segments: int(k.segments.Load()), ErrorRate: k.c.Bloom.ErrorRate, Deleted: k.deleted.Load()}
	if filter := k.complete(); filter != nil {
		state.Build = filter.Build
	}
	return state
}

// restore reuses the filter in Redis if the checkpoint vouches for that very build.
func (k *filterKeeper) restore(ctx context.Context, saved checkpoint.Filter, intact bool) error {
	layout, err := bloomstore.ReadLayout(ctx, k.s.redis.Client, k.keys)
	k.segments.Store(int64(max(saved.Segments, layout.Segments)))
	if err == nil && intact && layout.Build == saved.Build && saved.ErrorRate == k.c.Bloom.ErrorRate {
		var filter *bloomstore.Filter
		if filter, err = bloomstore.Download(ctx, k.s.redis.Client, k.keys); err == nil {
			k.current.Store(filter)
			k.deleted.Store(saved.Deleted)
			return nil
		}
	}
	if err != nil && !errors.Is(err, bloomstore.ErrMissing) {
		return err
	}
	k.rebuild("no complete filter in Redis")
	return nil
}

func (s *session) eachFilter(fn func(*filterKeeper) error) error {
	for _, c := range s.caches {
		if c.filter != nil {
			if err := fn(c.filter); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *session) startFilters() {
	_ = s.eachFilter(func(k *filterKeeper) error {
		k.start()
		return nil
	})
	s.spawn(func(ctx context.Context) error { return every(ctx, heartbeat/2, s.tendFilters) })
}

// sendFilters sends the bits that were set since the last call.
func (s *session) sendFilters(ctx context.Context) error {
	return s.eachFilter(func(k *filterKeeper) error {
		filter := k.current.Load()
		if filter == nil {
			return nil
		}
		for writes := range slices.Chunk(filter.Writes(), segmentsAtOnce) {
			commands := make([]writer.Command, len(writes))
			for i, write := range writes {
				commands[i] = writer.Command(write)
			}
			replies, err := s.writer.Do(ctx, commands...)
			if err != nil {
				return err
			}
			for _, reply := range replies {
				if err := reply.Err(); err != nil {
					k.refusedAt.Store(new(time.Now()))
					k.reupload(fmt.Sprintf("Redis refused a write (%v)", err))
				}
			}
		}
		return nil
	})
}

// segmentsAtOnce keeps one round trip well within its timeout.
const segmentsAtOnce = 16

// trustFilters lets readers rely on the complete filters until a time, and checks that Redis still has them.
func (s *session) trustFilters(ctx context.Context, until time.Time) error {
	return s.eachFilter(func(k *filterKeeper) error {
		k.trusting.Lock()
		defer k.trusting.Unlock()
		filter, left := k.complete(), time.Until(until).Milliseconds()
		if filter == nil || left <= 0 || k.retired {
			return nil
		}
		var commands []writer.Command
		for index := range filter.Segments {
			commands = append(commands,
				writer.Cmd("getrange", k.keys.Segment(index), 0, bloomstore.HeaderSize-1),
				writer.Cmd("set", k.keys.Trust(index), filter.TrustValue(), "px", left))
		}
		replies, err := s.writer.Do(ctx, commands...) // a refused trust key only leaves the filter open
		if err != nil {
			return err
		}
		for pair := range slices.Chunk(replies, 2) {
			if header, _ := pair[0].Text(); header != string(filter.Header()) {
				k.reupload("a segment is gone from Redis")
			}
		}
		return nil
	})
}

// revoke makes readers pass every key.
func (k *filterKeeper) revoke(ctx context.Context) error {
	k.trusting.Lock()
	defer k.trusting.Unlock()
	var commands []writer.Command
	for index := range int(k.segments.Load()) {
		commands = append(commands, writer.Cmd("unlink", k.keys.Trust(index)))
	}
	_, err := k.s.writer.Must(ctx, commands...)
	return err
}

// retireFilters ends the trust at shutdown, without waiting for it to run out.
func (s *session) retireFilters(ctx context.Context) error {
	return s.eachFilter(func(k *filterKeeper) error {
		k.trusting.Lock()
		k.retired = true
		k.trusting.Unlock()
		return k.revoke(ctx)
	})
}

func (s *session) deleteSegments(ctx context.Context, cacheName string, from, to int) error {
	keys := bloomstore.Keys{Name: s.Name, Cache: cacheName}
	var commands []writer.Command
	for index := from; index < to; index++ {
		commands = append(commands, writer.Cmd("unlink", keys.Trust(index)), writer.Cmd("unlink", keys.Segment(index)))
	}
	_, err := s.writer.Must(ctx, commands...)
	return err
}
