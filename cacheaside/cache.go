// Package cacheaside reads through Redis without letting absent keys, stampedes or a Redis outage
// flood the database. It shares plain keys and values with applications that do not use it.
//
// A request meets, in order: the validation hook, the in-process cache, Redis and the Bloom filter,
// one lock for each key across processes, and a rate limit and a circuit breaker before the load.
// The cachesync daemon keeps what is cached true. docs/cacheaside.md is the manual.
package cacheaside

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/singleflight"

	"github.com/cachesync/cachesync/internal/fillkey"
)

var (
	// ErrNotFound says that the row does not exist. A load returns it to have a null marker stored.
	ErrNotFound = errors.New("cacheaside: not found")
	// ErrInvalidKey says that Options.Valid turned the key away. It is also an ErrNotFound.
	ErrInvalidKey = fmt.Errorf("%w: the key is not valid", ErrNotFound)
	// ErrOverloaded says that the rate limit or the breaker kept a load from the database.
	ErrOverloaded = errors.New("cacheaside: load refused to protect the database")
	// ErrClosed says that Close has been called.
	ErrClosed = errors.New("cacheaside: the cache is closed")
)

// Cache reads values of one type. It is safe for concurrent use.
//
// Callers may be handed the same value, so they must not change what it points to.
type Cache[T any] struct {
	options Options[T]
	link    *link
	filter  *filter   // nil without Options.Filter
	local   *local[T] // nil without Options.LocalPrefix
	gate    *gate
	flights singleflight.Group
	counts  counters

	life    context.Context
	end     context.CancelFunc
	closed  atomic.Bool
	tracked chan struct{} // closed when the tracker has ended
}

// New returns a cache over a single, Sentinel or Cluster client that reads from masters.
// It does not wait for Redis. Close it before the client.
func New[T any](client redis.UniversalClient, options Options[T]) (*Cache[T], error) {
	options.setDefaults()
	if err := errors.Join(options.check(), checkClient(client)); err != nil {
		return nil, err
	}
	c := &Cache[T]{options: options, gate: newGate(&options), tracked: make(chan struct{})}
	c.link = newLink(client, options.RedisTimeout, options.Logger, &c.counts.redisErrors)
	c.life, c.end = context.WithCancel(context.Background())
	if options.Filter != "" {
		c.filter = newFilter(&options)
	}
	if options.LocalPrefix == "" {
		close(c.tracked)
		return c, nil
	}
	c.local = newLocal[T](options.LocalPrefix, options.LocalBytes)
	go func() {
		defer close(c.tracked)
		keepTracking(c.life, client, options.LocalPrefix, c.local, options.Logger)
	}()
	return c, nil
}

func checkClient(client redis.UniversalClient) error {
	switch client := client.(type) {
	case nil:
		return errors.New("cacheaside: the Redis client is nil")
	case *redis.Ring:
		return errors.New("cacheaside: the daemon does not write to a Ring: use a single, Sentinel or Cluster client")
	case *redis.ClusterClient:
		if client.Options().ReadOnly {
			return errors.New("cacheaside: replicas serve values that were invalidated: use a client without ReadOnly, RouteByLatency and RouteRandomly")
		}
	}
	return nil
}

// Close cancels the loads under way and ends the cache's own connections. The client stays open.
func (c *Cache[T]) Close() {
	c.closed.Store(true)
	c.end()
	<-c.tracked
}

// Get returns the key's value, or ErrNotFound. On a miss one caller, among all processes, runs load.
//
// load returns ErrNotFound or sql.ErrNoRows for a row that does not exist. It must see every
// committed change, so it may use neither a replica nor an open transaction. As others may wait
// for it, it can outlive ctx.
func (c *Cache[T]) Get(ctx context.Context, key string, load func(context.Context) (T, error)) (T, error) {
	if r := c.fromMemory(key); r.state == answered {
		return r.value, r.err
	}
	r := c.readOne(ctx, key)
	switch r.state {
	case answered:
		return r.value, r.err
	case stale: // no shared flight: only the caller that gets the lock waits
		r = c.fill(ctx, []string{key}, asBatch(load))[0]
	default:
		r = c.fillShared(ctx, key, asBatch(load), r.state == unreachable)
	}
	return c.finish(ctx, key, r)
}

// GetMany is Get for many keys, with one round trip for those that are cached. Keys whose rows do
// not exist are left out of the result, and load leaves them out of its own.
//
// load is given only the keys that nobody else is loading, and counts once against the rate limit.
// It is called again for keys that their loader gave up. If some keys fail, the others are returned
// with the first error.
func (c *Cache[T]) GetMany(ctx context.Context, keys []string, load func(ctx context.Context, keys []string) (map[string]T, error)) (map[string]T, error) {
	values := make(map[string]T, len(keys))
	var firstErr error
	collect := func(key string, value T, err error) {
		if err == nil {
			values[key] = value
		} else if firstErr == nil && !errors.Is(err, ErrNotFound) {
			firstErr = err
		}
	}
	// unanswered collects the answers, and returns the other keys.
	unanswered := func(keys []string, results []result[T]) (rest []string) {
		for i, r := range results {
			if r.state == answered {
				collect(keys[i], r.value, r.err)
			} else {
				rest = append(rest, keys[i])
			}
		}
		return rest
	}

	keys = distinct(keys)
	results := make([]result[T], len(keys))
	for i, key := range keys {
		results[i] = c.fromMemory(key)
	}
	keys = unanswered(keys, results)
	keys = unanswered(keys, c.read(ctx, keys))
	for i, r := range c.fill(ctx, keys, load) {
		value, err := c.finish(ctx, keys[i], r)
		collect(keys[i], value, err)
	}
	return values, firstErr
}

// Invalidate is for writers, after their commit, with the keys of the rows that they inserted,
// changed or deleted. Once it returns nil, reads see the commit without waiting for the daemon:
// the keys are deleted, loads from before the commit store nothing, and new keys pass the filter.
// The local caches of other Cache values follow within milliseconds.
//
// After an error the daemon still does all that, at its own pace.
func (c *Cache[T]) Invalidate(ctx context.Context, keys ...string) error {
	ctx, cancel := context.WithTimeout(ctx, c.options.RedisTimeout)
	defer cancel()
	_, err := c.link.client.Pipelined(ctx, func(pipe redis.Pipeliner) error { // tried even if the breaker is open
		for _, key := range keys {
			c.filter.admit(ctx, pipe, key)
			pipe.Unlink(ctx, c.lockOf(key), key)
		}
		return nil
	})
	for _, key := range keys {
		c.local.drop(key)
		c.flights.Forget(key)
	}
	if err != nil {
		return fmt.Errorf("cacheaside: invalidating keys: %w", err)
	}
	return nil
}

func (c *Cache[T]) lockOf(key string) string { return fillkey.Of(c.options.Name, key) }

// finish gives a failed load to the fallback.
func (c *Cache[T]) finish(ctx context.Context, key string, r result[T]) (T, error) {
	if r.state == failed && c.options.Fallback != nil && ctx.Err() == nil {
		c.counts.fallbacks.Add(1)
		return c.options.Fallback(ctx, key, r.err)
	}
	return r.value, r.err
}

func distinct(keys []string) []string {
	seen := make(map[string]bool, len(keys))
	unique := make([]string, 0, len(keys))
	for _, key := range keys {
		if !seen[key] {
			seen[key] = true
			unique = append(unique, key)
		}
	}
	return unique
}
