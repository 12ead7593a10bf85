package cacheaside

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/internal/pause"
)

// A caller that waits for another's lock asks again after these pauses, doubling each time.
const (
	firstPoll = 2 * time.Millisecond
	lastPoll  = 50 * time.Millisecond
)

// loader returns the rows that exist.
type loader[T any] = func(ctx context.Context, keys []string) (map[string]T, error)

func asBatch[T any](load func(context.Context) (T, error)) loader[T] {
	return func(ctx context.Context, keys []string) (map[string]T, error) {
		value, err := load(ctx)
		return map[string]T{keys[0]: value}, err
	}
}

// fillShared is fill for one key, shared among the process's callers. A caller takes no answer
// from before it came, as it may have committed a change in between.
func (c *Cache[T]) fillShared(ctx context.Context, key string, load loader[T], redisIsDown bool) result[T] {
	came := time.Now()
	for ctx.Err() == nil {
		flight := c.flights.DoChan(key, func() (any, error) {
			ctx := context.WithoutCancel(ctx)
			if redisIsDown { // asking for the lock would only be a second wait
				var r result[T]
				c.newOwner().loadAndStore(ctx, []*job[T]{{key: key, result: &r}}, load)
				return r, nil
			}
			return c.fill(ctx, []string{key}, load)[0], nil
		})
		select {
		case shared := <-flight:
			if r := shared.Val.(result[T]); r.state == failed || !r.asOf.Before(came) {
				return r
			}
		case <-ctx.Done():
		}
	}
	return result[T]{state: failed, err: ctx.Err()}
}

// job is a key that is being filled.
type job[T any] struct {
	*result[T]
	key    string
	locked bool
}

// fill answers keys that were missing or stale. It loads those whose lock it gets, and only then
// waits for the others, so that overlapping batches cannot block each other.
func (c *Cache[T]) fill(ctx context.Context, keys []string, load loader[T]) []result[T] {
	results, jobs := make([]result[T], len(keys)), make([]*job[T], len(keys))
	for i, key := range keys {
		jobs[i] = &job[T]{key: key, result: &results[i]}
	}
	patience := c.options.LoadQueue + c.options.LoadTimeout + c.options.LockTTL
	began := time.Now()
	for wait := firstPoll; len(jobs) > 0; wait = min(2*wait, lastPoll) {
		if jobs = c.newOwner().attempt(ctx, jobs, load); len(jobs) == 0 {
			break
		}
		err := pause.For(ctx, wait)
		if c.closed.Load() {
			err = ErrClosed
		} else if time.Since(began) > patience {
			err = fmt.Errorf("cacheaside: another caller's load did not end in %s: %w", patience, context.DeadlineExceeded)
		}
		if err != nil {
			fail(jobs, err)
			break
		}
	}
	return results
}

// attempt asks for each job's lock once, and returns the jobs that must wait for another's load.
func (o owner[T]) attempt(ctx context.Context, jobs []*job[T], load loader[T]) (waiting []*job[T]) {
	var loading []*job[T]
	var needless []string
	asked := time.Now()
	for i, claim := range o.acquire(ctx, keysOf(jobs)) {
		j := jobs[i]
		switch {
		case claim.cached && !claim.locked:
			*j.result = o.decode(j.key, claim.text)
		case claim.absent && !claim.cached:
			if *j.result = o.reject(); claim.locked {
				needless = append(needless, j.key)
			}
		case claim.locked || claim.err != nil:
			j.locked = claim.locked
			loading = append(loading, j)
		default:
			waiting = append(waiting, j)
		}
		j.asOf = asked
	}
	o.evalEach(ctx, releaseScript, needless)
	if len(loading) > 0 {
		o.loadAndStore(ctx, loading, load)
	}
	return waiting
}

// loadAndStore answers every job. It stores nothing for one without a lock.
func (o owner[T]) loadAndStore(ctx context.Context, jobs []*job[T], load loader[T]) {
	var locked []*job[T]
	for _, j := range jobs {
		if j.locked {
			locked = append(locked, j)
		}
	}
	rows, began, err := o.loadHolding(ctx, keysOf(jobs), keysOf(locked), load)
	if err != nil {
		fail(jobs, err)
		o.giveUp(ctx, locked)
		return
	}
	for _, j := range jobs {
		value, found := rows[j.key]
		if *j.result = (result[T]{state: answered, value: value, asOf: began}); !found {
			j.err = ErrNotFound
			o.filter.sawAbsent()
		}
	}
	o.store(ctx, locked)
}

// loadHolding runs load behind the gate while it keeps the locks.
func (o owner[T]) loadHolding(ctx context.Context, keys, locked []string, load loader[T]) (rows map[string]T, began time.Time, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(o.life, cancel)()
	defer o.keepLocks(ctx, locked)()
	err = o.gate.pass(ctx, func(ctx context.Context) (err error) {
		defer context.AfterFunc(ctx, cancel)() // a load that overstays loses its locks
		o.counts.loads.Add(1)
		began = time.Now()
		if rows, err = load(ctx, keys); errors.Is(err, ErrNotFound) || errors.Is(err, sql.ErrNoRows) {
			rows, err = nil, nil
		}
		return err
	})
	switch {
	case errors.Is(err, ErrOverloaded):
		o.counts.overloads.Add(1)
	case err != nil:
		o.counts.loadErrors.Add(1)
	}
	return rows, began, err
}

// giveUp releases the locks of a failed load. What Redis still holds, an old value say, is the answer.
func (o owner[T]) giveUp(ctx context.Context, jobs []*job[T]) {
	asked := time.Now()
	for i, reply := range o.evalEach(ctx, releaseScript, keysOf(jobs)) {
		if text, err := reply.Text(); err == nil {
			*jobs[i].result = o.decode(jobs[i].key, text)
			jobs[i].asOf = asked
		}
	}
}

func (o owner[T]) store(ctx context.Context, jobs []*job[T]) {
	replies := make(map[*job[T]]*redis.Cmd, len(jobs))
	asked := time.Now()
	o.link.pipeline(context.WithoutCancel(ctx), func(pipe redis.Pipeliner) {
		for _, j := range jobs {
			if text, ttl, err := o.encode(j); err != nil {
				*j.result = result[T]{state: answered, err: fmt.Errorf("cacheaside: encoding the value of %q: %w", j.key, err), asOf: asked}
				o.eval(ctx, pipe, releaseScript, j.key)
			} else {
				replies[j] = o.eval(ctx, pipe, storeScript, j.key, text, ttl.Milliseconds())
			}
		}
	})
	for j, reply := range replies {
		if stored, _ := reply.Bool(); stored {
			j.asOf = asked
		} else {
			o.counts.refusedFills.Add(1)
		}
	}
}

func (c *Cache[T]) encode(j *job[T]) (text []byte, ttl time.Duration, err error) {
	if j.err != nil {
		return []byte(c.options.NullMarker), c.options.NullTTL, nil
	}
	text, err = c.options.Encode(j.value)
	if err == nil && string(text) == c.options.NullMarker {
		err = errors.New("it equals the null marker: choose another NullMarker")
	}
	return text, c.options.lifetime(), err
}

func fail[T any](jobs []*job[T], err error) {
	for _, j := range jobs {
		*j.result = result[T]{state: failed, err: err}
	}
}

func keysOf[T any](jobs []*job[T]) []string {
	keys := make([]string, len(jobs))
	for i, j := range jobs {
		keys[i] = j.key
	}
	return keys
}
