package main

import (
	"context"
	"errors"

	"github.com/cachesync/cachesync/bloomstore"
	"github.com/cachesync/cachesync/internal/load"
	"github.com/cachesync/cachesync/internal/slot"
	"github.com/cachesync/cachesync/internal/testserver"
	"github.com/cachesync/cachesync/sync/checkpoint"
	"github.com/cachesync/cachesync/sync/lease"
	"github.com/cachesync/cachesync/sync/pins"
)

// busySlots returns the slots of the daemon's own keys and of some hot rows.
func (r *rig) busySlots() []int {
	keys := []string{lease.Key(database), checkpoint.Key(database), pins.Key(database), "probe:1", bloomstore.Keys{Name: database, Cache: load.CacheName}.Segment(0)}
	for range 10 {
		keys = append(keys, load.Key(1+r.random.Int64N(100)))
	}
	var slots []int
	for _, key := range keys {
		slots = append(slots, slot.Of(key))
	}
	return slots
}

// moveSlots calls pause while the keys are still with the old masters, and again once they have left.
func (r *rig) moveSlots(ctx context.Context, slots []int, to *testserver.Redis, pause func()) error {
	migrations := map[int]*testserver.Migration{}
	for _, slot := range slots {
		owner, _, err := r.cluster.Shard(ctx, slot)
		if err == nil && owner != to && migrations[slot] == nil {
			migrations[slot], err = r.cluster.BeginMigration(ctx, slot, to)
		}
		if err != nil {
			return err
		}
	}
	for _, step := range []func(*testserver.Migration, context.Context) error{(*testserver.Migration).MoveKeys, (*testserver.Migration).Finish} {
		pause()
		for _, migration := range migrations {
			if err := step(migration, ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *rig) reshard(ctx context.Context) error {
	to, _, err := r.pickShard(ctx)
	if err != nil {
		return err
	}
	r.afterwards(r.cluster.AwaitSettled)
	return r.moveSlots(ctx, r.busySlots(), to, r.lingerBriefly)
}

// addShard also drains and removes the shard afterwards.
func (r *rig) addShard(ctx context.Context) error {
	heir, _, err := r.pickShard(ctx)
	if err != nil {
		return err
	}
	added, err := r.cluster.AddShard(ctx)
	if err != nil {
		return err
	}
	slots := r.busySlots()
	r.afterwards(func(ctx context.Context) error {
		return errors.Join(r.cluster.AwaitSettled(ctx), r.moveSlots(ctx, slots, heir, func() {}),
			r.cluster.RemoveShard(ctx, added), r.cluster.AwaitSettled(ctx), r.probe(ctx))
	})
	return r.moveSlots(ctx, slots, added, r.lingerBriefly)
}
