package sync

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"time"

	"github.com/cachesync/cachesync/bloomstore"
	"github.com/cachesync/cachesync/internal/pause"
	"github.com/cachesync/cachesync/internal/redisconn"
	"github.com/cachesync/cachesync/sync/checkpoint"
	"github.com/cachesync/cachesync/sync/guard"
)

const (
	checkpointInterval = 200 * time.Millisecond
	// heartbeat is how often the servers are checked, and an unchanged checkpoint is saved again.
	heartbeat = time.Second
	// MaxLag is the lag past which the daemon counts as behind.
	MaxLag = bloomstore.TrustLease
)

// savedState is what is known of the checkpoint in Redis, under session.saving.
type savedState struct {
	last       checkpoint.Checkpoint
	at         time.Time
	vanishedAt time.Time
	refilledAt time.Time
	topology   *redisconn.Topology
	others     map[string]checkpoint.Cache // caches that a stand-in passes on
}

// keepCheckpoint saves progress, and so finds out when Redis has been flushed.
func (s *session) keepCheckpoint(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-s.flushed:
			if err := s.checkFlush(ctx); err != nil {
				return err
			}
		case <-time.After(checkpointInterval):
			if err := s.save(ctx, false); err != nil {
				return err
			}
		}
	}
}

func (s *session) saveCheckpoint(ctx context.Context) error { return s.save(ctx, true) }

// save reads the position first and the caches' state after it, so that the state
// owes all that the events before the position asked for.
func (s *session) save(ctx context.Context, always bool) error {
	s.saving.Lock()
	defer s.saving.Unlock()
	now, viewBefore := moment{changesBefore: s.changes.Load()}, s.shapes.view()
	now.Position, now.At = s.stream.Position(), time.Now()
	now.changesAfter = s.changes.Load()
	view := s.shapes.view()
	if err := s.queue.flush(ctx); err != nil {
		return err
	}

	var overflowed bool
	s.queue.locked(func() { overflowed = s.memory.Overflowed() })
	next := checkpoint.Checkpoint{Position: now.Position, Trail: s.window.advance(now, overflowed), Caches: maps.Clone(s.saved.others)}
	for _, c := range s.caches {
		bound := view.Caches[c.index]
		state := checkpoint.Cache{Config: c.fingerprint, KeyTypes: bound.KeyTypes, Sweep: c.sweeps.owed()}
		if view.certain(c) && viewBefore.certain(c) && viewBefore.Caches[c.index].Shape == bound.Shape {
			state.Shape = bound.Shape
		}
		if c.filter != nil {
			state.Filter = c.filter.state()
		}
		next.Caches[c.Name] = state
	}
	if !always && time.Since(s.saved.at) < heartbeat && reflect.DeepEqual(next, s.saved.last) {
		return nil
	}
	return s.store(ctx, next)
}

func (s *session) store(ctx context.Context, next checkpoint.Checkpoint) error {
	if s.saved.topology == nil {
		topology, err := s.writer.Topology(ctx)
		if err != nil {
			return err
		}
		s.saved.topology = &topology
	}
	vanished, err := s.checkpoints.Save(ctx, next, *s.saved.topology)
	if err != nil {
		return err
	}
	if vanished {
		s.saved.vanishedAt = time.Now()
	}
	// Without notices that is the only sign of a flush; but under eviction it may be a frequent one.
	if s.tracker == nil && s.saved.vanishedAt.After(s.saved.refilledAt) && time.Since(s.saved.refilledAt) > 5*heartbeat {
		s.saved.refilledAt = time.Now()
		s.refill()
	}
	s.saved.last, s.saved.at = next, time.Now()
	return nil
}

// checkFlush answers a flush notice, which may be about another database.
func (s *session) checkFlush(ctx context.Context) error {
	if err := s.saveCheckpoint(ctx); err != nil {
		return err
	}
	s.saving.Lock()
	defer s.saving.Unlock()
	if time.Since(s.saved.vanishedAt) < 2*heartbeat {
		s.refill()
	}
	return nil
}

