package main

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/cachesync/cachesync/internal/slot"
	"github.com/cachesync/cachesync/internal/testserver"
)

// pickShard returns a master and its replica, if it has one. On Cluster the seed picks among them.
func (r *rig) pickShard(ctx context.Context) (master, replica *testserver.Redis, err error) {
	switch r.mode {
	case sentinel:
		return r.sentinel.Master(), r.sentinel.Replica(), nil
	case cluster:
		return r.cluster.Shard(ctx, r.random.IntN(slot.Count))
	}
	return r.single, nil, nil
}

func (r *rig) flushRedis(ctx context.Context) error {
	master, _, err := r.pickShard(ctx)
	if err != nil {
		return err
	}
	return master.Client.FlushAll(ctx).Err()
}

// evict has Redis evict every key again and again, the daemon's own among them.
func (r *rig) evict(ctx context.Context) error {
	return r.withoutMemory(ctx, "allkeys-lru")
}

func (r *rig) fillRedis(ctx context.Context) error {
	return r.withoutMemory(ctx, "noeviction")
}

func (r *rig) withoutMemory(ctx context.Context, policy string) error {
	master, _, err := r.pickShard(ctx)
	if err != nil {
		return err
	}
	client := master.Client
	err = errors.Join(client.ConfigSet(ctx, "maxmemory-policy", policy).Err(), client.ConfigSet(ctx, "maxmemory", "1").Err())
	r.linger(2 * time.Second)
	if client.Set(ctx, "filler", "", time.Second).Err() == nil {
		err = errors.Join(err, errors.New("the server still had room"))
	}
	return errors.Join(err, client.ConfigSet(ctx, "maxmemory", "0").Err())
}

func (r *rig) restoreSnapshot(ctx context.Context) error {
	err := r.single.Client.Save(ctx).Err()
	r.linger(1500 * time.Millisecond)
	r.single.Kill()
	return errors.Join(err, r.single.Restart(ctx))
}

// demoteRedis makes it the replica of a master that never comes.
func (r *rig) demoteRedis(ctx context.Context) error {
	nobody, err := testserver.ReservePort()
	if err != nil {
		return err
	}
	defer nobody.Release()
	err = r.single.Client.Do(ctx, "REPLICAOF", "127.0.0.1", nobody.Number).Err()
	r.linger(4 * time.Second)
	return errors.Join(err, r.single.Client.Do(ctx, "REPLICAOF", "NO", "ONE").Err())
}

func (r *rig) stallRedis(context.Context) error {
	r.single.Signal(syscall.SIGSTOP)
	r.linger(5 * time.Second)
	r.single.Signal(syscall.SIGCONT)
	return nil
}

func (r *rig) cutRedis(context.Context) error {
	r.redisLink.Cut()
	return r.mendRedisLink()
}

func (r *rig) slowRedis(context.Context) error {
	r.redisLink.Delay(400 * time.Millisecond)
	return r.mendRedisLink()
}

func (r *rig) silenceRedis(context.Context) error {
	r.redisLink.Silence()
	return r.mendRedisLink()
}

// mendRedisLink does so after a time that is sometimes longer than the lease.
func (r *rig) mendRedisLink() error {
	r.linger(4 * time.Second)
	return r.redisLink.Mend()
}

// loseWrites lets a replica fall behind, and has depose bring about its promotion.
// The old master is revived, and follows it, only after the recovery.
func (r *rig) loseWrites(ctx context.Context, depose func(master, replica *testserver.Redis) error, revive func(master *testserver.Redis) error) error {
	master, replica, err := r.pickShard(ctx)
	if err != nil {
		return err
	}
	if replica == nil {
		return fmt.Errorf("the master %s has no replica", master.Addr)
	}
	if err := replica.FallBehind(ctx); err != nil {
		return err
	}
	r.linger(time.Second)
	r.afterwards(func(ctx context.Context) error {
		err := errors.Join(replica.CatchUp(ctx), revive(master))
		if r.mode == cluster {
			return errors.Join(err, master.AwaitSynced(ctx), r.cluster.AwaitSettled(ctx))
		}
		return errors.Join(err, master.Follow(ctx, replica))
	})
	if err := errors.Join(depose(master, replica), replica.AwaitMaster(ctx)); err != nil {
		return err
	}
	if r.promoted = replica; r.mode == cluster {
		return nil
	}
	return r.sentinel.AwaitNamed(ctx, replica)
}

func (r *rig) killMaster(ctx context.Context) error {
	return r.loseWrites(ctx,
		func(master, _ *testserver.Redis) error { master.Kill(); return nil },
		func(master *testserver.Redis) error { return master.Restart(ctx) })
}

// killMasterAfterLongLag loses writes from before the fill window, which only a rewind
// can mend: the window's own changes are rechecked after any reconnect.
func (r *rig) killMasterAfterLongLag(ctx context.Context) error {
	return r.loseWrites(ctx,
		func(master, _ *testserver.Redis) error { time.Sleep(2 * fillWindow); master.Kill(); return nil },
		func(master *testserver.Redis) error { return master.Restart(ctx) })
}

func (r *rig) freezeMaster(ctx context.Context) error {
	return r.loseWrites(ctx,
		func(master, _ *testserver.Redis) error { master.Signal(syscall.SIGSTOP); return nil },
		func(master *testserver.Redis) error { master.Signal(syscall.SIGCONT); return nil })
}

// switchOver promotes the replica while its master lives, so that no connection breaks.
func (r *rig) switchOver(ctx context.Context) error {
	return r.loseWrites(ctx,
		func(_, replica *testserver.Redis) error {
			if r.mode == cluster {
				return replica.Client.Do(ctx, "CLUSTER", "FAILOVER", "TAKEOVER").Err()
			}
			return r.sentinel.SwitchOver(ctx)
		},
		func(*testserver.Redis) error { return nil })
}
