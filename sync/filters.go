package sync

import (
	"context"
	"fmt"
	"iter"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cachesync/cachesync/sync/cache"
	"github.com/cachesync/cachesync/sync/checkpoint"
	"github.com/cachesync/cachesync/sync/writer"
)

// A filter's job is asked for one of these.
const (
	rescan   = cache.Anything  // build from the table
	reupload = cache.Unvouched // no row was missed, but Redis's copy may be damaged
)

// filterKeeper keeps one cache's filter. Readers may trust it only while its job owes nothing.
type filterKeeper struct {
	s        *session
	c        *cacheState
	store    filterStore
	settings string

	current   atomic.Pointer[filter] // takes the stream's new keys, also while it is being built
	deleted   atomic.Uint64          // rows that have left since the build
	refusals  atomic.Uint64          // writes that Redis refused
	nextShed  atomic.Pointer[time.Time]
	builds    job
	started   sync.Once
	sequences sequences

	trusting sync.Mutex // keeps a renewal from landing after the revocation that should end it
	retired  bool
}

func newFilterKeeper(s *session, c *cacheState) *filterKeeper {
	return &filterKeeper{s: s, c: c, store: newFilterStore(s, c), settings: cache.Digest(c.Bloom)}
}

func (k *filterKeeper) rebuild(cause string)  { k.builds.request(rescan, cause) }
func (k *filterKeeper) reupload(cause string) { k.builds.request(reupload, cause) }

// filter returns the current build, complete or not, or nil.
func (k *filterKeeper) filter() filter {
	if current := k.current.Load(); current != nil {
		return *current
	}
	return nil
}

func (k *filterKeeper) add(key []byte) {
	if f := k.filter(); f != nil {
		f.Add(key)
	}
}

// complete returns the filter if it holds every row and Redis has been sent all of it, or else nil.
func (k *filterKeeper) complete() filter {
	if current := k.current.Load(); current != nil && k.builds.owed() == 0 && current == k.current.Load() {
		return *current
	}
	return nil
}

func (k *filterKeeper) state() checkpoint.Filter {
	state := checkpoint.Filter{Settings: k.settings, Deleted: k.deleted.Load()}
	if f := k.complete(); f != nil {
		state.Build = f.ID()
	}
	k.store.describe(&state)
	return state
}

// restore reuses the filter in Redis if the checkpoint vouches for that very build.
func (k *filterKeeper) restore(ctx context.Context, saved checkpoint.Filter, intact bool) error {
	if !intact || saved.Settings != k.settings {
		saved.Build = 0
	}
	f, whole, err := k.store.open(ctx, saved)
	if f != nil {
		k.current.Store(&f)
		k.deleted.Store(saved.Deleted)
	}
	if !whole {
		k.rebuild("no complete filter in Redis")
	}
	return err
}

func (s *session) filters() iter.Seq[*filterKeeper] {
	return func(yield func(*filterKeeper) bool) {
		for _, c := range s.caches {
			if c.filter != nil && !yield(c.filter) {
				return
			}
		}
	}
}

func (s *session) startFilters() {
	for k := range s.filters() {
		k.start()
	}
	s.spawn(func(ctx context.Context) error { return every(ctx, heartbeat/2, s.tendFilters) })
}

// sendFilters sends what was added since the last call.
func (s *session) sendFilters(ctx context.Context) error {
	for k := range s.filters() {
		f := k.filter()
		if f == nil {
			continue
		}
		failed, err := s.sendFilterWrites(ctx, f.Writes())
		if err != nil {
			return err
		}
		if failed != nil {
			k.refusals.Add(1)
			k.reupload(fmt.Sprintf("Redis refused a write (%v)", failed))
		}
	}
	return nil
}

// trustFilters lets readers rely on the complete filters until a time.
func (s *session) trustFilters(ctx context.Context, until time.Time) error {
	if s.mysql.Fallback { // being caught up with a replica says nothing of a primary that is back
		return nil
	}
	for k := range s.filters() {
		if err := k.trust(ctx, until); err != nil {
			return err
		}
	}
	return nil
}

func (k *filterKeeper) trust(ctx context.Context, until time.Time) error {
	k.trusting.Lock()
	defer k.trusting.Unlock()
	f := k.complete()
	if f == nil || k.retired {
		return nil
	}
	missing, err := k.s.sendFilterWrites(ctx, f.Probes())
	if missing != nil {
		k.reupload("the filter is gone from Redis")
	}
	if err != nil || missing != nil {
		return err
	}
	return k.s.writer.SetUntil(ctx, k.store.trustKeys(), strconv.FormatInt(f.ID(), 10), until)
}

// revoke makes readers pass every key.
func (k *filterKeeper) revoke(ctx context.Context) error {
	k.trusting.Lock()
	defer k.trusting.Unlock()
	var commands []writer.Command
	for _, key := range k.store.trustKeys() {
		commands = append(commands, writer.Cmd("unlink", key))
	}
	_, err := k.s.writer.Must(ctx, commands...)
	return err
}

// retireFilters ends the trust at shutdown, without waiting for it to run out.
func (s *session) retireFilters(ctx context.Context) error {
	for k := range s.filters() {
		k.trusting.Lock()
		k.retired = true
		k.trusting.Unlock()
		if err := k.revoke(ctx); err != nil {
			return err
		}
	}
	return nil
}
