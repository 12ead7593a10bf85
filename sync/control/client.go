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

const repeatInterval = 250 * time.Millisecond

// Client sends requests. It is safe for concurrent use.
type Client struct {
	server       *redisconn.Server
	name, id     string
	subscription *redis.PubSub
	lastID       atomic.Uint64
	waiting      sync.Map // request ID to chan envelope
}

// Dial returns a client for the leader of a name.
func Dial(ctx context.Context, server *redisconn.Server, name string) (*Client, error) {
	c := &Client{server: server, name: name, id: rand.Text()}
	var err error
	if c.subscription, err = subscribe(ctx, server, channel(server, name, c.id)); err != nil {
		return nil, err
	}
	go receive(c.subscription, func(e envelope) {
		if answer, ok := c.waiting.LoadAndDelete(e.ID); ok {
			answer.(chan envelope) <- e
		}
	})
	return c, nil
}

// Close stops listening for replies.
func (c *Client) Close() { _ = c.subscription.Close() }

// Call returns the leader's reply. It waits for there to be a leader, and outlasts a lost connection.
func (c *Client) Call(ctx context.Context, request Request) (Reply, error) {
	id, answer := c.lastID.Add(1), make(chan envelope, 1)
	c.waiting.Store(id, answer)
	defer c.waiting.Delete(id)
	for {
		err := publish(ctx, c.server, channel(c.server, c.name, leader), envelope{Client: c.id, ID: id, Request: request})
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
		case <-time.After(repeatInterval):
		}
	}
}
