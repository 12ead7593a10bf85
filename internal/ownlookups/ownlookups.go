// Package ownlookups counts what this process adds to Redis's keyspace_hits and keyspace_misses,
// so that the audit, sweeps and samples can be left out of the applications' hit rate.
// It cannot see reads within scripts.
package ownlookups

import (
	"context"
	"errors"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

var hits, misses atomic.Uint64

// Watch counts the client's reads from now on. The client may be in use.
func Watch(client interface{ AddHook(redis.Hook) }) { client.AddHook(hook{}) }

// Hits returns how many reads of all watched clients found their key.
func Hits() uint64 { return hits.Load() }

// Misses returns how many did not.
func Misses() uint64 { return misses.Load() }

type hook struct{}

func (hook) DialHook(next redis.DialHook) redis.DialHook { return next }

func (hook) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		err := next(ctx, cmd)
		count(cmd, err) // the command is not given its error until the hooks have returned
		return err
	}
}

func (hook) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, cmds []redis.Cmder) error {
		err := next(ctx, cmds)
		for _, cmd := range cmds {
			count(cmd, cmd.Err())
		}
		return err
	}
}

func count(cmd redis.Cmder, err error) {
	found, isLookup := outcome(cmd)
	switch {
	case !isLookup:
	case err == nil && found, redis.HasErrorPrefix(err, "WRONGTYPE"):
		hits.Add(1)
	case err == nil, errors.Is(err, redis.Nil):
		misses.Add(1)
	}
}

// outcome reads a reply that is no error.
func outcome(cmd redis.Cmder) (found, isLookup bool) {
	const noSuchKey = -2
	switch cmd := cmd.(type) {
	case *redis.StringCmd:
		return cmd.Name() == "get" || cmd.Val() != "", cmd.Name() == "get" || cmd.Name() == "getrange"
	case *redis.MapStringStringCmd:
		return len(cmd.Val()) > 0, cmd.Name() == "hgetall"
	case *redis.DurationCmd:
		return cmd.Val() != noSuchKey, cmd.Name() == "pttl" || cmd.Name() == "ttl"
	}
	return false, false
}
