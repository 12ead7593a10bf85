package testserver

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

// AddShard joins a new master that has no slots.
func (c *Cluster) AddShard(ctx context.Context) (*Redis, error) {
	node, err := StartRedis(ctx, c.nodeOptions)
	if err != nil {
		return nil, err
	}
	others := c.Nodes
	c.Nodes = append(c.Nodes, node)
	for _, other := range others {
		if err := node.Client.Do(ctx, "CLUSTER", "MEET", loopback, other.Port).Err(); err != nil {
			return nil, err
		}
	}
	for _, other := range others {
		if err := other.awaitReply(ctx, node.nodeID(ctx), "CLUSTER", "NODES"); err != nil {
			return nil, err
		}
	}
	return node, c.AwaitSettled(ctx)
}

// RemoveShard ends a master that has no slots left.
func (c *Cluster) RemoveShard(ctx context.Context, node *Redis) error {
	id := node.nodeID(ctx)
	node.Close()
	c.Nodes = slices.DeleteFunc(c.Nodes, func(other *Redis) bool { return other == node })
	for _, other := range c.Nodes {
		if err := other.Client.ClusterForget(ctx, id).Err(); err != nil && !strings.Contains(err.Error(), "Unknown node") {
			return err
		}
	}
	return nil
}

func (r *Redis) nodeID(ctx context.Context) string {
	id, _ := r.Client.Do(ctx, "CLUSTER", "MYID").Text() // without it, the command that takes it fails
	return id
}

// Slots returns who serves which slots, as this node sees it.
func (r *Redis) Slots(ctx context.Context) ([]redis.ClusterSlot, error) {
	return r.Client.ClusterSlots(ctx).Result() //nolint:staticcheck // Redis 6.2 lacks its successor
}

// AwaitSettled returns once all nodes serve and agree on the masters, and every replica is in step.
func (c *Cluster) AwaitSettled(ctx context.Context) error {
	err := poll(ctx, "the nodes to agree on the slots", func() (bool, error) {
		var views []string
		for _, node := range c.Nodes {
			var view []string
			ranges, _ := node.Slots(ctx) // a node without an answer disagrees
			for _, r := range ranges {
				view = append(view, fmt.Sprint(r.Start, r.End, r.Nodes[0].ID, len(r.Nodes)))
			}
			slices.Sort(view)
			views = append(views, strings.Join(view, ","))
		}
		return len(slices.Compact(views)) == 1, nil
	})
	for _, node := range c.Nodes {
		if err == nil {
			err = node.awaitReply(ctx, "cluster_state:ok", "CLUSTER", "INFO")
		}
		if err == nil && !node.IsMaster(ctx) {
			err = node.AwaitSynced(ctx)
		}
	}
	return err
}

// Shard returns the master of a slot, and its replica if it has one. Every node must be running.
func (c *Cluster) Shard(ctx context.Context, slot int) (master, replica *Redis, err error) {
	ranges, err := c.Nodes[0].Slots(ctx)
	if err != nil {
		return nil, nil, err
	}
	master = c.find(func(node *Redis) bool {
		return slices.ContainsFunc(ranges, func(r redis.ClusterSlot) bool {
			return r.Start <= slot && slot <= r.End && r.Nodes[0].Addr == node.Addr
		})
	})
	if master == nil {
		return nil, nil, fmt.Errorf("no node serves slot %d", slot)
	}
	// CLUSTER SLOTS leaves out a replica until it has heard that it has data.
	return master, c.find(func(node *Redis) bool {
		return strings.Contains(node.Client.Info(ctx, "replication").Val(), fmt.Sprintf("master_port:%d\r", master.Port))
	}), nil
}

func (c *Cluster) find(matches func(*Redis) bool) *Redis {
	if index := slices.IndexFunc(c.Nodes, matches); index >= 0 {
		return c.Nodes[index]
	}
	return nil
}

// Migration is a slot on its way from one master to another.
type Migration struct {
	cluster  *Cluster
	slot     int
	from, to *Redis
}

// BeginMigration marks a slot as migrating. Its keys stay where they are.
func (c *Cluster) BeginMigration(ctx context.Context, slot int, to *Redis) (*Migration, error) {
	from, _, err := c.Shard(ctx, slot)
	if err != nil {
		return nil, err
	}
	if err := to.Client.Do(ctx, "CLUSTER", "SETSLOT", slot, "IMPORTING", from.nodeID(ctx)).Err(); err != nil {
		return nil, err
	}
	return &Migration{c, slot, from, to}, from.Client.Do(ctx, "CLUSTER", "SETSLOT", slot, "MIGRATING", to.nodeID(ctx)).Err()
}

// MoveKeys moves all the slot's keys, which the old master then answers for with ASK.
func (m *Migration) MoveKeys(ctx context.Context) error {
	for {
		keys, err := m.from.Client.ClusterGetKeysInSlot(ctx, m.slot, 100).Result()
		if err != nil || len(keys) == 0 {
			return err
		}
		args := []any{"MIGRATE", loopback, m.to.Port, "", 0, 30_000, "KEYS"}
		for _, key := range keys {
			args = append(args, key)
		}
		if err := m.from.Client.Do(ctx, args...).Err(); err != nil {
			return err
		}
	}
}

// Finish moves the keys that are left, and hands the slot over.
func (m *Migration) Finish(ctx context.Context) error {
	if err := m.MoveKeys(ctx); err != nil {
		return err
	}
	owner := m.to.nodeID(ctx)
	for _, node := range slices.Concat([]*Redis{m.to, m.from}, m.cluster.Nodes) {
		// A master that gives up its last slot turns into a replica, and then refuses the command.
		if err := node.Client.Do(ctx, "CLUSTER", "SETSLOT", m.slot, "NODE", owner).Err(); err != nil && node.IsMaster(ctx) {
			return err
		}
	}
	return nil
}
