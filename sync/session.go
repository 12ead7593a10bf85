package sync

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/cachesync/cachesync/binlog"
	"github.com/cachesync/cachesync/internal/mysqlconn"
	"github.com/cachesync/cachesync/internal/redisconn"
	"github.com/cachesync/cachesync/sync/cache"
	"github.com/cachesync/cachesync/sync/checkpoint"
	"github.com/cachesync/cachesync/sync/control"
	"github.com/cachesync/cachesync/sync/guard"
	"github.com/cachesync/cachesync/sync/lease"
	"github.com/cachesync/cachesync/sync/pins"
	"github.com/cachesync/cachesync/sync/stride"
	"github.com/cachesync/cachesync/sync/sweep"
	"github.com/cachesync/cachesync/sync/writer"
)

const (
	// At shutdown the stream gets drainCatchUp to reach the binlog's end, and all of it drainLimit.
	drainCatchUp = 2 * time.Second
	drainLimit   = 5 * time.Second

	// These leave some of the pool's connections to the stream's own queries.
	lookupsAtOnce = 10
	scansAtOnce   = 3
)

// session is one spell of leading, on one set of connections.
type session struct {
	*Engine
	mysql   *mysqlconn.Server
	redis   *redisconn.Server
	writer  *writer.Writer
	tracker *guard.Tracker // nil where tracking is refused
	stream  *binlog.Stream
	// tooFullToTrack says that the refusal will pass once Redis has room.
	tooFullToTrack bool

	queue  *queue
	caches []*cacheState
	memory *guard.Memory
	shapes *shapes
	window *window

	lookups, scans slots
	sweepPace      sweep.Pace
	stride         *stride.Stride
	memoRoom       int // see cacheState.memo; under queue.mu

	pinning sync.Mutex // one change to the pinned set at a time
	pinned  *pins.Store

	saving      sync.Mutex
	checkpoints *checkpoint.Store
	saved       savedState

	changes     atomic.Uint64 // counts the events that concerned a cache
	refusals    atomic.Pointer[writer.Refusal]
	ready       atomic.Bool
	unlimitedAt atomic.Pointer[time.Time] // when Redis was last seen to have no maxmemory
	flushed     bell
	trustSoon   bell // a filter is complete, so the next proof need not wait its turn
	// life ends with the session. It is for the stream's callbacks, which get no context.
	life context.Context
	// spawn runs a task until the session ends, and ends the session if it fails.
	spawn func(task func(context.Context) error)
}

// cacheState is a cache within a session.
type cacheState struct {
	*cache.Config
	*record
	*ranking
	index       int
	fingerprint string
	log         zerolog.Logger
	spread      cache.Spread
	rekeys      cache.Rekeys
	filter      *filterKeeper // nil without one

	sweeps, warmups, pinChecks job
	repairing                  sync.Mutex // held while the guard's due repairs are done

	// Under queue.mu:
	guard      *guard.Guard
	pinned     map[string]pin
	nextPinEnd time.Time // of the first timed pin to end
	loads      []*load
	lockedAt   time.Time         // when a Go reader was last seen to lock one of its keys
	memo       map[uint64]uint64 // see keepsAfterCascade
}

var errStopped = errors.New("stopped")

// lead runs one session, and returns why it ended. When stop ends, it drains first.
// checked is the survey of a preflight just before, or nil.
func (e *Engine) lead(stop context.Context, mysql *mysqlconn.Server, redis *redisconn.Server, held *lease.Lease, checked *cache.Survey) error {
	w, err := writer.Open(stop, redis, e.Name, held)
	if err != nil {
		return err
	}
	defer w.Close()
	var steps *stride.Stride
	if !e.FullStride {
		steps = stride.New()
	}
	s := &session{
		Engine: e, mysql: mysql, redis: redis, writer: w, queue: newQueue(), flushed: newBell(), trustSoon: newBell(),
		lookups: make(slots, lookupsAtOnce), scans: make(slots, scansAtOnce),
		stride: steps, sweepPace: sweep.NewPace(e.SweepRate, steps), memoRoom: maxMemo, pinned: &pins.Store{Writer: w, Name: e.Name},
	}

	life, end := context.WithCancel(context.WithoutCancel(stop))
	defer end()
	tasks, ctx := errgroup.WithContext(life)
	s.life = ctx
	s.spawn = func(task func(context.Context) error) { tasks.Go(func() error { return task(ctx) }) }
	context.AfterFunc(ctx, w.Close)
	s.spawn(held.Keep)
	s.spawn(func(ctx context.Context) error {
		abandon := context.AfterFunc(stop, end)
		if err := s.start(ctx, checked); err != nil || !abandon() {
			abandon()
			return errors.Join(err, ctx.Err())
		}
		e.setSession(s)
		return s.follow(ctx, stop, end)
	})
	defer e.setSession(nil)
	return tasks.Wait()
}

