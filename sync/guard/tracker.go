package guard

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/cachesync/cachesync/internal/redisconn"
	"github.com/cachesync/cachesync/sync/writer"
)

const (
	noticeChannel = "__redis__:invalidate"
	pongTimeout   = 5 * time.Second
)

// ErrRefused says that Redis, or a proxy before it, does not do client tracking.
var ErrRefused = errors.New("client tracking was refused")

// Tracker hears of every key under some prefixes that anyone but the writer sets, deletes or loses.
// It never reconnects, as notices would be lost unseen.
type Tracker struct {
	listeners []*listener
	syncing   sync.Mutex
}

type listener struct {
	client  *redis.Client
	notices *redis.PubSub
	pongs   chan struct{}
}

// Track turns tracking on for the writer's connection to each master. Many prefixes
// are tracked as fewer and shorter ones, so notices may be of other keys too.
func Track(ctx context.Context, server *redisconn.Server, w *writer.Writer, prefixes []string) (*Tracker, error) {
	t, prefixes := &Tracker{}, tracked(prefixes)
	for index, addr := range w.Masters() {
		if err := t.listen(ctx, server, w, index, prefixes); err != nil {
			t.Close()
			if redisconn.Refused(err) && !redisconn.Unavailable(err) || redis.IsOOMError(err) {
				for index := range index {
					_ = w.OnMaster(ctx, index, "client", "tracking", "off") // else it only costs Redis time
				}
				return nil, fmt.Errorf("%w: %w", ErrRefused, err)
			}
			return nil, fmt.Errorf("tracking keys on Redis at %s: %w", addr, err)
		}
	}
	return t, nil
}

func (t *Tracker) listen(ctx context.Context, server *redisconn.Server, w *writer.Writer, index int, prefixes []string) error {
	var id *redis.IntCmd
	client := server.Pinned(w.Masters()[index], func(ctx context.Context, conn *redis.Conn) error {
		id = conn.ClientID(ctx)
		return nil
	})
	l := &listener{client: client, notices: client.Subscribe(ctx), pongs: make(chan struct{}, 1)}
	t.listeners = append(t.listeners, l)
	if err := l.notices.Subscribe(ctx, noticeChannel); err != nil {
		return err
	}
	if _, err := l.notices.ReceiveTimeout(ctx, pongTimeout); err != nil {
		return err
	}
	if err := id.Err(); err != nil {
		return err
	}
	args := []any{"client", "tracking", "on", "redirect", id.Val(), "bcast", "noloop"}
	for _, prefix := range prefixes {
		args = append(args, "prefix", prefix)
	}
	return w.OnMaster(ctx, index, args...)
}

// HasRoom reports whether every master takes a subscription, which a full Redis 8 refuses.
func HasRoom(ctx context.Context, server *redisconn.Server, topology redisconn.Topology) bool {
	err := server.EachMaster(ctx, topology, func(ctx context.Context, master *redis.Client) error {
		subscription := master.Subscribe(ctx, noticeChannel)
		defer func() { _ = subscription.Close() }()
		_, err := subscription.ReceiveTimeout(ctx, time.Second)
		return err
	})
	return err == nil
}

// Run passes on notices until a connection fails or is closed. Nil keys mean that a database,
// not always ours, was flushed. noticed is called from one goroutine for each master.
func (t *Tracker) Run(ctx context.Context, noticed func(keys []string)) error {
	var listeners errgroup.Group
	for _, l := range t.listeners {
		listeners.Go(func() error {
			defer t.Close()
			return fmt.Errorf("the tracking connection was lost: %w", l.run(ctx, noticed))
		})
	}
	return listeners.Wait()
}

func (l *listener) run(ctx context.Context, noticed func(keys []string)) error {
	for {
		message, err := l.notices.Receive(ctx)
		if err != nil {
			// go-redis has no other way to pass on a flush's nil payload.
			if !strings.HasSuffix(err.Error(), "payload: <nil>") {
				return err
			}
			noticed(nil)
		}
		switch message := message.(type) {
		case *redis.Message:
			if len(message.PayloadSlice) > 0 {
				noticed(message.PayloadSlice)
			}
		case *redis.Pong:
			select {
			case l.pongs <- struct{}{}:
			default:
			}
		}
	}
}

// Sync returns once Run has passed on the notice of every write that Redis had answered before
// the call. After an error the tracker must be closed.
func (t *Tracker) Sync(ctx context.Context) error {
	t.syncing.Lock()
	defer t.syncing.Unlock()
	ctx, cancel := context.WithTimeoutCause(ctx, pongTimeout, errors.New("the tracking connection is silent"))
	defer cancel()
	for _, l := range t.listeners {
		if err := l.notices.Ping(ctx); err != nil {
			return err
		}
	}
	for _, l := range t.listeners {
		select {
		case <-l.pongs:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// Close cuts the connections.
func (t *Tracker) Close() {
	for _, l := range t.listeners {
		_ = l.notices.Close()
		_ = l.client.Close()
	}
}
