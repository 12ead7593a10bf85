package sync

import (
	"context"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/cachesync/cachesync/internal/pause"
	"github.com/cachesync/cachesync/sync/cache"
)

// job is background work whose requests merge while it is waiting or under way.
type job struct {
	mu        sync.Mutex
	changed   signal
	pending   cache.Scope
	running   cache.Scope
	cause     string // of the first pending request
	requested uint64
	finished  uint64 // the requests up to this one are served
}

func (j *job) request(scope cache.Scope, cause string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.pending == 0 {
		j.cause = cause
	}
	j.pending |= scope
	j.requested++
	j.changed.broadcast()
}

// owed is all that was requested and is not done.
func (j *job) owed() cache.Scope {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.pending | j.running
}

// await returns once the requests made so far are served.
func (j *job) await(ctx context.Context) error {
	j.mu.Lock()
	ticket := j.requested
	j.mu.Unlock()
	return j.changed.await(ctx, &j.mu, func() bool { return j.finished >= ticket })
}

// steps are the parts of a job.
type steps struct {
	// prepare, if set, runs first. Requests that come meanwhile join this run.
	prepare func(context.Context) error
	work    func(ctx context.Context, scope cache.Scope, cause string) error
	// rest is the least time from the end of one run to the next.
	rest time.Duration
}

// run serves requests until ctx ends. Work that fails is logged and tried again.
func (j *job) run(ctx context.Context, log zerolog.Logger, s steps) error {
	pauses := newBackoff()
	pauses.MaxInterval = 5 * time.Second
	for {
		if err := j.changed.await(ctx, &j.mu, func() bool { return j.pending != 0 }); err != nil {
			return err
		}
		rest := s.rest
		if err := j.once(ctx, s); err == nil {
			pauses.Reset()
		} else if ctx.Err() == nil {
			rest = pauses.NextBackOff()
			log.Warn().Err(err).Msg("failed; retrying")
		}
		if err := pause.For(ctx, rest); err != nil {
			return err
		}
	}
}

func (j *job) once(ctx context.Context, s steps) error {
	if s.prepare != nil {
		if err := s.prepare(ctx); err != nil {
			return err
		}
	}
	j.mu.Lock()
	scope, cause, ticket := j.pending, j.cause, j.requested
	j.running, j.pending = scope, 0
	j.mu.Unlock()

	err := s.work(ctx, scope, cause)

	j.mu.Lock()
	defer j.mu.Unlock()
	if j.running = 0; err != nil {
		j.pending, j.cause = j.pending|scope, cause
	} else {
		j.finished = ticket
		j.changed.broadcast()
	}
	return err
}
