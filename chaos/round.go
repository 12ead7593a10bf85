package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/bloomstore"
	"github.com/cachesync/cachesync/internal/harness"
	"github.com/cachesync/cachesync/internal/load"
)

// probeCount is enough pinned keys for each shard to have some.
const probeCount = 20

// promisedRecovery is not enforced, as a busy machine can take longer.
const promisedRecovery = 5 * time.Second

// round is one fault that was survived.
type round struct {
	load.Outcome
	load     *load.Load
	recovery time.Duration
	swept    bool
	logs     string // if the recovery was slow
}

// survive runs one fault under load. The writers are held from the recovery on, and the keys
// are compared before the next fault: a later change, sweep or flush would hide a loss.
func (r *rig) survive(ctx context.Context, fault kind) (result round, err error) {
	result.load = r.load
	r.mysql.writers.open()
	r.lingerBriefly()
	if err := fault.strike(r, ctx); err != nil {
		return result, fmt.Errorf("it did not fire: %w", err)
	}
	struck := time.Now()
	if err := r.probe(ctx); err != nil {
		return result, fmt.Errorf("no recovery: %w", err)
	}
	if result.recovery = time.Since(struck); result.recovery > promisedRecovery {
		result.logs = r.logs()
	}

	r.mysql.writers.shut()
	lastFill := time.Now().Add(maxStall)
	if err := r.tidy(ctx); err != nil {
		return result, fmt.Errorf("tidying up: %w", err)
	}
	time.Sleep(time.Until(lastFill))
	if err := r.awaitLeader(ctx); err != nil {
		return result, err
	}
	if result.Outcome, err = r.compare(ctx); err != nil {
		return result, err
	}
	if result.swept, err = r.sweptAgain(ctx); result.swept && !fault.maySweep {
		return result, errors.New("the cache was swept, though the stream could have resumed")
	}
	return result, err
}

// probe commits a change, and returns once every shard shows it in keys that are still pinned.
func (r *rig) probe(ctx context.Context) error {
	version := fmt.Sprint(time.Now().UnixNano())
	if err := patiently(ctx, func() error { return r.mysql.exec(ctx, "UPDATE probes SET version = "+version) }); err != nil {
		return err
	}
	keys, client := harness.Keys("probe:%d", 1, probeCount), r.redis
	// After a failover the application's client has its own recovery, which is not the one to time.
	if promoted := r.promoted; promoted != nil && r.mode == cluster {
		client = redis.NewClusterClient(&redis.ClusterOptions{Protocol: 2, ClusterSlots: promoted.Slots})
		defer client.Close()
	} else if promoted != nil {
		client = promoted.Client
	}
	return patiently(ctx, func() error {
		replies, err := client.Pipelined(ctx, func(pipe redis.Pipeliner) error {
			for _, key := range keys {
				pipe.HGet(ctx, key, "version")
				pipe.TTL(ctx, key)
			}
			return nil
		})
		for i := 0; i < len(keys) && (err == nil || errors.Is(err, redis.Nil)); i++ {
			if got, ttl := replies[2*i].(*redis.StringCmd).Val(), replies[2*i+1].(*redis.DurationCmd).Val(); got != version || ttl >= 0 {
				return fmt.Errorf("%s has version %q and TTL %s, want %s and none", keys[i], got, ttl, version)
			}
		}
		return err
	})
}

// compare waits for every key to be right. With the writers held and no TTLs, one that the
// daemon has lost track of stays stale, however long the wait.
func (r *rig) compare(ctx context.Context) (outcome load.Outcome, err error) {
	err = patiently(ctx, func() (err error) {
		if err = r.filterIsTrusted(ctx); err == nil {
			outcome, err = r.load.Compare(ctx)
		}
		return errors.Join(err, outcome.Err())
	})
	return outcome, err
}

// filterIsTrusted asks about IDs far beyond the load's, which in time leaves none of its own absent.
func (r *rig) filterIsTrusted(ctx context.Context) error {
	const far = 1 << 30
	reader := bloomstore.NewReader(bloomstore.Keys{Name: database, Cache: load.CacheName})
	absent, err := reader.Absent(ctx, r.redis, []string{load.Key(far), load.Key(far + 1), load.Key(far + 2)})
	if err == nil && !slices.Contains(absent, true) {
		return errors.New("the filter is not trusted again")
	}
	return err
}
