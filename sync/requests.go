package sync

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cachesync/cachesync/internal/pause"
	"github.com/cachesync/cachesync/sync/control"
)

// answer serves a command's request.
func (s *session) answer(ctx context.Context, request control.Request) (control.Reply, error) {
	if request.Op == control.Rank && (request.Pin || request.PinFor > 0) {
		s.unpinned.Store(false)
	}
	reply, err := s.serve(ctx, request)
	// An error that is about to end the session is the next session's to overcome.
	if err != nil && (request.Op == control.Wait || pause.For(ctx, heartbeat) != nil) {
		return reply, control.ErrLater
	}
	return reply, err
}

func (s *session) serve(ctx context.Context, request control.Request) (reply control.Reply, err error) {
	switch request.Op {
	case control.Wait:
		if s.standIn {
			return reply, control.ErrLater
		}
		return reply, s.settle(ctx)
	case control.Unpin:
		reply.Count, err = s.unpin(ctx)
		return reply, err
	}

	index := slices.IndexFunc(s.caches, func(c *cacheState) bool { return c.Name == request.Cache })
	if index < 0 || s.caches[index].fingerprint != request.Config || request.Pin && !s.caches[index].Pins() {
		return reply, fmt.Errorf("the running daemon has other settings for cache %q: use its config, or restart it with this one", request.Cache)
	}
	c := s.caches[index]
	bound := s.bound(c)
	keys := slices.DeleteFunc(request.Keys, func(key string) bool { return !bound.Fits(key) })
	switch request.Op {
	case control.Rank:
		reply.Mark = time.Now()
	case control.Learned:
		reply.Keys = c.remembered()
	case control.Warm:
		reply.Count, err = s.warm(ctx, c, keys, warming{request.Lifetime, request.Pin, request.PinUntil})
	case control.Trim:
		reply.Count, err = s.trim(ctx, c, request.Mark)
	case control.Repair:
		reply.Count, err = s.mend(ctx, c, keys)
	case control.Rebuild:
		reply.Count, err = s.rebuildFilter(ctx, c)
	default:
		err = fmt.Errorf("the running daemon does not know the request %q: upgrade it", request.Op)
	}
	return reply, err
}

// rebuildFilter returns about how many members the new filter has.
func (s *session) rebuildFilter(ctx context.Context, c *cacheState) (int, error) {
	if c.filter == nil {
		return 0, fmt.Errorf("the running daemon keeps no filter for cache %q: restart it with this config", c.Name)
	}
	refusals := c.filter.refusals.Load()
	c.filter.rebuild("asked for by a command")
	c.filter.start()
	if err := c.filter.builds.await(ctx); err != nil {
		return 0, err
	}
	filter := c.filter.filter()
	switch {
	case filter == nil:
		return 0, s.bound(c).Problem
	case c.filter.refusals.Load() != refusals:
		return 0, errors.New("the filter was refused by Redis: check its free memory")
	case s.standIn: // which is about to stop, so readers must not trust it
		return int(filter.Members()), nil
	}
	return int(filter.Members()), s.prove(ctx)
}
