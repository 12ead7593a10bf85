package sync

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cachesync/cachesync/internal/redisconn"
	"github.com/cachesync/cachesync/sync/cache"
	"github.com/cachesync/cachesync/sync/pins"
)

const rerankCause = "re-ranking"

// restorePins takes over the stored set, and releases the keys that this config would not pin.
func (s *session) restorePins(ctx context.Context) error {
	stored, err := pins.Load(ctx, s.redis.Client, s.Name)
	if err != nil {
		return err
	}
	now := time.Now()
	for _, c := range s.caches {
		bound := s.bound(c)
		maps.DeleteFunc(stored, func(key string, pin pins.Pin) bool {
			kept := pin.Cache == c.Name && c.Pins() && !s.unpinned.Load() && bound.Fits(key)
			if kept {
				c.pinned[key] = now
			}
			return kept
		})
		c.checkPins()
	}
	if len(stored) == 0 || s.standIn {
		return nil
	}
	s.log.Info().Int("keys", len(stored)).Msg("releasing keys that are no longer pinned")
	return s.pinned.Release(ctx, stored)
}

// checkPins has every pinned key compared with its row, for when notices may have been missed.
func (c *cacheState) checkPins() {
	if c.Pins() {
		c.pinChecks.request(cache.Anything, "")
	}
}

func (s *session) pinnedKeys(c *cacheState) (keys []string) {
	s.queue.locked(func() { keys = slices.Collect(maps.Keys(c.pinned)) })
	return keys
}

func (s *session) startPinning(c *cacheState) {
	s.spawn(func(ctx context.Context) error {
		return c.pinChecks.run(ctx, c.log.With().Str("job", "pins").Logger(), steps{
			work: func(ctx context.Context, scope cache.Scope, _ string) error {
				if !s.bound(c).Renders() {
					return nil
				}
				_, err := s.repair(ctx, c, repairsOf(s.pinnedKeys(c), scope))
				return err
			},
		})
	})
	s.spawn(func(ctx context.Context) error {
		for {
			if err := inOrder(ctx, c.warmups.await, func(ctx context.Context) error { return sleep(ctx, c.Warmup.Interval) }); err != nil {
				return err
			}
			if !s.unpinned.Load() {
				c.warmUp(rerankCause)
			}
		}
	})
	if s.tracker == nil {
		s.spawn(func(ctx context.Context) error {
			return every(ctx, heartbeat/2, func(ctx context.Context) error {
				c.checkPins()
				return c.pinChecks.await(ctx)
			})
		})
	}
}

func (c *cacheState) pin() pins.Pin { return pins.Pin{Cache: c.Name, Lifetime: c.Lifetime} }

// pin adds keys to the set, in Redis first: a key that lost its TTL unrecorded would never get one back.
func (s *session) pin(ctx context.Context, c *cacheState, keys []string) error {
	s.pinning.Lock()
	defer s.pinning.Unlock()
	if s.unpinned.Load() {
		return nil
	}
	if err := s.pinned.Add(ctx, keys, c.pin()); redisconn.Refused(err) {
		return fmt.Errorf("%w: %w", errRefusedWarmup, err)
	} else if err != nil {
		return err
	}
	s.queue.locked(func() {
		now := time.Now()
		for _, key := range keys {
			c.pinned[key] = now
		}
	})
	return nil
}

// release gives a TTL to the cache's pinned keys that were last ranked before a time.
func (s *session) release(ctx context.Context, c *cacheState, before time.Time) (int, error) {
	s.pinning.Lock()
	defer s.pinning.Unlock()
	leaving := map[string]pins.Pin{}
	s.queue.locked(func() {
		maps.DeleteFunc(c.pinned, func(key string, ranked time.Time) bool {
			if ranked.Before(before) {
				leaving[key] = c.pin()
			}
			return ranked.Before(before)
		})
	})
	if len(leaving) == 0 {
		return 0, nil
	}
	// Once out of memory the keys must leave the set too, so a command that gives up does not stop this.
	if err := s.queue.flush(s.life); err != nil {
		return 0, err
	}
	return len(leaving), s.pinned.Release(ctx, leaving)
}

// unpin releases every key, and pins none again until a restart or a `warmup` command.
func (s *session) unpin(ctx context.Context) (released int, err error) {
	s.unpinned.Store(true)
	for _, c := range s.caches {
		count, err := s.release(ctx, c, time.Now().Add(time.Hour))
		if err != nil {
			return 0, err
		}
		released += count
	}
	s.pinning.Lock()
	defer s.pinning.Unlock()
	others, err := releaseStored(ctx, s.redis, s.pinned)
	return released + others, err
}

func releaseStored(ctx context.Context, redis *redisconn.Server, store *pins.Store) (int, error) {
	stored, err := pins.Load(ctx, redis.Client, store.Name)
	if err != nil {
		return 0, err
	}
	return len(stored), store.Release(ctx, stored)
}

// repairPinnedSet writes the set again if it was flushed or evicted.
func (s *session) repairPinnedSet(ctx context.Context) error {
	s.pinning.Lock()
	defer s.pinning.Unlock()
	count := 0
	s.queue.locked(func() {
		for _, c := range s.caches {
			count += len(c.pinned)
		}
	})
	if count == 0 {
		return nil
	}
	if stored, err := s.pinned.Len(ctx); err != nil || stored >= count {
		return err
	}
	for _, c := range s.caches {
		if err := s.pinned.Add(ctx, s.pinnedKeys(c), c.pin()); err != nil && !redisconn.Refused(err) {
			return err // a full Redis is tried again at the next call
		}
	}
	return nil
}
