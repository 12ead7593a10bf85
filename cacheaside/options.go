package cacheaside

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"regexp"
	"time"
)

// Options configures a Cache. Only Name is required; a zero field takes its default.
type Options[T any] struct {
	// Name is the name in the daemon's config, which by default is the database of its DSN.
	// Under any other name the daemon does not find the locks, and cannot refuse a stale fill.
	Name string
	// Filter is the name of the cache, in the daemon's config, whose Bloom filter to ask. Default: none.
	Filter string
	// Valid turns away impossible keys before anything is asked.
	Valid func(key string) bool

	// LocalPrefix turns on the in-process cache, for the keys that start with it.
	LocalPrefix string
	// LocalBytes bounds the in-process cache, counting values at their encoded size. Default: 32 MiB.
	LocalBytes int
	// LocalTTL is the longest that a value stays in the process. Default: 1 minute.
	LocalTTL time.Duration

	// TTL is the least time for which a loaded value is fresh. Default: 1 hour.
	TTL time.Duration
	// Jitter is the most that is added to TTL at random. Default: a sixth of TTL. Negative: none.
	Jitter time.Duration
	// Grace turns on logical expiry. Values are stored for this much longer, and one with less
	// than this left is still served while one caller reloads it.
	Grace time.Duration
	// NullMarker is stored for a row that does not exist. Default: __NULL__.
	NullMarker string
	// NullTTL is how long a null marker lives. Default: 1 minute.
	NullTTL time.Duration
	// Encode and Decode convert between a value and what Redis holds. Default: JSON.
	Encode func(T) ([]byte, error)
	Decode func(string) (T, error)

	// LockTTL is how long a dead holder keeps its lock. A live one renews it. Default: 2 seconds.
	LockTTL time.Duration
	// LoadTimeout ends the context of a load. Default: 10 seconds.
	LoadTimeout time.Duration
	// LoadsPerSecond is the most loads that this Cache starts in any second. Default: 1,000.
	LoadsPerSecond int
	// LoadQueue is how long a load may wait for its turn under that limit. Default: 250 ms.
	LoadQueue time.Duration
	// BreakerFailures is how many loads must fail in a row to open the breaker. Default: 5.
	BreakerFailures int
	// BreakerPause is how long an open breaker waits before it lets one load try. Default: 2 seconds.
	BreakerPause time.Duration
	// RedisTimeout bounds a round trip, with its retries. It cuts short the wait for a frozen
	// server only if the client has ContextTimeoutEnabled. Default: 1 second.
	RedisTimeout time.Duration
	// Fallback answers for a key whose load failed or was not allowed. Its answer is not cached.
	Fallback func(ctx context.Context, key string, cause error) (T, error)

	// Logger hears when a breaker opens or closes, and why the local cache is off. Default: slog.Default().
	Logger *slog.Logger
}

func (o *Options[T]) setDefaults() {
	o.LocalBytes = cmp.Or(o.LocalBytes, 32<<20)
	o.LocalTTL = cmp.Or(o.LocalTTL, time.Minute)
	o.TTL = cmp.Or(o.TTL, time.Hour)
	o.Jitter = max(cmp.Or(o.Jitter, o.TTL/6), 0)
	o.NullMarker = cmp.Or(o.NullMarker, "__NULL__")
	o.NullTTL = cmp.Or(o.NullTTL, time.Minute)
	o.LockTTL = cmp.Or(o.LockTTL, 2*time.Second)
	o.LoadTimeout = cmp.Or(o.LoadTimeout, 10*time.Second)
	o.LoadsPerSecond = cmp.Or(o.LoadsPerSecond, 1000)
	o.LoadQueue = cmp.Or(o.LoadQueue, 250*time.Millisecond)
	o.BreakerFailures = cmp.Or(o.BreakerFailures, 5)
	o.BreakerPause = cmp.Or(o.BreakerPause, 2*time.Second)
	o.RedisTimeout = cmp.Or(o.RedisTimeout, time.Second)
	o.Logger = cmp.Or(o.Logger, slog.Default())
	if o.Encode == nil && o.Decode == nil {
		o.Encode, o.Decode = encodeJSON[T], decodeJSON[T]
	}
}

var cacheName = regexp.MustCompile(`^[\w.-]*$`)

// check reports every problem at once. The defaults must be set.
func (o *Options[T]) check() error {
	var problems []error
	need := func(ok bool, format string, args ...any) {
		if !ok {
			problems = append(problems, fmt.Errorf("cacheaside: "+format, args...))
		}
	}
	need(o.Name != "", "Name is empty: use the name in the daemon's config, which by default is the database of its DSN")
	need(cacheName.MatchString(o.Filter), "Filter is %q: use the cache's name in the daemon's config, not its key", o.Filter)
	need(o.Encode != nil && o.Decode != nil, "set both Encode and Decode, or neither for JSON")
	for _, d := range []struct {
		name  string
		value time.Duration
	}{
		{"LocalTTL", o.LocalTTL}, {"TTL", o.TTL}, {"Grace", o.Grace}, {"NullTTL", o.NullTTL},
		{"LockTTL", o.LockTTL}, {"LoadTimeout", o.LoadTimeout}, {"LoadQueue", o.LoadQueue},
		{"BreakerPause", o.BreakerPause}, {"RedisTimeout", o.RedisTimeout},
	} {
		need(d.value == 0 || d.value >= time.Millisecond, "%s is %s: use a millisecond or more, as in 60 * time.Second", d.name, d.value)
	}
	need(o.LocalBytes > 0, "LocalBytes is negative: leave LocalPrefix empty to have no local cache")
	need(o.LoadsPerSecond > 0, "LoadsPerSecond is negative: use math.MaxInt for no limit")
	need(o.BreakerFailures > 0, "BreakerFailures is negative: use math.MaxInt for no breaker")
	return errors.Join(problems...)
}

// lifetime returns the TTL in Redis for a value that was just loaded.
func (o *Options[T]) lifetime() time.Duration { return o.TTL + rand.N(o.Jitter+1) + o.Grace }

// encodeJSON leaves <, > and & as they are, like the daemon.
func encodeJSON[T any](value T) ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(text.Bytes(), []byte("\n")), err
}

func decodeJSON[T any](text string) (value T, err error) {
	err = json.Unmarshal([]byte(text), &value)
	return value, err
}
