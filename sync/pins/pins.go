// Package pins stores which keys cachesync has made non-expiring, so that each can be given a TTL
// again, also after its cache has left the config.
//
// The set is one Redis hash. A field is a pinned key, and its value "CACHE TTL JITTER UNTIL" in
// milliseconds, where UNTIL is the Unix time at which the pin ends, or 0. The empty field holds the format version.
package pins

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/sync/cache"
	"github.com/cachesync/cachesync/sync/writer"
)

const (
	versionField  = ""
	formatVersion = "1"
	keysPerCall   = 1000
)

// ErrNewerFormat says that a later release wrote the set.
var ErrNewerFormat = errors.New("the pinned set in Redis was written by a newer cachesync: upgrade this one")

// Pin is what is kept about a pinned key.
type Pin struct {
	Cache    string
	Lifetime cache.Lifetime // for when it is released
	Until    time.Time      // zero if it is pinned for good
}

// Key is the Redis key of a name's pinned set.
func Key(name string) string { return cache.OwnPrefix + name + ":pinned" }

// Load reads the whole set.
func Load(ctx context.Context, client redis.Cmdable, name string) (map[string]Pin, error) {
	pinned := map[string]Pin{}
	for cursor := uint64(0); ; {
		fields, next, err := client.HScan(ctx, Key(name), cursor, "", keysPerCall).Result()
		if err != nil {
			return nil, fmt.Errorf("reading %s: %w", Key(name), err)
		}
		for field := range slices.Chunk(fields, 2) {
			if key, value := field[0], field[1]; key != versionField {
				pinned[key] = parsePin(value)
			} else if value != formatVersion {
				return nil, ErrNewerFormat
			}
		}
		if cursor = next; cursor == 0 {
			return pinned, nil
		}
	}
}

func parsePin(text string) Pin {
	pin, ttl, jitter, until := Pin{}, time.Hour.Milliseconds(), int64(0), int64(0)
	_, _ = fmt.Sscan(text, &pin.Cache, &ttl, &jitter, &until) // a damaged entry is still released
	pin.Lifetime = cache.Lifetime{TTL: time.Duration(ttl) * time.Millisecond, Jitter: time.Duration(jitter) * time.Millisecond}
	if until > 0 {
		pin.Until = time.UnixMilli(until)
	}
	return pin
}

// Store changes the set of one name. Its callers take turns.
type Store struct {
	Writer *writer.Writer
	Name   string

	spread cache.Spread
}

// Add records keys, before they lose their TTL.
func (s *Store) Add(ctx context.Context, keys []string, pin Pin) error {
	value := fmt.Sprint(pin.Cache, " ", pin.Lifetime.TTL.Milliseconds(), " ", pin.Lifetime.Jitter.Milliseconds(), " ", max(pin.Until.UnixMilli(), 0))
	for chunk := range slices.Chunk(keys, keysPerCall) {
		fields := []any{versionField, formatVersion}
		for _, key := range chunk {
			fields = append(fields, key, value)
		}
		if _, err := s.Writer.Must(ctx, writer.Cmd("hset", Key(s.Name), fields...)); err != nil {
			return err
		}
	}
	return nil
}

// Len is the number of keys that Redis has in the set.
func (s *Store) Len(ctx context.Context) (int, error) {
	replies, err := s.Writer.Must(ctx, writer.Cmd("hlen", Key(s.Name)))
	if err != nil {
		return 0, err
	}
	fields, err := replies[0].Int()
	return max(fields-1, 0), err
}

// Release gives each key that has no TTL a jittered one, and only then forgets it.
func (s *Store) Release(ctx context.Context, pinned map[string]Pin) error {
	for keys := range slices.Chunk(slices.Collect(maps.Keys(pinned)), keysPerCall) {
		err := s.Writer.Expire(ctx, keys, func(key string, left int64) int64 {
			if left >= 0 {
				return 0
			}
			return max(s.spread.Next(pinned[key].Lifetime).Milliseconds(), 1)
		})
		if err != nil {
			return err
		}
		fields := make([]any, len(keys))
		for i, key := range keys {
			fields[i] = key
		}
		if _, err := s.Writer.Must(ctx, writer.Cmd("hdel", Key(s.Name), fields...)); err != nil {
			return err
		}
	}
	left, err := s.Len(ctx)
	if err == nil && left == 0 {
		_, err = s.Writer.Must(ctx, writer.Cmd("unlink", Key(s.Name)))
	}
	return err
}
