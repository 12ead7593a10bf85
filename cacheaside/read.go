package cacheaside

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
)

type state uint8

const (
	missing     state = iota
	unreachable       // Redis did not say
	stale             // logically expired
	answered          // value and err are for the caller
	failed            // err says why there was no load, or how it failed
)

// result is what is known of one key.
type result[T any] struct {
	state state
	value T
	err   error
	// asOf is set on a fill's answer, which reflects every Invalidate that had returned by then.
	asOf time.Time
}

// fromMemory answers what needs no round trip.
func (c *Cache[T]) fromMemory(key string) result[T] {
	if c.closed.Load() {
		return result[T]{state: answered, err: ErrClosed}
	}
	if c.options.Valid != nil && !c.options.Valid(key) {
		c.counts.invalid.Add(1)
		return result[T]{state: answered, err: ErrInvalidKey}
	}
	if entry := c.local.get(key); entry != nil {
		c.counts.localHits.Add(1)
		return result[T]{state: answered, value: entry.value, err: entry.err}
	}
	return result[T]{}
}

// lookup is one key's part of a first round trip.
type lookup struct {
	value  *redis.StringCmd
	ttl    *redis.DurationCmd // nil unless it matters
	absent func() bool        // nil unless the filter was asked
	ticket ticket
}

// readOne is read for one key. A bare GET costs less than a pipeline of one.
func (c *Cache[T]) readOne(ctx context.Context, key string) result[T] {
	if c.options.Grace > 0 || c.local.isOn() || c.filter.ridesWithGet() {
		return c.read(ctx, []string{key})[0]
	}
	return c.judge(key, lookup{value: c.link.get(ctx, key)})
}

// read asks Redis for keys in one round trip.
func (c *Cache[T]) read(ctx context.Context, keys []string) []result[T] {
	lookups, askFilter := make([]lookup, len(keys)), c.filter.ridesWithGet()
	c.link.pipeline(ctx, func(pipe redis.Pipeliner) {
		for i, key := range keys {
			l := lookup{ticket: c.local.ticket(key), value: pipe.Get(ctx, key)}
			if c.options.Grace > 0 || l.ticket.valid() {
				l.ttl = pipe.PTTL(ctx, key)
			}
			if askFilter {
				l.absent = c.filter.queue(ctx, pipe, key)
			}
			lookups[i] = l
		}
	})
	results := make([]result[T], len(keys))
	for i, key := range keys {
		results[i] = c.judge(key, lookups[i])
	}
	return results
}

func (c *Cache[T]) judge(key string, l lookup) result[T] {
	absent := l.absent != nil && l.absent() // also on a hit: this is how the filter's layout is learnt
	text, err := l.value.Result()
	switch {
	case err == nil:
		return c.judgeHit(key, text, l)
	case redis.HasErrorPrefix(err, "WRONGTYPE"):
		return result[T]{state: answered, err: fmt.Errorf("cacheaside: %q is not a string: give its cache format: json in the daemon's config", key)}
	case !errors.Is(err, redis.Nil):
		c.counts.misses.Add(1)
		return result[T]{state: unreachable}
	case absent:
		return c.reject()
	}
	c.counts.misses.Add(1)
	return result[T]{}
}

func (c *Cache[T]) judgeHit(key, text string, l lookup) result[T] {
	isNull, freshFor := text == c.options.NullMarker, c.options.LocalTTL
	if l.ttl != nil && l.ttl.Val() != noExpiry {
		left := l.ttl.Val()
		if !isNull && c.options.Grace > 0 {
			if left -= c.options.Grace; left < 0 {
				c.counts.staleHits.Add(1)
				return result[T]{state: stale}
			}
		}
		freshFor = min(freshFor, left)
	}
	r := c.decode(key, text)
	if isNull {
		c.counts.nullHits.Add(1)
	} else {
		c.counts.hits.Add(1)
		c.filter.sawHit()
	}
	if l.ticket.valid() && (isNull || r.err == nil) {
		c.local.put(key, l.ticket, &entry[T]{value: r.value, err: r.err, size: len(text)}, freshFor)
	}
	return r
}

// noExpiry is what go-redis makes of PTTL's answer for a key that never expires.
const noExpiry time.Duration = -1

// decode leaves a value that it cannot read in place: it may be right for another application.
func (c *Cache[T]) decode(key, text string) result[T] {
	if text == c.options.NullMarker {
		return result[T]{state: answered, err: ErrNotFound}
	}
	value, err := c.options.Decode(text)
	if err != nil {
		return result[T]{state: answered, err: fmt.Errorf("cacheaside: the value of %q does not fit %T; all who write the key must use one format: %w", key, value, err)}
	}
	return result[T]{state: answered, value: value}
}

func (c *Cache[T]) reject() result[T] {
	c.counts.rejected.Add(1)
	c.filter.sawAbsent()
	return result[T]{state: answered, err: ErrNotFound}
}
