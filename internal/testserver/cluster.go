package testserver

import (
	"context"
	"net/url"
	"testing"

	"github.com/redis/go-redis/v9"
)

const (
	shardCount = 3
	slotCount  = 16384
)

// ClusterOptions picks the nodes of a Cluster.
type ClusterOptions struct {
	Version  string        // as in RedisOptions
	Args     []string      // more flags for every node
	Replicas bool          // gives each master one replica
	TLS      *Certificates // as in RedisOptions
}

// Cluster is a Redis Cluster of three shards that fails over after about two seconds.
type Cluster struct {
	Client *redis.ClusterClient
	Nodes  []*Redis // the three first masters; then their replicas, if any, in the same order

	nodeOptions RedisOptions
}

// NewCluster is StartCluster for a test: it fails t, and closes the servers when t ends.
func NewCluster(t testing.TB, options ClusterOptions) *Cluster {
	t.Helper()
	return startForTest(t, StartCluster, options)
}

// StartCluster returns once every node serves and knows all the others.
func StartCluster(ctx context.Context, options ClusterOptions) (*Cluster, error) {
	c := &Cluster{}
	if err := c.start(ctx, options); err != nil {
		c.Close()
		return nil, err
	}
	c.Client = redis.NewClusterClient(&redis.ClusterOptions{Addrs: addrs(c.Nodes), Protocol: 2, TLSConfig: c.Nodes[0].Client.Options().TLSConfig})
	return c, nil
}

func (c *Cluster) start(ctx context.Context, options ClusterOptions) error {
	nodeCount := shardCount
	if options.Replicas {
		nodeCount *= 2
	}
	// A replica that was cut off for a while may still take over: tests provoke just that.
	args := append([]string{"--cluster-enabled", "yes", "--cluster-node-timeout", "1500", "--cluster-replica-validity-factor", "0"}, options.Args...)
	c.nodeOptions = RedisOptions{Version: options.Version, Args: args, TLS: options.TLS}
	for range nodeCount {
		node, err := StartRedis(ctx, c.nodeOptions)
		if err != nil {
			return err
		}
		c.Nodes = append(c.Nodes, node)
	}
	if err := c.join(ctx); err != nil {
		return err
	}
	for i, replica := range c.Nodes[shardCount:] {
		if err := c.replicate(ctx, replica, c.Nodes[i]); err != nil {
			return err
		}
	}
	for _, node := range c.Nodes {
		if err := node.awaitReply(ctx, "cluster_state:ok", "CLUSTER", "INFO"); err != nil {
			return err
		}
	}
	return nil
}

// join deals out the slots and introduces every node to every other, which is quicker than gossip.
func (c *Cluster) join(ctx context.Context) error {
	for i, node := range c.Nodes {
		pipe := node.Client.Pipeline()
		pipe.Do(ctx, "CLUSTER", "SET-CONFIG-EPOCH", i+1)
		if i < shardCount {
			pipe.ClusterAddSlotsRange(ctx, i*slotCount/shardCount, (i+1)*slotCount/shardCount-1)
		}
		for _, earlier := range c.Nodes[:i] {
			pipe.Do(ctx, "CLUSTER", "MEET", loopback, earlier.Port)
		}
		if _, err := pipe.Exec(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) replicate(ctx context.Context, replica, master *Redis) error {
	id := master.nodeID(ctx)
	// The command is refused until the two have met.
	if err := replica.awaitReply(ctx, "OK", "CLUSTER", "REPLICATE", id); err != nil {
		return err
	}
	for _, node := range c.Nodes {
		if err := node.awaitReply(ctx, "slave "+id, "CLUSTER", "NODES"); err != nil {
			return err
		}
	}
	return replica.AwaitSynced(ctx)
}

// URL is the config's redis.url, for mode: cluster.
func (c *Cluster) URL() string { return seedURL(c.Nodes, url.Values{}) }

// Close ends all the servers and removes their data.
func (c *Cluster) Close() {
	if c.Client != nil {
		_ = c.Client.Close()
	}
	for _, node := range c.Nodes {
		node.Close()
	}
}
