package sync

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/internal/fillkey"
	"github.com/cachesync/cachesync/internal/pause"
	"github.com/cachesync/cachesync/sync/cache"
	"github.com/cachesync/cachesync/sync/guard"
	"github.com/cachesync/cachesync/sync/writer"
)

// repairPause lets repairs gather into fewer SELECTs while many are being asked for.
const repairPause = 5 * time.Millisecond

// lockMemory is how long after a Go reader's last lock a cache's changes still delete locks.
// Caches that no Go reader loads are spared that second delete.
const lockMemory = time.Minute

// track asks Redis for notices, before anything is written.
func (s *session) track(ctx context.Context) error {
	if s.writer.Unfenced != nil && !s.accepted {
		s.log.Warn().Err(s.writer.Unfenced).Msg("cannot close other writers' connections, so only the lease's clock keeps a frozen leader from writing")
	}
	prefixes := []string{fillkey.Prefix(s.Name)}
	for _, c := range s.Caches {
		prefixes = append(prefixes, c.Spec.Key.Prefix())
	}
	err := errors.New("redis.tracking is false")
	if !s.Redis.NoTracking {
		if s.tracker, err = guard.Track(ctx, s.redis, s.writer, prefixes); err == nil {
			context.AfterFunc(ctx, s.tracker.Close)
		}
		if !errors.Is(err, guard.ErrRefused) {
			return err
		}
	}
	s.tooFullToTrack = redis.IsOOMError(err)
	s.log.Warn().Err(err).Msg("no client tracking: changed keys are revisited on a timer, so a late fill can stay until fill_window ends")
	return nil
}

func (s *session) startGuards() {
	if s.tracker != nil {
		owners := guard.NewOwners(s.caches, func(c *cacheState) string { return c.Spec.Key.Prefix() })
		s.spawn(func(ctx context.Context) error {
			return s.tracker.Run(ctx, func(keys []string) { s.noticed(owners, keys) })
		})
	}
	for _, c := range s.caches {
		s.spawn(func(ctx context.Context) error { return s.keepRepairing(ctx, c) })
		s.spawn(func(ctx context.Context) error { return s.keepLooking(ctx, c) })
	}
}

// noticed takes the keys that others have touched, or nil for a flush.
func (s *session) noticed(owners guard.Owners[*cacheState], keys []string) {
	if keys == nil {
		s.flushed.ring()
		return
	}
	v, now, lockPrefix := s.shapes.view(), time.Now(), fillkey.Prefix(s.Name)
	s.queue.mu.Lock()
	defer s.queue.mu.Unlock()
	for _, key := range keys {
		key, isLock := fillkey.Locked(lockPrefix, key)
		for _, c := range owners.Of(key) {
			if !strings.HasPrefix(key, c.Spec.Key.Prefix()) {
				continue
			}
			bound := v.Caches[c.index]
			if isLock {
				c.lockedAt = now
			} else if _, pinned := c.pinned[key]; pinned && bound.Renders() {
				c.guard.Request(guard.Repair{Key: key, Scope: cache.Anything}, now)
			} else {
				c.guard.Noticed(key, bound.Opaque(), bound.Fits, now)
			}
		}
	}
}

// refused takes the writes that became deletes, and has pinned keys tried again.
func (s *session) refused(refusals []writer.Refusal) {
	if last := s.refusals.Swap(&refusals[0]); last == nil || last.Err.Error() != refusals[0].Err.Error() {
		s.log.Warn().Err(refusals[0].Err).Msg("Redis refuses writes; their keys are deleted instead")
	}
	s.queue.locked(func() {
		for _, refusal := range refusals {
			for _, c := range s.caches {
				if _, pinned := c.pinned[refusal.Key]; pinned {
					c.guard.Retry(guard.Repair{Key: refusal.Key, Scope: cache.Anything}, time.Now())
				}
			}
		}
	})
}

func (s *session) keepRepairing(ctx context.Context, c *cacheState) error {
	for {
		next, err := s.runDueRepairs(ctx, c)
		if err != nil && ctx.Err() == nil {
			c.log.Warn().Err(err).Msg("cannot repair keys; retrying")
			next = time.Now().Add(heartbeat / 2)
		}
		if err := pause.For(ctx, repairPause); err != nil {
			return err
		}
		if err := pause.Until(ctx, next, c.guard.RepairsWake()); err != nil {
			return err
		}
	}
}

// runDueRepairs does the repairs that are due now, and returns when the next one is.
func (s *session) runDueRepairs(ctx context.Context, c *cacheState) (next time.Time, err error) {
	now := time.Now()
	c.repairing.Lock()
	defer c.repairing.Unlock()
	for {
		var due []guard.Repair
		s.queue.locked(func() { due, next = c.guard.DueRepairs(now, cache.MaxBatchKeys) })
		if len(due) == 0 {
			return next, nil
		}
		if _, err := s.repair(ctx, c, due); err != nil {
			s.queue.locked(func() {
				for _, repair := range due {
					c.guard.Retry(repair, time.Now())
				}
			})
			return next, err
		}
	}
}

// keepLooking serves the guard's looks at opaque keys.
func (s *session) keepLooking(ctx context.Context, c *cacheState) error {
	for {
		var looks []guard.Look
		var next time.Time
		s.queue.locked(func() { looks, next = c.guard.DueLooks(time.Now(), c.BatchSize()) })
		var err error
		if len(looks) > 0 {
			err = s.look(ctx, c, looks)
		} else {
			err = pause.Until(ctx, next, c.guard.LooksWake())
		}
		if err != nil {
			return err
		}
	}
}

func (s *session) look(ctx context.Context, c *cacheState, looks []guard.Look) error {
	// A delete before the commit is visible would be answered by another stale fill.
	var latest time.Time
	for _, look := range looks {
		if look.Doomed && look.Changed.After(latest) {
			latest = look.Changed
		}
	}
	if !latest.IsZero() {
		if err := s.mysql.Source.AwaitVisible(ctx, s.stream.Position(), latest); err != nil {
			return err
		}
	}
	digests, err := s.digests(ctx, c, looks)
	if err != nil {
		return err
	}
	if err := s.tracker.Sync(ctx); err != nil {
		return err
	}

	deleted := uint64(0)
	s.queue.locked(func() {
		for i, look := range looks {
			if _, pinned := c.pinned[look.Key]; c.guard.Saw(look, digests[i], time.Now()) && !pinned {
				s.queue.batch.Add(writer.Delete, []byte(look.Key), nil, "", 0)
				deleted++
			}
		}
	})
	if deleted == 0 {
		return nil
	}
	c.repairs.Add(deleted)
	return s.queue.flush(ctx)
}

// digests returns a digest of what each key holds, of whatever type, or zero if it is missing.
func (s *session) digests(ctx context.Context, c *cacheState, looks []guard.Look) ([]uint64, error) {
	pipe := s.redis.Client.Pipeline()
	dumps := make([]*redis.StringCmd, len(looks))
	for i, look := range looks {
		dumps[i] = pipe.Dump(ctx, look.Key)
	}
	_, _ = pipe.Exec(ctx) // each reply is checked below
	digests, bytes := make([]uint64, len(looks)), 0
	for i, dump := range dumps {
		if err := dump.Err(); err == nil {
			digests[i], bytes = xxhash.Sum64String(dump.Val())|1, bytes+len(dump.Val())
		} else if !errors.Is(err, redis.Nil) {
			return nil, err
		}
	}
	c.SawValues(len(looks), bytes)
	return digests, nil
}
