package sync

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cachesync/cachesync/sync/cache"
	"github.com/cachesync/cachesync/sync/writer"
)

// errNoRoom ends a warm-up, which is not tried again.
var errNoRoom = errors.New("there is no room in Redis")

// warming is how long warmed keys live.
type warming struct {
	lifetime cache.Lifetime
	pin      bool
	pinUntil time.Time
}

// warm stores the present rows of keys, and returns how many of them have one.
func (s *session) warm(ctx context.Context, c *cacheState, keys []string, how warming) (written int, err error) {
	lastRefusal := s.refusals.Load()
	for len(keys) > 0 {
		count, err := s.stride.Next(ctx, c.Lookups(), len(keys))
		if err != nil {
			return written, err
		}
		for try, left := 1, keys[:count]; len(left) > 0 && try <= loadTries; try++ {
			var stored int
			if stored, left, err = s.warmBatch(ctx, c, left, how, try == loadTries); err != nil {
				return written, err
			}
			if refusal := s.refusals.Load(); refusal != lastRefusal {
				return written, fmt.Errorf("%w: %w", errNoRoom, refusal.Err)
			}
			written += stored
		}
		keys = keys[count:]
	}
	return written, nil
}

// warmBatch also returns the keys that changed in a way that calls for another SELECT.
func (s *session) warmBatch(ctx context.Context, c *cacheState, keys []string, how warming, lastTry bool) (stored int, again []string, err error) {
	l := s.beginLoad(c, keys)
	defer l.end()
	if !l.bound.Renders() {
		return 0, nil, errors.Join(fmt.Errorf("cache %q has no values to warm: it needs columns and a unique key", c.Name), l.bound.Problem)
	}
	rows, err := l.read(ctx, keys, nil)
	if err != nil {
		return 0, nil, err
	}
	if err := s.admit(ctx, c, keys, rows, how); err != nil {
		return 0, nil, err
	}
	committed, err := l.commit(ctx, lastTry, len(keys), func(i int) {
		key := keys[i]
		row, known := l.current(key, rows[i])
		pin, pinned := c.pinned[key]
		switch {
		case !known && lastTry && pinned:
			c.restore([]byte(key))
		case !known:
			again = append(again, key)
		case row.Exists && pinned && pin.end().IsZero():
			s.queue.batch.Add(writer.Store, []byte(key), row.Value, c.Spec.Format, 0)
		case row.Exists && pinned:
			s.queue.batch.Add(writer.Renew, []byte(key), row.Value, c.Spec.Format, c.ttlOf(pin))
		case row.Exists:
			s.queue.batch.Add(writer.Renew, []byte(key), row.Value, c.Spec.Format, c.spread.Next(how.lifetime))
		}
		if row.Exists {
			stored++
		}
	})
	if !committed {
		return 0, keys, err
	}
	return stored, again, err
}

// admit checks that Redis has room for the rows, and pins them if that is asked for.
func (s *session) admit(ctx context.Context, c *cacheState, keys []string, rows []cache.Row, how warming) error {
	pins, bytes := how.pin || !how.pinUntil.IsZero(), 0
	var pinning []string
	s.queue.locked(func() {
		for i, row := range rows {
			if _, present := c.pinned[keys[i]]; row.Exists && !present {
				bytes += len(keys[i]) + len(row.Value) + keyOverhead
			}
			if row.Exists && pins {
				pinning = append(pinning, keys[i])
			}
		}
	})
	if err := s.checkRoom(ctx, bytes, pins); err != nil || !pins {
		return err
	}
	return s.pin(ctx, c, pinning, how.pinUntil)
}
