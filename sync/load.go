package sync

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/cachesync/cachesync/sync/cache"
)

const (
	lookupTimeout = 30 * time.Second
	// loadTries is how often keys are read again while changes keep overtaking the SELECT.
	loadTries = 3

	// shortPart is how many writes a load queues at a time while changes are arriving.
	shortPart = 32
)

// load reads rows by SELECT so that they can be written without undoing the stream.
//
// From begin it watches its keys. After the SELECT it waits for the stream to reach the binlog's
// end. A key that the stream did not touch by then still has the row that was read, and any later
// change is queued after it. For one that it did touch, the stream's word stands.
type load struct {
	s     *session
	c     *cacheState
	bound *cache.Bound
	keys  []string
	// recent is the keys that changed within the window, whose commits a SELECT may not see yet.
	recent map[string]time.Time
	latest time.Time

	// Under queue.mu:
	watched map[string]*overtaking // made at the cache's first change; a key has nil until the stream touches it
	spoiled cache.Scope            // changes without row events since begin
}

// overtaking is the stream's last word on a key that is being loaded.
type overtaking struct {
	known bool
	row   cache.Row
}

// beginLoad starts to watch keys, which must not be changed. The caller ends the load.
func (s *session) beginLoad(c *cacheState, keys []string) *load {
	l := &load{s: s, c: c, keys: keys, recent: map[string]time.Time{}}
	s.queue.locked(func() {
		now := time.Now()
		l.bound, l.latest = s.bound(c), c.guard.UnsaidAt(now)
		c.loads = append(c.loads, l)
		for _, key := range keys {
			if changed := c.guard.ChangedAt(key, now); !changed.IsZero() {
				l.recent[key] = changed
				if changed.After(l.latest) {
					l.latest = changed
				}
			}
		}
		if l.latest.After(now) { // the guard rounds times up
			l.latest = now
		}
	})
	return l
}

func (l *load) end() {
	l.s.queue.locked(func() { l.c.loads = slices.DeleteFunc(l.c.loads, func(other *load) bool { return other == l }) })
}

// overtakeLoads tells the loads in flight of a change. The caller holds queue.mu.
func (c *cacheState) overtakeLoads(key []byte, word overtaking) {
	for _, l := range c.loads {
		if l.watched == nil {
			l.watched = make(map[string]*overtaking, len(l.keys))
			for _, key := range l.keys {
				l.watched[key] = nil
			}
		}
		if _, watched := l.watched[string(key)]; watched {
			kept := word
			kept.row.Value = bytes.Clone(word.row.Value)
			l.watched[string(key)] = &kept
		}
	}
}

// awaitVisible returns once a SELECT would see the keys' last changes.
func (l *load) awaitVisible(ctx context.Context) error {
	if l.latest.IsZero() {
		return nil
	}
	return l.s.awaitVisible(ctx, l.latest)
}

// read returns the rows of some of the load's keys, in their order, once the stream has caught up with them.
func (l *load) read(ctx context.Context, keys []string, rekeys *cache.Rekeys) (rows []cache.Row, err error) {
	if err := l.awaitVisible(ctx); err != nil || len(keys) == 0 {
		return nil, err
	}
	began := time.Now()
	err = l.s.lookups.with(ctx, func() error {
		ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
		defer cancel()
		rows, err = l.bound.Lookup(ctx, l.s.mysql.DB, keys, rekeys)
		return err
	})
	if err != nil {
		return nil, err
	}
	l.c.reads.Add(uint64(len(keys)))
	if len(l.recent) > 0 && !l.s.mysql.Source.KnowsVisibility() {
		l.s.queue.locked(func() {
			for _, key := range keys {
				l.c.guard.FollowUp(key, l.recent[key], began)
			}
		})
	}
	return rows, l.s.awaitStream(ctx)
}

// commit calls decide for 0 to count-1 under queue.mu, and returns once what that queued is in Redis.
// While changes are arriving it sends a few at a time, so that none of those waits behind them all.
//
// If a change without row events came meanwhile, the rows may be out of date. Unless this is the last
// try, commit then stops and reports so. The last try writes, and has a sweep follow it.
func (l *load) commit(ctx context.Context, lastTry bool, count int, decide func(i int)) (committed bool, err error) {
	q := l.s.queue
	for next := 0; next < count; {
		var spoiled cache.Scope
		part := l.s.stride.Size(shortPart, cache.MaxBatchKeys)
		q.locked(func() {
			err = q.awaitRoom(min(count-next, part))
			if spoiled = l.spoiled; err != nil || spoiled != 0 && !lastTry {
				return
			}
			before := q.batch.Len()
			if before-q.loaded >= shortPart { // the stream is busy in bulk
				part = cache.MaxBatchKeys
			}
			for ; next < count && q.batch.Len()-before < part; next++ {
				decide(next)
			}
			q.loaded += q.batch.Len() - before
		})
		if err != nil || spoiled != 0 && !lastTry {
			return false, err
		}
		if spoiled != 0 {
			l.c.sweeps.request(spoiled, "rows changed while they were read")
		}
		if err := q.flush(ctx); err != nil {
			return false, err
		}
	}
	return true, nil
}

// current returns a key's row as of now, which the stream may know better than the SELECT that gave read,
// or not know. The caller holds queue.mu.
func (l *load) current(key string, read cache.Row) (row cache.Row, known bool) {
	if word := l.watched[key]; word != nil {
		return word.row, word.known
	}
	return read, true
}
