package testserver

import (
	"context"
	"errors"
	"strings"
)

// IsMaster reports whether the server runs and is no replica.
func (r *Redis) IsMaster(ctx context.Context) bool {
	return strings.Contains(r.Client.Info(ctx, "replication").Val(), "role:master")
}

// AwaitMaster returns once a replica has been promoted.
func (r *Redis) AwaitMaster(ctx context.Context) error {
	return r.awaitReply(ctx, "role:master", "INFO", "replication")
}

// AwaitSynced returns once the server is a replica that follows its master.
func (r *Redis) AwaitSynced(ctx context.Context) error {
	return r.awaitReply(ctx, "master_link_status:up", "INFO", "replication")
}

// FallBehind makes a replica get no more of its master's writes, until CatchUp. It can still be promoted.
func (r *Redis) FallBehind(ctx context.Context) error {
	return errors.Join(
		r.Client.ConfigSet(ctx, "masterauth", "wrong").Err(),
		r.Client.ClientKillByFilter(ctx, "TYPE", "master").Err())
}

// CatchUp undoes FallBehind, also in the file that a promotion has rewritten.
func (r *Redis) CatchUp(ctx context.Context) error {
	return errors.Join(r.Client.ConfigSet(ctx, "masterauth", "").Err(), r.Client.ConfigRewrite(ctx).Err())
}

// Follow makes the server a replica of master, as the sentinels would some seconds later.
func (r *Redis) Follow(ctx context.Context, master *Redis) error {
	if err := r.Client.Do(ctx, "REPLICAOF", loopback, master.Port).Err(); err != nil {
		return err
	}
	if err := r.Client.ConfigRewrite(ctx).Err(); err != nil {
		return err
	}
	return r.AwaitSynced(ctx)
}

// SwitchOver has the sentinels promote the replica while the master lives and takes writes.
func (s *Sentinel) SwitchOver(ctx context.Context) error {
	replica := s.Replica()
	// It is refused while the sentinel has no fresh word of the replica.
	if err := s.Sentinels[0].awaitReply(ctx, "OK", "SENTINEL", "FAILOVER", MasterName); err != nil {
		return err
	}
	return s.AwaitNamed(ctx, replica)
}

// AwaitNamed returns once every sentinel names node as the master.
func (s *Sentinel) AwaitNamed(ctx context.Context, node *Redis) error {
	for _, sentinel := range s.Sentinels {
		if err := sentinel.awaitReply(ctx, "address="+node.Addr, "INFO", "sentinel"); err != nil {
			return err
		}
	}
	return nil
}
