package control

import (
	"context"
	"crypto/rand"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/internal/redisconn"
)

// A request is repeated after repeatInterval, and later if it has keys, which take time to load and to send again.
const (
	repeatInterval = 250 * time.Millisecond
	timePerKey     = 200 * time.Microsecond
)

// Client sends requests. It is safe for concurrent use.
type Client struct {
	server   *redisconn.Server
	name, id string
	stop     func()
	lastID   atomic.Uint64
	waiting  sync.Map // request ID to chan envelope
}

// Dial returns a client for the leader of a name.
func Dial(ctx context.Context, server *redisconn.Server, name string) (*Client, error) {
	c := &Client{server: server, name: name, id: rand.Text()}
	subscription, err := subscribe(ctx, server, channel(server, name, c.id))
	switch {
	case redis.IsOOMError(err):
		c.id = deafPrefix + c.id
		ctx, c.stop = context.WithCancel(context.WithoutCancel(ctx))
		go func() {
			for listening := true; listening; {
				listening = collect(ctx, server, channel(server, name, c.id), c.deliver)
			}
		}()
	case err != nil:
		return nil, err
	default:
		c.stop = func() { _ = subscription.Close() }
		go receive(subscription, c.deliver)
	}
	return c, nil
}

func (c *Client) deliver(e envelope) {
	if answer, ok := c.waiting.LoadAndDelete(e.ID); ok {
		answer.(chan envelope) <- e
	}
}

// Close stops listening for replies.
func (c *Client) Close() { c.stop() }

// send also posts the request if Redis is full, as the leader may be deaf too.
func (c *Client) send(ctx context.Context, request envelope) error {
	to := channel(c.server, c.name, leader)
	if err := publish(ctx, c.server, to, request); err != nil || !isDeaf(c.id) {
		return err
	}
	return post(ctx, c.server, to, request)
}

// Call returns the leader's reply. It waits for there to be a leader, and outlasts a lost connection.
func (c *Client) Call(ctx context.Context, request Request) (Reply, error) {
	id, answer := c.lastID.Add(1), make(chan envelope, 1)
	c.waiting.Store(id, answer)
	defer c.waiting.Delete(id)
	for {
		err := c.send(ctx, envelope{Client: c.id, ID: id, Request: request})
		if redisconn.Refused(err) && !redisconn.Unavailable(err) {
			return Reply{}, err
		}
		select {
		case e := <-answer:
			if e.Error != "" {
				return Reply{}, errors.New(e.Error)
			}
			return e.Reply, nil
		case <-ctx.Done():
			return Reply{}, context.Cause(ctx)
		case <-time.After(min(repeatInterval+time.Duration(len(request.Keys))*timePerKey, abandonAfter/4)):
		}
	}
}
