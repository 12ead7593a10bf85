package sync

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/binlog"
	"github.com/cachesync/cachesync/sync/cache"
	"github.com/cachesync/cachesync/sync/checkpoint"
	"github.com/cachesync/cachesync/sync/guard"
	"github.com/cachesync/cachesync/sync/pins"
)

// resume builds the session's state from the checkpoint, and requests whatever that cannot vouch for.
func (s *session) resume(ctx context.Context, checked *cache.Survey) error {
	saved, err := checkpoint.Load(ctx, s.redis.Client, s.Name)
	if err != nil {
		return err
	}
	if s.history = s.history || saved != nil; !s.history {
		if s.history, err = s.leftTraces(ctx); err != nil {
			return err
		}
	}
	from, gap, err := s.startingPoint(ctx, saved)
	if err != nil {
		return err
	}
	survey := checked
	if checked == nil || saved == nil || gap != nil ||
		slices.ContainsFunc(checked.Caches, func(c *cache.Bound) bool { return c.Shape != saved.Caches[c.Name].Shape }) {
		if survey, err = s.surveyAnew(ctx, saved); err != nil {
			return err
		}
	}

	s.checkpoints = checkpoint.NewStore(s.writer, s.Name, saved)
	if saved == nil {
		saved = &checkpoint.Checkpoint{}
	}
	s.memory = guard.NewMemory(s.FillWindow, s.tracker != nil, time.Now())
	s.shapes = newShapes(s, survey)
	s.window = newWindow(s.FillWindow)
	s.stream = s.mysql.Source.NewStream(from, newFollower(s, nil))
	for index, bound := range survey.Caches {
		s.caches = append(s.caches, s.newCacheState(index, bound))
	}
	resumed := gap == nil && saved.Version != 0
	if resumed {
		s.window.restore(saved)
	}
	for _, c := range s.caches {
		if err := s.resumeCache(ctx, c, saved.Caches[c.Name], gap); err != nil {
			return err
		}
		if saved.Version == 0 {
			c.warmed.Store(false)
		}
	}
	if err := s.dropRemovedCaches(ctx, saved); err != nil {
		return err
	}
	if gap != nil {
		s.log.Warn().Err(gap).Msg("cannot resume; every cache will be swept")
	}
	s.log.Info().Str("mysql", s.mysql.Addr).Stringer("position", from).Bool("resumed", resumed).Msg("leading")
	return s.restorePins(ctx)
}

// surveyAnew reads the tables after the starting point is fixed, so that no DDL falls between the two.
// It also checks the server, as another may be behind the address now.
func (s *session) surveyAnew(ctx context.Context, saved *checkpoint.Checkpoint) (*cache.Survey, error) {
	survey, err := takeSurvey(ctx, s.Options, s.mysql, saved)
	if err != nil {
		return nil, err
	}
	return survey, s.mysql.Source.Check(ctx, survey.UsesSchema)
}

// leftTraces reports whether Redis has any key of an earlier run, so that its checkpoint was lost.
func (s *session) leftTraces(ctx context.Context) (bool, error) {
	pipe := s.redis.Client.Pipeline()
	pipe.Exists(ctx, pins.Key(s.Name))
	for _, c := range s.Caches {
		pipe.Exists(ctx, c.BitmapKeys(s.Name).Segment(0))
	}
	replies, err := pipe.Exec(ctx)
	return slices.ContainsFunc(replies, func(reply redis.Cmder) bool { return reply.(*redis.IntCmd).Val() > 0 }), err
}

// startingPoint returns where to read from, and a gap if changes before that were missed.
func (s *session) startingPoint(ctx context.Context, saved *checkpoint.Checkpoint) (from binlog.Position, gap, err error) {
	switch {
	case saved == nil && s.history:
		gap = errors.New("the checkpoint is gone from Redis")
	case saved == nil:
	case saved.Incomplete:
		gap = errors.New("a Redis shard has lost its checkpoint")
	case s.lost != nil:
		gap = s.lost
	default:
		if gap = s.mysql.Source.Resumable(ctx, saved.Position); !errors.Is(gap, binlog.ErrPositionLost) {
			return saved.Position, nil, gap
		}
	}
	from, err = s.mysql.Source.Start(ctx)
	return from, gap, err
}

func (s *session) newCacheState(index int, bound *cache.Bound) *cacheState {
	c := &cacheState{
		Config: bound.Config, record: s.records[index], ranking: s.rankings[index], index: index, fingerprint: bound.Fingerprint(),
		log:    s.log.With().Str("cache", bound.Name).Logger(),
		guard:  s.memory.NewGuard(bound.SharesPrefix()),
		pinned: map[string]pin{}, memo: map[uint64]uint64{},
	}
	if c.Bloom != nil {
		c.filter = newFilterKeeper(s, c)
	}
	if bound.Problem != nil {
		c.reportProblem(bound.Problem)
	}
	if bound.SharesPrefix() && !s.accepted {
		c.log.Warn().Msg("the key's text could match keys of others, so a sweep leaves any key that it cannot prove to be this cache's; " +
			"set owns_prefix: true, or list the others under exclude")
	}
	return c
}

func (s *session) resumeCache(ctx context.Context, c *cacheState, saved checkpoint.Cache, gap error) error {
	shape := s.bound(c).Shape
	if gap != nil || saved.Shape != shape {
		s.shapes.doubtTablesOf(c)
	}
	if c.filter != nil {
		intact := gap == nil && saved.Config == c.fingerprint && saved.Shape == shape
		if err := c.filter.restore(ctx, saved.Filter, intact); err != nil {
			return err
		}
	}
	switch {
	case gap != nil:
		s.unsaid(c, cache.Anything, gap.Error())
	case saved.Config == "":
		c.sweeps.request(cache.Unvouched, "first start")
	case saved.Config != c.fingerprint:
		c.sweeps.request(cache.Anything, "the cache's settings changed")
	case saved.Shape != shape:
		s.unsaid(c, cache.Anything, "a table changed since the checkpoint")
	}
	if saved.Sweep != 0 {
		c.sweeps.request(saved.Sweep, "unfinished at the checkpoint")
	}
	return nil
}

// dropRemovedCaches deletes the filters that the config no longer has. A command's config may be
// just a part of the daemon's, so a stand-in only notes that it lets those caches fall behind.
func (s *session) dropRemovedCaches(ctx context.Context, saved *checkpoint.Checkpoint) error {
	s.saved.others = map[string]checkpoint.Cache{}
	for name, state := range saved.Caches {
		bound := s.shapes.view().Cache(name)
		if bound == nil && s.standIn {
			state.Sweep, state.Filter.Build = cache.Anything, 0
			s.saved.others[name] = state
		} else if bound == nil || bound.Bloom == nil {
			if err := s.deleteSegments(ctx, name, 0, state.Filter.Segments); err != nil {
				return err
			}
		}
	}
	return nil
}
