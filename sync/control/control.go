// Package control carries commands' requests to whichever process holds the lease, over Redis Pub/Sub,
// which needs no memory and leaves nothing behind.
//
// Every request is safe to repeat. A client repeats it until it is answered, which carries it
// over a change of leader, and the leader drops one that is no longer repeated.
package control

import (
	"bytes"
	"context"
	"encoding/gob"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/internal/redisconn"
	"github.com/cachesync/cachesync/sync/cache"
)

// Op is what a request asks for.
type Op string

// The requests. None carries SQL: access to Redis gives no say in what is asked of MySQL.
const (
	Wait    Op = "wait"    // for everything committed so far
	Warm    Op = "warm"    // load Keys with Lifetime, or pin them
	Rank    Op = "rank"    // start a ranking; the reply's Mark goes into Trim
	Trim    Op = "trim"    // release the cache's pinned keys that were not warmed since Mark
	Learned Op = "learned" // the ranking that the leader remembers
	Unpin   Op = "unpin"   // release every pinned key
	Repair  Op = "repair"  // compare Keys with MySQL and mend them
	Rebuild Op = "rebuild" // the cache's filter
)

// Request is one command for the leader.
type Request struct {
	Op    Op
	Cache string
	// Config is the cache's fingerprint, which must be the leader's too.
	Config   string
	Keys     []string
	Lifetime cache.Lifetime
	Pin      bool
	PinFor   time.Duration
	PinUntil time.Time // by the leader's clock
	Mark     time.Time
}

// Reply is the leader's answer.
type Reply struct {
	Count int // of keys written, mended or released, or of a filter's members
	Mark  time.Time
	Keys  []string
}

type envelope struct {
	Client  string
	ID      uint64
	Request Request
	Reply   Reply
	Error   string
}

// channel includes the database's number, since Pub/Sub spans all of them.
func channel(server *redisconn.Server, name, recipient string) string {
	return fmt.Sprintf("%s%s:%d:%s", cache.OwnPrefix, name, server.DB(), recipient)
}

const leader = "leader"

func subscribe(ctx context.Context, server *redisconn.Server, channel string) (*redis.PubSub, error) {
	subscription := server.Client.Subscribe(ctx, channel)
	if _, err := subscription.ReceiveTimeout(ctx, 3*time.Second); err != nil {
		_ = subscription.Close()
		return nil, fmt.Errorf("subscribing to %s, by which commands reach the daemon: %w", channel, err)
	}
	return subscription, nil
}

func publish(ctx context.Context, server *redisconn.Server, channel string, message envelope) error {
	var text bytes.Buffer
	if err := gob.NewEncoder(&text).Encode(message); err != nil {
		return err
	}
	return server.Client.Publish(ctx, channel, text.Bytes()).Err()
}

// receive calls fn with each readable message until the subscription is closed. It reconnects by itself.
func receive(subscription *redis.PubSub, fn func(envelope)) {
	for message := range subscription.Channel() {
		var e envelope
		if gob.NewDecoder(bytes.NewBufferString(message.Payload)).Decode(&e) == nil {
			fn(e)
		}
	}
}
