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

// pin is why a key is kept present: it is among the ranked ones, or is pinned for a time, or both.
type pin struct {
	ranked time.Time // when it last was, or zero
	until  time.Time
}

// end is when the key may expire: never, if zero.
func (p pin) end() time.Time {
	if p.ranked.IsZero() {
		return p.until
	}
	return time.Time{}
}

// ttlOf is none for a ranked key. A timed pin gets a real TTL past its end, so that it lets go without a daemon too.
func (c *cacheState) ttlOf(p pin) time.Duration {
	if p.end().IsZero() {
		return 0
	}
	return c.spread.Next(cache.Lifetime{TTL: max(time.Until(p.until), 0) + time.Second, Jitter: c.Lifetime.Jitter})
}

// restorePins takes over the stored set, and releases the keys that this config would not pin.
func (s *session) restorePins(ctx context.Context) error {
	stored, err := pins.Load(ctx, s.redis.Client, s.Name)
	if err != nil {
		return err
	}
	now := time.Now()
	for _, c := range s.caches {
		bound := s.bound(c)
		maps.DeleteFunc(stored, func(key string, saved pins.Pin) bool {
			p := pin{until: saved.Until}
			if saved.Until.IsZero() && c.Pins() {
				p.ranked = now
			}
			kept := saved.Cache == c.Name && (!p.ranked.IsZero() || p.until.After(now)) && !s.unpinned.Load() && bound.Fits(key)
			if kept {
				c.pinned[key] = p
				c.notePinEnd(p.end())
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
	if c.HasColumns() {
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
				if err := s.repairPinnedSet(ctx); err != nil { // before any key is back without a TTL
					return err
				}
				_, err := s.repair(ctx, c, repairsOf(s.pinnedKeys(c), scope))
				return err
			},
		})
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

func (c *cacheState) stored(p pin) pins.Pin {
	return pins.Pin{Cache: c.Name, Lifetime: c.Lifetime, Until: p.end()}
}

// pin adds keys to the set, for good or until a time. It does so in Redis first:
// a key that lost its TTL unrecorded would never get one back.
func (s *session) pin(ctx context.Context, c *cacheState, keys []string, until time.Time) error {
	s.pinning.Lock()
	defer s.pinning.Unlock()
	if s.unpinned.Load() {
		return nil
	}
	updated, news := map[string]pin{}, map[pins.Pin][]string{}
	s.queue.locked(func() {
		now := time.Now()
		for _, key := range keys {
			old, was := c.pinned[key]
			p := old
			if until.IsZero() {
				p.ranked = now
			} else if until.After(p.until) {
				p.until = until
			}
			if updated[key] = p; !was || !old.end().Equal(p.end()) {
				news[c.stored(p)] = append(news[c.stored(p)], key)
			}
		}
	})
	if err := s.recordPins(ctx, news); redisconn.Refused(err) {
		return fmt.Errorf("%w: %w", errNoRoom, err)
	} else if err != nil {
		return err
	}
	s.queue.locked(func() {
		maps.Copy(c.pinned, updated)
		c.notePinEnd(until)
	})
	return nil
}

func (s *session) recordPins(ctx context.Context, keysByPin map[pins.Pin][]string) error {
	for pin, keys := range keysByPin {
		if err := s.pinned.Add(ctx, keys, pin); err != nil {
			return err
		}
	}
	return nil
}

// trim releases the keys that were last ranked before a time, and the timed pins that have ended.
func (s *session) trim(ctx context.Context, c *cacheState, rankedBefore time.Time) (int, error) {
	now := time.Now()
	return s.release(ctx, c, func(p pin) bool { return (p.ranked.IsZero() || p.ranked.Before(rankedBefore)) && p.until.Before(now) })
}

// release gives a TTL to the cache's pinned keys that leave.
func (s *session) release(ctx context.Context, c *cacheState, leaves func(pin) bool) (int, error) {
	s.pinning.Lock()
	defer s.pinning.Unlock()
	leaving := map[string]pins.Pin{}
	s.queue.locked(func() {
		for key, p := range c.pinned {
			if leaves(p) {
				leaving[key] = c.stored(p)
				delete(c.pinned, key)
			}
		}
		c.nextPinEnd = time.Time{}
		for _, p := range c.pinned {
			c.notePinEnd(p.end())
		}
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
		count, err := s.release(ctx, c, func(pin) bool { return true })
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

func (c *cacheState) notePinEnd(end time.Time) {
	if !end.IsZero() && (c.nextPinEnd.IsZero() || end.Before(c.nextPinEnd)) {
		c.nextPinEnd = end
	}
}

// tendPins lets timed pins end, and keeps the set in Redis.
func (s *session) tendPins(ctx context.Context) error {
	for _, c := range s.caches {
		var ended bool
		s.queue.locked(func() { ended = !c.nextPinEnd.IsZero() && time.Now().After(c.nextPinEnd) })
		if ended {
			if _, err := s.trim(ctx, c, time.Time{}); err != nil {
				return err
			}
		}
	}
	return s.repairPinnedSet(ctx)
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
	all := map[pins.Pin][]string{}
	s.queue.locked(func() {
		for _, c := range s.caches {
			for key, p := range c.pinned {
				all[c.stored(p)] = append(all[c.stored(p)], key)
			}
		}
	})
	if err := s.recordPins(ctx, all); !redisconn.Refused(err) { // a full Redis is tried again at the next call
		return err
	}
	return nil
}
