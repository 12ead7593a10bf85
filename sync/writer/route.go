package writer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/cachesync/cachesync/internal/redisconn"
	"github.com/cachesync/cachesync/internal/slot"
)

const (
	maxRedirects  = 100
	redirectPause = 10 * time.Millisecond
)

// run sends the plan to all shards at once and follows redirects. Refusals are left in the units.
// After any other error the writer is broken, as what Redis has executed is not known.
func (w *Writer) run(ctx context.Context) error {
	pending := w.pending[:0]
	for i := range w.plan.units {
		pending = append(pending, &w.plan.units[i])
	}
	w.pending = pending
	for round := 0; len(pending) > 0 && w.broken == nil; round++ {
		if round > 1 {
			time.Sleep(redirectPause)
		}
		if round == maxRedirects {
			w.broken = fmt.Errorf("the cluster keeps redirecting: %w", pending[0].err)
		} else if w.broken = w.send(ctx, pending); w.broken == nil {
			pending, w.broken = w.redirected(ctx, pending)
		}
	}
	return w.broken
}

func (w *Writer) send(ctx context.Context, units []*unit) error {
	if err := w.lease.Check(); err != nil {
		return err
	}
	// A caller that gives up must not cut a batch short; only Close does.
	ctx = context.WithoutCancel(ctx)
	for _, u := range units {
		target := u.ask
		if target == nil {
			target = w.shards[w.topology.MasterOf(u.key)]
		} else {
			target.queue = append(target.queue, redis.NewStatusCmd(ctx, "asking"))
		}
		target.queue = append(target.queue, w.plan.cmds[u.from:u.to]...)
	}
	if len(w.shards) == 1 {
		return w.shards[0].flush(ctx)
	}
	var shards errgroup.Group
	for _, s := range w.shards {
		if len(s.queue) > 0 {
			shards.Go(func() error { return s.flush(ctx) })
		}
	}
	return shards.Wait()
}

func (s *shard) flush(ctx context.Context) error {
	pipe := s.conn.Pipeline()
	_ = pipe.BatchProcess(ctx, s.queue...) // only queues
	clear(s.queue)
	s.queue = s.queue[:0]
	if _, err := pipe.Exec(ctx); err != nil && !redisconn.Refused(err) {
		return fmt.Errorf("writing to Redis at %s: %w", s.addr, err)
	}
	return nil
}

// redirected reads every reply, and returns the units that must be sent again.
func (w *Writer) redirected(ctx context.Context, units []*unit) ([]*unit, error) {
	again := units[:0]
	for _, u := range units {
		cmds := w.plan.cmds[u.from:u.to]
		if u.ask, u.err = nil, replyError(cmds); u.err == nil {
			continue
		}
		if !redisconn.Refused(u.err) {
			return nil, u.err
		}
		movedTo, moved := redis.IsMovedError(u.err)
		askAt, asked := redis.IsAskError(u.err)
		if w.topology.Slots == nil || !moved && !asked && !redis.IsTryAgainError(u.err) {
			continue
		}
		if moved || asked {
			index, err := w.shardAt(ctx, w.server.Reachable(movedTo+askAt))
			if err != nil {
				return nil, err
			}
			if moved {
				w.topology.Slots[slot.Of(u.key)] = uint16(index)
			} else {
				u.ask = w.shards[index]
			}
		}
		for _, cmd := range cmds {
			cmd.SetErr(nil)
		}
		again = append(again, u)
	}
	return again, nil
}

// replyError returns the first error among the replies, those inside an EXEC included.
func replyError(cmds []redis.Cmder) error {
	for _, cmd := range cmds {
		if err := cmd.Err(); err != nil && !errors.Is(err, redis.Nil) {
			return err
		}
		if exec, ok := cmd.(*redis.SliceCmd); ok {
			for _, reply := range exec.Val() {
				if err, ok := reply.(error); ok {
					return err
				}
			}
		}
	}
	return nil
}
