package sync

import (
	"context"
	"errors"
	"time"

	"github.com/rs/zerolog"

	"github.com/cachesync/cachesync/internal/redisconn"
	"github.com/cachesync/cachesync/sync/control"
	"github.com/cachesync/cachesync/sync/lease"
	"github.com/cachesync/cachesync/sync/pins"
	"github.com/cachesync/cachesync/sync/writer"
)

// WithLeader runs a command that writes. Its requests go to the daemon or, whenever nobody holds
// the lease, to a stand-in within this process. Either way they pass the one ordered writer.
func WithLeader(ctx context.Context, options Options, redis *redisconn.Server, log zerolog.Logger, command func(context.Context, control.Handler) error) error {
	client, err := control.Dial(ctx, redis, options.Name)
	if err != nil {
		return err
	}
	defer client.Close()

	standIn := New(options, log)
	standIn.standIn = true
	ctx, cancel := context.WithCancel(ctx)
	stopped := make(chan error, 1)
	go func() {
		defer cancel()
		stopped <- standIn.Run(ctx)
	}()
	err = command(ctx, client.Call)
	cancel()
	if failure := <-stopped; failure != nil && err != nil {
		return failure
	}
	return err
}

// Unpin gives every pinned key a TTL, and returns how many there were. Without a daemon it needs only Redis.
func Unpin(ctx context.Context, options Options, redis *redisconn.Server) (int, error) {
	client, err := control.Dial(ctx, redis, options.Name)
	if err != nil {
		return 0, err
	}
	defer client.Close()
	asking, cancel := context.WithCancel(ctx)
	defer cancel()
	var reply control.Reply
	answered := make(chan error, 1)
	go func() {
		var err error
		reply, err = client.Call(asking, control.Request{Op: control.Unpin})
		answered <- err
	}()

	self := New(options, zerolog.Nop()).holder("")
	self.Command = true
	held := lease.New(redis.Client, options.Name, self)
	for {
		rival, err := held.Take(ctx)
		if err != nil {
			return 0, err
		}
		if rival == nil {
			return unpinAsLeader(ctx, options.Name, redis, held)
		}
		select {
		case err := <-answered:
			return reply.Count, err
		case <-time.After(standbyPoll):
		}
	}
}

func unpinAsLeader(ctx context.Context, name string, redis *redisconn.Server, held *lease.Lease) (int, error) {
	defer release(ctx, held)
	w, err := writer.Open(ctx, redis, name, held)
	if err != nil {
		return 0, err
	}
	defer w.Close()
	keeping, stop := context.WithCancel(ctx)
	kept := make(chan error, 1)
	go func() { kept <- held.Keep(keeping) }()
	count, err := releaseStored(ctx, redis, &pins.Store{Writer: w, Name: name})
	stop()
	if lost := <-kept; err != nil && errors.Is(lost, lease.ErrLost) {
		return 0, lost
	}
	return count, err
}
