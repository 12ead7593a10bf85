package sync

import (
	"context"
	"errors"
	"time"

	"github.com/cachesync/cachesync/bloomstore"
	"github.com/cachesync/cachesync/internal/pause"
	"github.com/cachesync/cachesync/schema"
	"github.com/cachesync/cachesync/sync/cache"
	"github.com/cachesync/cachesync/sync/sweep"
)

const (
	// auditRest is the pause before each round.
	auditRest = 10 * time.Second
	// A filter's audit is a quick scan and a long pause. It averages this many rows for each key of the audit's rate.
	filterRowsPerKey = 10
	// shapeAuditRest is the pause between looks for DDL that was not logged.
	shapeAuditRest = time.Minute
)

// startAudit starts the slow search for what the binlog never said, such as a write with sql_log_bin=0.
// Pinned keys have a loop of their own, so that a long walk of the others never delays them.
func (s *session) startAudit() {
	if s.AuditRate == 0 {
		return
	}
	pinnedPace, cachedPace := sweep.NewPace(s.AuditRate, s.stride), sweep.NewPace(s.AuditRate, s.stride)
	s.auditCaches(auditRest/2, func(ctx context.Context, c *cacheState) error {
		return s.verifier(c, pinnedPace).Keys(ctx, s.pinnedKeys(c))
	})
	for _, c := range s.caches { // they share the pace, so a large cache does not shut out a small one
		s.auditLoop(auditRest, []*cacheState{c}, func(ctx context.Context, c *cacheState) error {
			return s.verifier(c, cachedPace).Cached(ctx, 0)
		})
	}
	notBefore := map[*cacheState]time.Time{}
	s.auditCaches(auditRest, func(ctx context.Context, c *cacheState) error {
		if c.filter == nil || time.Now().Before(notBefore[c]) {
			return nil
		}
		rows, err := s.auditFilter(ctx, c)
		notBefore[c] = time.Now().Add(time.Duration(rows/(filterRowsPerKey*s.AuditRate)) * time.Second)
		return err
	})
	s.spawn(func(ctx context.Context) error {
		for pause.For(ctx, shapeAuditRest) == nil {
			s.auditShapes(ctx)
		}
		return ctx.Err()
	})
}

func (s *session) auditCaches(rest time.Duration, audit func(context.Context, *cacheState) error) {
	s.auditLoop(rest, s.caches, audit)
}

func (s *session) auditLoop(rest time.Duration, caches []*cacheState, audit func(context.Context, *cacheState) error) {
	s.spawn(func(ctx context.Context) error {
		for pause.For(ctx, rest) == nil {
			for _, c := range caches {
				if c.sweeps.owed().Has(cache.Anything) {
					continue
				}
				if err := audit(ctx, c); err != nil && ctx.Err() == nil {
					c.log.Warn().Err(err).Msg("the audit could not finish its round")
				}
			}
		}
		return ctx.Err()
	})
}

func (s *session) verifier(c *cacheState, pace sweep.Pace) *sweep.Verifier {
	bound := s.bound(c)
	return &sweep.Verifier{
		Redis: s.redis, DB: s.mysql.DB, Cache: bound, Pace: pace, Patience: heartbeat,
		Turn: func(ctx context.Context, read func() error) error {
			if s.bound(c).Shape != bound.Shape {
				return errors.New("the table changed")
			}
			return s.lookups.with(ctx, read)
		},
		Pinned: func(key string) (until time.Time, pinned bool) {
			var p pin
			s.queue.locked(func() { p, pinned = c.pinned[key] })
			return p.end(), pinned
		},
		CatchUp: func(ctx context.Context) error { return inOrder(ctx, s.awaitStream, s.queue.flush) },
		Counted: c.countAudited,
		Found: func(ctx context.Context, findings []sweep.Finding) error {
			c.log.Warn().Int("keys", len(findings)).Str("example", string(findings[0].Verdict)).
				Msg("the audit found drift, and mends it; is something written without the binlog?")
			_, err := s.mend(ctx, c, sweep.KeysOf(findings))
			return err
		},
	}
}

// mend repairs keys that were found to have drifted, and makes those that have a row pass the filter.
func (s *session) mend(ctx context.Context, c *cacheState, keys []string) (int, error) {
	if c.filter != nil {
		existing, err := s.bound(c).Exists(ctx, s.mysql.DB, keys)
		if err != nil {
			return 0, err
		}
		for key := range existing {
			c.filter.add([]byte(key))
		}
	}
	mended, err := s.repair(ctx, c, repairsOf(keys, cache.Anything))
	return mended, errors.Join(err, s.queue.flush(ctx))
}

func (s *session) auditFilter(ctx context.Context, c *cacheState) (rows int, err error) {
	filter := c.filter.complete()
	if filter == nil {
		return 0, nil
	}
	var quick sweep.FilterTest
	if inMemory, ok := filter.(*bloomstore.Filter); ok {
		quick = sweep.InMemory(inMemory)
	}
	err = s.scans.with(ctx, func() (err error) {
		rows, err = s.verifier(c, sweep.NewPace(0, s.stride)).Filter(ctx, c.FilterReader(s.Name), quick)
		return err
	})
	return rows, err
}

func (s *session) auditShapes(ctx context.Context) {
	for name, known := range s.shapes.view().Tables {
		table, err := s.mysql.Catalog.Table(ctx, name)
		if errors.Is(err, schema.ErrNoTable) || err == nil && table.Fingerprint() != known.Fingerprint() {
			s.shapes.review([]schema.TableName{name}, false)
		}
	}
}