// refill puts back what a flush took.
func (s *session) refill() {
	s.log.Warn().Msg("Redis was flushed; restoring pinned keys, filters and warmed rows")
	for _, c := range s.caches {
		c.checkPins()
		c.warmUp("Redis was flushed")
		if c.filter != nil {
			c.filter.reupload("Redis was flushed")
		}
	}
}

// watchServers ends the session when it is no longer talking to the right servers.
func (s *session) watchServers(ctx context.Context) error {
	return every(ctx, heartbeat/2, func(ctx context.Context) error {
		if s.tracker != nil {
			if err := s.tracker.Sync(ctx); err != nil {
				return err
			}
		}
		topology, err := s.writer.Topology(ctx)
		// Sentinels that are out of reach cannot have moved the master either.
		if err == nil {
			s.saving.Lock()
			s.saved.topology = &topology
			s.saving.Unlock()
		} else if s.redis.Mode != redisconn.Sentinel || topology.Masters[0] != "" {
			return err
		}
		if s.tooFullToTrack && err == nil && guard.HasRoom(ctx, s.redis, topology) {
			return errors.New("there is room in Redis for client tracking again")
		}
		if s.mysql.Superseded(ctx) {
			return errors.New("MySQL is read-only, and another of its addresses takes writes")
		}
		delay, err := s.mysql.Source.CommitDelay(ctx)
		if err != nil {
			return err
		}
		s.queue.locked(func() { s.memory.SetCommitDelay(delay) })
		return s.tendPins(ctx)
	})
}

func (s *session) keepProving(ctx context.Context) error {
	for {
		next := time.Now().Add(heartbeat)
		if err := s.prove(ctx); err != nil {
			return err
		}
		if err := pause.Until(ctx, next, s.trustSoon); err != nil {
			return err
		}
	}
}

// prove waits until all that is committed now is in Redis, and then lets readers trust the filters.
// It tells an idle stream from a stuck one without writing to MySQL.
func (s *session) prove(ctx context.Context) error {
	asked := time.Now()
	if err := inOrder(ctx, s.awaitStream, s.queue.flush); err != nil {
		return err
	}
	if asked.After(*s.provedAt.Load()) {
		s.provedAt.Store(&asked)
	}
	return s.trustFilters(ctx, asked.Add(bloomstore.TrustLease))
}

// lag is the age of the last proof. It is under about a heartbeat while the daemon keeps up.
func (e *Engine) lag() time.Duration { return time.Since(*e.provedAt.Load()) }

// reportLag waits on nothing, so that it can speak when everything else is stuck.
func (e *Engine) reportLag(ctx context.Context) {
	behind := false
	for pause.For(ctx, heartbeat/2) == nil {
		was := behind
		if behind = e.Status().Lag > MaxLag; behind && !was {
			e.log.Warn().Msg("behind: recent changes are not in Redis yet, and filters pass every key")
		} else if was && !behind {
			e.log.Info().Msg("no longer behind")
		}
	}
}

// settle returns once all that is committed now is in Redis, with the sweeps and builds that it caused.
func (s *session) settle(ctx context.Context) error {
	if err := inOrder(ctx, s.awaitStream, s.shapes.awaitReviews, s.window.awaitDue, s.tendFilters); err != nil {
		return err
	}
	for _, c := range s.caches {
		if err := inOrder(ctx, c.sweeps.await, c.pinChecks.await); err != nil {
			return err
		}
		if c.filter != nil {
			if err := c.filter.builds.await(ctx); err != nil {
				return err
			}
		}
		if _, err := s.runDueRepairs(ctx, c); err != nil {
			return err
		}
	}
	return s.prove(ctx)
}

func (s *session) becomeReady(ctx context.Context) error {
	for _, c := range s.caches {
		if err := c.warmups.await(ctx); err != nil {
			return err
		}
	}
	// A cache whose table is locked may fail for a while, which is no reason to stop the others.
	for s.settle(ctx) != nil {
		if err := pause.For(ctx, heartbeat); err != nil {
			return err
		}
	}
	if err := s.saveCheckpoint(ctx); err != nil {
		return err
	}
	s.ready.Store(true)
	s.log.Info().Msg("ready")
	s.startAudit()
	return nil
}
