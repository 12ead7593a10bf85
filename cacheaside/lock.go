package cacheaside

import (
	"context"
	"crypto/rand"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/internal/pause"
)

// Each script takes the key and its lock, then the owner's token, the grace and the null marker.
// They are sent as text, since a pipeline cannot recover from NOSCRIPT. All are safe to repeat.
const (
	scriptStart = `local value = redis.call('GET', KEYS[1])
local left = redis.call('PTTL', KEYS[1])
local fresh = value and (left < 0 or left >= tonumber(ARGV[2]) or value == ARGV[3])
local mine = redis.call('GET', KEYS[2]) == ARGV[1]
`
	// acquireScript takes the lock unless the value is fresh. It returns whether it has the lock, and
	// any value. If Redis refuses writes, an old value is served rather than loaded by every caller.
	acquireScript = scriptStart + `if not (mine or fresh) then
	local reply = redis.pcall('SET', KEYS[2], ARGV[1], 'NX', 'PX', ARGV[4])
	if reply and reply.err and not value then return reply end
	mine = reply and reply.ok
end
return {mine and 1 or 0, value}`
	// storeScript releases the lock, and stores a value only if the lock was still held and
	// nobody, such as the daemon, has stored a fresh one.
	storeScript = scriptStart + `if not mine then return 0 end
redis.call('DEL', KEYS[2])
if fresh then return 0 end
redis.call('SET', KEYS[1], ARGV[4], 'PX', ARGV[5])
return 1`
	// releaseScript returns any value.
	releaseScript = scriptStart + `if mine then redis.call('DEL', KEYS[2]) end
return value`
	renewScript = scriptStart + `return mine and redis.call('PEXPIRE', KEYS[2], ARGV[4]) or 0`
)

// owner takes and gives up locks under one token. The daemon and Invalidate delete a key's lock
// when its row changes, so a lock that is still held says that the row has not.
type owner[T any] struct {
	*Cache[T]
	token string
}

func (c *Cache[T]) newOwner() owner[T] { return owner[T]{c, rand.Text()} }

func (o owner[T]) eval(ctx context.Context, pipe redis.Pipeliner, script, key string, args ...any) *redis.Cmd {
	args = append([]any{o.token, o.options.Grace.Milliseconds(), o.options.NullMarker}, args...)
	return pipe.Eval(ctx, script, []string{key, o.lockOf(key)}, args...)
}

// evalEach runs a script for each key, even if the caller has given up.
func (o owner[T]) evalEach(ctx context.Context, script string, keys []string, args ...any) []*redis.Cmd {
	replies := make([]*redis.Cmd, len(keys))
	o.link.pipeline(context.WithoutCancel(ctx), func(pipe redis.Pipeliner) {
		for i, key := range keys {
			replies[i] = o.eval(ctx, pipe, script, key, args...)
		}
	})
	return replies
}

// claim is the outcome of asking for a key's lock.
type claim struct {
	err    error // from Redis
	locked bool
	cached bool
	text   string
	absent bool // by the filter
}

func (o owner[T]) acquire(ctx context.Context, keys []string) []claim {
	replies, absent := make([]*redis.Cmd, len(keys)), make([]func() bool, len(keys))
	o.link.pipeline(ctx, func(pipe redis.Pipeliner) {
		for i, key := range keys {
			replies[i] = o.eval(ctx, pipe, acquireScript, key, o.options.LockTTL.Milliseconds())
			absent[i] = o.filter.queue(ctx, pipe, key)
		}
	})
	claims := make([]claim, len(keys))
	for i := range claims {
		reply, err := replies[i].Slice()
		claims[i] = claim{err: err, absent: absent[i]()}
		if len(reply) == 2 {
			claims[i].locked = reply[0] == int64(1)
			claims[i].text, claims[i].cached = reply[1].(string)
		}
	}
	return claims
}

// keepLocks renews the locks of keys until stop is called or ctx ends.
func (o owner[T]) keepLocks(ctx context.Context, keys []string) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var renewer sync.WaitGroup
	renewer.Go(func() {
		for pause.For(ctx, o.options.LockTTL/3) == nil {
			o.evalEach(ctx, renewScript, keys, o.options.LockTTL.Milliseconds())
		}
	})
	return func() {
		cancel()
		renewer.Wait()
	}
}
