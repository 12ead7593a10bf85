// Package learn finds a cache's hot keys from Redis's own access counts, and remembers them.
package learn

import (
	"bytes"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/internal/redisconn"
	"github.com/cachesync/cachesync/sync/cache"
	"github.com/cachesync/cachesync/sync/sweep"
)

const formatVersion = 1

// stored is a remembered ranking, in gob, since keys need not be text.
type stored struct {
	Version int
	Keys    []string
}

// Key is the Redis key of a cache's remembered ranking.
func Key(name, cacheName string) string { return cache.OwnPrefix + name + ":learned:" + cacheName }

// Load returns the remembered ranking, which is empty if there is none that can be read.
func Load(ctx context.Context, client redis.Cmdable, name, cacheName string) ([]string, error) {
	text, err := client.Get(ctx, Key(name, cacheName)).Bytes()
	if err != nil && !errors.Is(err, redis.Nil) {
		return nil, err
	}
	var ranking stored
	if gob.NewDecoder(bytes.NewReader(text)).Decode(&ranking) == nil && ranking.Version == formatVersion {
		return ranking.Keys, nil
	}
	return nil, nil
}

// Save remembers a ranking.
func Save(ctx context.Context, client redis.Cmdable, name, cacheName string, keys []string) error {
	var text bytes.Buffer
	if err := gob.NewEncoder(&text).Encode(stored{formatVersion, keys}); err != nil {
		return err
	}
	return client.Set(ctx, Key(name, cacheName), text.Bytes(), 0).Err()
}

type scored struct {
	key   string
	score int64 // higher is hotter
}

// Rank returns up to limit keys: the cached ones, hottest first, and then remembered ones,
// so that a Redis that has lost its keys does not take the ranking with it.
func Rank(ctx context.Context, server *redisconn.Server, c *cache.Bound, pace sweep.Pace, limit int, remembered []string) ([]string, error) {
	var hot []scored
	trim := func() {
		slices.SortFunc(hot, func(a, b scored) int { return cmp.Or(cmp.Compare(b.score, a.score), cmp.Compare(a.key, b.key)) })
		hot = hot[:min(len(hot), limit)]
	}
	meter := meter{client: server.Client, subcommand: "idletime"}
	err := sweep.Walk(ctx, server, c, pace, 1, func(ctx context.Context, keys []string) error {
		scores, err := meter.score(ctx, keys)
		if hot = append(hot, scores...); len(hot) > 2*limit {
			trim()
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	trim()

	var ranking []string
	seen := map[string]bool{}
	add := func(key string) {
		if len(ranking) < limit && !seen[key] && c.Fits(key) {
			ranking, seen[key] = append(ranking, key), true
		}
	}
	for _, s := range hot {
		add(s.key)
	}
	for _, key := range remembered {
		add(key)
	}
	return ranking, nil
}

// meter reads idle times or, under an LFU policy, which keeps none, access counts. OBJECT changes neither.
type meter struct {
	client     redis.Cmdable
	subcommand string
}

func (m *meter) score(ctx context.Context, keys []string) ([]scored, error) {
	pipe := m.client.Pipeline()
	replies := make([]*redis.IntCmd, len(keys))
	for i, key := range keys {
		replies[i] = redis.NewIntCmd(ctx, "object", m.subcommand, key)
		replies[i].SetFirstKeyPos(2)
		_ = pipe.Process(ctx, replies[i]) // only queues
	}
	_, _ = pipe.Exec(ctx) // each reply is checked below
	var scores []scored
	for i, reply := range replies {
		switch value, err := reply.Result(); {
		case errors.Is(err, redis.Nil):
		case redisconn.Refused(err) && m.subcommand == "idletime":
			m.subcommand = "freq"
			return m.score(ctx, keys)
		case err != nil:
			return nil, fmt.Errorf("warmup.learn needs OBJECT IDLETIME or OBJECT FREQ: %w", err)
		case m.subcommand == "idletime":
			scores = append(scores, scored{keys[i], -value})
		default:
			scores = append(scores, scored{keys[i], value})
		}
	}
	return scores, nil
}