// start restores the state and starts every task but the stream.
func (s *session) start(ctx context.Context, checked *cache.Survey) error {
	if err := s.track(ctx); err != nil {
		return err
	}
	if !s.accepted {
		if err := control.Check(ctx, s.redis, s.Name); err != nil {
			return err
		}
	}
	if err := s.resume(ctx, checked); err != nil {
		return err
	}
	s.spawn(func(ctx context.Context) error { return s.queue.run(ctx, s.send) })
	s.spawn(func(ctx context.Context) error {
		control.NewListener(s.redis, s.Name).Serve(ctx, s.answer)
		return ctx.Err()
	})
	if err := s.saveCheckpoint(ctx); err != nil {
		return err
	}
	s.accepted, s.history, s.lost = true, true, nil

	s.spawn(s.shapes.run)
	s.spawn(s.keepCheckpoint)
	s.spawn(s.watchServers)
	s.startGuards()
	if s.standIn {
		return nil
	}
	s.startSweeps()
	s.startFilters()
	s.startWarmups()
	s.spawn(s.recheckWindows)
	s.spawn(s.keepProving)
	s.spawn(s.becomeReady)
	return nil
}

// follow runs the stream until it fails, or until stop ends and it has drained.
func (s *session) follow(ctx, stop context.Context, end func()) error {
	streaming, stopStream := context.WithCancel(ctx)
	defer stopStream()
	ended := make(chan error, 1)
	go func() { ended <- s.stream.Run(streaming) }()
	select {
	case err := <-ended:
		return err
	case <-stop.Done():
	}

	defer time.AfterFunc(drainLimit, end).Stop()
	catchingUp, cancel := context.WithTimeout(ctx, drainCatchUp)
	defer cancel()
	_ = s.awaitStream(catchingUp) // what is left stays in the binlog for the next start
	stopStream()
	<-ended
	if err := inOrder(ctx, s.saveCheckpoint, s.retireFilters); err != nil {
		s.log.Warn().Err(err).Msg("could not save a last checkpoint; the next start repeats some changes")
	}
	return errStopped
}

// send writes one batch, and the filters' new bits before it.
func (s *session) send(ctx context.Context, batch *writer.Batch) error {
	if err := s.sendFilters(ctx); err != nil || batch.Len() == 0 {
		return err
	}
	refusals, err := s.writer.Apply(ctx, batch)
	if len(refusals) > 0 {
		s.refused(refusals)
	}
	return err
}

// awaitStream returns once all that is committed now has been queued.
func (s *session) awaitStream(ctx context.Context) error {
	asked := time.Now()
	head, err := s.mysql.Source.Head(ctx)
	if err != nil {
		return err
	}
	defer func() { s.stride.Delayed(time.Since(asked)) }()
	return s.stream.Await(ctx, head)
}

// awaitVisible returns once a SELECT sees the commits whose events had arrived by seen.
// An event can come a second or more before that.
func (s *session) awaitVisible(ctx context.Context, seen time.Time) error {
	if err := s.awaitStream(ctx); err != nil {
		return err
	}
	return s.mysql.Source.AwaitVisible(ctx, s.stream.Position(), seen)
}

// bound returns the cache with its tables as they are known now.
func (s *session) bound(c *cacheState) *cache.Bound { return s.shapes.view().Caches[c.index] }
