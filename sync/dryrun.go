package sync

import (
	"context"
	"sync"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sync/errgroup"

	"github.com/cachesync/cachesync/internal/mysqlconn"
	"github.com/cachesync/cachesync/sync/cache"
	"github.com/cachesync/cachesync/sync/guard"
	"github.com/cachesync/cachesync/sync/writer"
)

// Intent is something that the daemon would do.
type Intent struct {
	Verb    string // delete, refresh, write or sweep
	Subject string // the key or, for a sweep, the cache and the cause
}

// DryRun follows the binlog from now on and reports what the daemon would do, until ctx ends.
// It runs the daemon's own follower, and has no connection to Redis. following is called once it has begun.
func DryRun(ctx context.Context, options Options, mysql *mysqlconn.Server, survey *cache.Survey, following func(), report func(Intent)) error {
	from, err := mysql.Source.Start(ctx)
	if err != nil {
		return err
	}
	tasks, life := errgroup.WithContext(ctx)
	s := &session{Engine: New(options, zerolog.Nop()), mysql: mysql, queue: newQueue(), life: life}
	s.memory, s.shapes = guard.NewMemory(options.FillWindow, true, time.Now()), newShapes(s, survey)
	s.stream = mysql.Source.NewStream(from, newFollower(s, nil))
	var reporting sync.Mutex
	say := func(verb, subject string) {
		reporting.Lock()
		defer reporting.Unlock()
		report(Intent{verb, subject})
	}
	for index, bound := range survey.Caches {
		c := s.newCacheState(index, bound)
		s.caches = append(s.caches, c)
		tasks.Go(func() error {
			return c.sweeps.run(life, s.log, steps{rest: sweepRest, work: func(_ context.Context, _ cache.Scope, cause string) error {
				say("sweep", c.Name+" ("+cause+")")
				return nil
			}})
		})
	}
	verbs := map[writer.Action]string{writer.Delete: "delete", writer.Refresh: "refresh", writer.Store: "write"}
	following()
	tasks.Go(func() error { return s.stream.Run(life) })
	tasks.Go(func() error { return s.shapes.run(life) })
	tasks.Go(func() error {
		return s.queue.run(life, func(_ context.Context, batch *writer.Batch) error {
			for key, action := range batch.Actions() {
				say(verbs[action], key)
			}
			return nil
		})
	})
	if err := tasks.Wait(); ctx.Err() == nil {
		return err
	}
	return nil
}
