package integration

import (
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/internal/harness"
)

// check says what is wrong, or nil. Pass it to env.now or env.eventually.
type check = func() error

// set stores a string as an application would; a ttl of 0 is none.
func (e *env) set(key, value string, ttl time.Duration) {
	e.t.Helper()
	must(e.t, e.redis.Set(e.ctx, key, value, ttl).Err())
}

// holds checks that key is exactly this string.
func (e *env) holds(key, want string) check {
	return func() error {
		got, err := e.redis.Get(e.ctx, key).Result()
		if errors.Is(err, redis.Nil) {
			return fmt.Errorf("%s is missing, want %s", key, want)
		}
		if err == nil && got != want {
			return fmt.Errorf("%s holds %s, want %s", key, got, want)
		}
		return err
	}
}

// holdsHash checks that key is a hash of exactly these fields.
func (e *env) holdsHash(key string, want map[string]string) check {
	return func() error {
		got, err := e.redis.HGetAll(e.ctx, key).Result()
		if err == nil && !maps.Equal(got, want) {
			return fmt.Errorf("%s holds %v, want %v", key, got, want)
		}
		return err
	}
}

// gone checks that none of the keys exists.
func (e *env) gone(keys ...string) check {
	return e.eachTTL(keys, "no key", func(ttl time.Duration) bool { return ttl == missingKeyTTL })
}

// neverExpires checks that the keys exist without a TTL.
func (e *env) neverExpires(keys ...string) check {
	return e.eachTTL(keys, "a key without TTL", func(ttl time.Duration) bool { return ttl == noTTL })
}

// expiresIn checks that the keys exist with a TTL from low to high.
func (e *env) expiresIn(low, high time.Duration, keys ...string) check {
	return e.eachTTL(keys, fmt.Sprintf("%s to %s", low, high), func(ttl time.Duration) bool { return low <= ttl && ttl <= high })
}

// What go-redis makes of PTTL's two special answers.
const (
	noTTL         time.Duration = -1
	missingKeyTTL time.Duration = -2
)

func (e *env) eachTTL(keys []string, want string, ok func(time.Duration) bool) check {
	return func() error {
		ttls, err := harness.TTLs(e.ctx, e.redis, keys)
		for i, ttl := range ttls {
			if ok(ttl) {
				continue
			}
			if ttl == missingKeyTTL {
				return fmt.Errorf("%s is missing, want %s", keys[i], want)
			}
			return fmt.Errorf("%s holds %q with PTTL %s, want %s", keys[i], e.redis.Get(e.ctx, keys[i]).Val(), ttl, want)
		}
		return err
	}
}

// filterPasses checks that the cache's filter answers maybe for every key.
func (e *env) filterPasses(cache string, keys ...string) check {
	return func() error {
		rejected, err := e.app.Rejected(e.ctx, cache, keys)
		if len(rejected) > 0 {
			return fmt.Errorf("the filter rejects %d of %d keys, the first being %s", len(rejected), len(keys), rejected[0])
		}
		return err
	}
}

// filterRejects checks that the cache's filter answers absent for at least nine keys in ten.
func (e *env) filterRejects(cache string, keys ...string) check {
	return func() error {
		rejected, err := e.app.Rejected(e.ctx, cache, keys)
		if err == nil && len(rejected)*10 < len(keys)*9 {
			return fmt.Errorf("the filter rejects only %d of %d absent keys", len(rejected), len(keys))
		}
		return err
	}
}

// answers checks the status code of a path on the daemon's status server.
func answers(daemon *harness.Daemon, path string, want int) check {
	return func() error {
		if status, body := daemon.Get(path); status != want {
			return fmt.Errorf("%s answers %d %s, want %d", path, status, body, want)
		}
		return nil
	}
}
