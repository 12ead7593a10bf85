package cacheaside

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/cachesync/cachesync/internal/pause"
)

const (
	noticeChannel = "__redis__:invalidate"
	// heartbeat is how often each connection is pinged, and the client's masters compared with ours.
	heartbeat = 500 * time.Millisecond
	// maxSilence is how long a connection may say nothing before its notices count as lost.
	maxSilence = 3 * heartbeat
)

// tracked is a cache that is right only while it hears of every change.
type tracked interface {
	turnOn()
	turnOff()
	drop(key string)
	flush()
}

// keepTracking keeps cache on whenever every master reports the changes under prefix, until ctx ends.
func keepTracking(ctx context.Context, client redis.UniversalClient, prefix string, cache tracked, logger *slog.Logger) {
	pauses := &backoff.ExponentialBackOff{InitialInterval: 50 * time.Millisecond, RandomizationFactor: 0.5, Multiplier: 2, MaxInterval: 5 * time.Second}
	for first := true; ; first = false {
		t := &tracker{client: client, prefix: prefix, cache: cache, beacon: "cachesync:reader:" + rand.Text()}
		wasOn, err := t.run(ctx)
		if ctx.Err() == nil && (wasOn || first) {
			logger.Warn("cacheaside: the local cache is off until client tracking works", "prefix", prefix, "error", err)
			pauses.Reset()
		}
		if pause.For(ctx, pauses.NextBackOff()) != nil {
			return
		}
	}
}

// tracker is one unbroken stretch of tracking, with a connection of its own to each master.
type tracker struct {
	client redis.UniversalClient
	prefix string
	cache  tracked
	// beacon is a channel that only these connections subscribe to. A master that has no subscriber
	// to it is one that the client has moved to, by a failover or as a new shard.
	beacon string

	mu        sync.Mutex
	listeners []*redis.PubSub
	clients   []*redis.Client
}

func (t *tracker) run(ctx context.Context) (wasOn bool, err error) {
	defer t.close()
	if err := eachMaster(ctx, t.client, t.subscribe); err != nil {
		return false, err
	}
	t.cache.turnOn()
	group, ctx := errgroup.WithContext(ctx)
	for _, listener := range t.listeners {
		group.Go(func() error { return t.listen(ctx, listener) })
	}
	group.Go(func() error { return t.watch(ctx) })
	<-ctx.Done()
	t.cache.turnOff()
	t.close()
	return true, group.Wait()
}

func eachMaster(ctx context.Context, client redis.UniversalClient, fn func(context.Context, *redis.Client) error) error {
	switch client := client.(type) {
	case *redis.Client:
		return fn(ctx, client)
	case interface {
		ForEachMaster(context.Context, func(context.Context, *redis.Client) error) error
	}:
		return client.ForEachMaster(ctx, fn)
	}
	return fmt.Errorf("cannot find the servers of a %T: pass go-redis's own client", client)
}

// subscribe opens a RESP2 connection that has its notices sent to itself. With Sentinel, the
// client's dialer finds the present master.
func (t *tracker) subscribe(ctx context.Context, master *redis.Client) error {
	o := master.Options()
	client := redis.NewClient(&redis.Options{
		Network: o.Network, Addr: o.Addr, Dialer: o.Dialer, TLSConfig: o.TLSConfig, ClientName: o.ClientName,
		Username: o.Username, Password: o.Password, CredentialsProvider: o.CredentialsProvider,
		CredentialsProviderContext: o.CredentialsProviderContext, StreamingCredentialsProvider: o.StreamingCredentialsProvider,
		Protocol: 2, MaxRetries: -1, DialerRetries: 1, DialTimeout: o.DialTimeout, ReadTimeout: maxSilence,
		OnConnect: func(ctx context.Context, conn *redis.Conn) error {
			if o.OnConnect != nil {
				if err := o.OnConnect(ctx, conn); err != nil {
					return err
				}
			}
			id, err := conn.ClientID(ctx).Result()
			if err != nil {
				return err
			}
			return conn.Do(ctx, "client", "tracking", "on", "redirect", id, "bcast", "prefix", t.prefix).Err()
		},
	})
	listener := client.Subscribe(ctx)
	t.mu.Lock()
	t.clients, t.listeners = append(t.clients, client), append(t.listeners, listener)
	t.mu.Unlock()
	channels := []string{noticeChannel, t.beacon}
	err := listener.Subscribe(ctx, channels...)
	for i := 0; i < len(channels) && err == nil; i++ {
		_, err = listener.ReceiveTimeout(ctx, maxSilence)
	}
	return err
}

func (t *tracker) listen(ctx context.Context, listener *redis.PubSub) error {
	for {
		message, err := listener.ReceiveTimeout(ctx, maxSilence)
		if err != nil {
			// go-redis has no other way to pass on a flush's nil payload.
			if !strings.HasSuffix(err.Error(), "payload: <nil>") {
				return err
			}
			t.cache.flush()
		}
		switch message := message.(type) {
		case *redis.Message:
			for _, key := range message.PayloadSlice {
				t.cache.drop(key)
			}
		case *redis.Subscription:
			return errors.New("the tracking connection was replaced")
		}
	}
}

func (t *tracker) watch(ctx context.Context) error {
	for {
		if err := pause.For(ctx, heartbeat); err != nil {
			return err
		}
		for _, listener := range t.listeners {
			if err := listener.Ping(ctx); err != nil {
				return err
			}
		}
		if err := eachMaster(ctx, t.client, t.checkBeacon); err != nil {
			return err
		}
	}
}

func (t *tracker) checkBeacon(ctx context.Context, master *redis.Client) error {
	subscribers, err := master.PubSubNumSub(ctx, t.beacon).Result()
	if err == nil && subscribers[t.beacon] == 0 {
		return errors.New("the client has moved to another master")
	}
	return err
}

func (t *tracker) close() {
	for i, listener := range t.listeners {
		_ = listener.Close()
		_ = t.clients[i].Close()
	}
}
