package main

import (
	"context"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/internal/testserver"
)

// store is one Redis or a Cluster.
type store struct {
	redis.Cmdable
	nodes     []*testserver.Redis
	url, mode string // as in the config
	stop      func()
}

type savedKey struct {
	key, dump string
	ttl       time.Duration
}

func startSingle(ctx context.Context) (*store, error) {
	server, err := testserver.StartRedis(ctx, testserver.RedisOptions{})
	if err != nil {
		return nil, err
	}
	return &store{Cmdable: server.Client, nodes: []*testserver.Redis{server}, url: server.URL(), mode: "single", stop: server.Close}, nil
}

func startCluster(ctx context.Context) (*store, error) {
	// A node that is busy freeing keys must not count as failed.
	cluster, err := testserver.StartCluster(ctx, testserver.ClusterOptions{Args: []string{"--cluster-node-timeout", "15000"}})
	if err != nil {
		return nil, err
	}
	return &store{Cmdable: cluster.Client, nodes: cluster.Nodes, url: cluster.URL(), mode: "cluster", stop: cluster.Close}, nil
}

// patient allows for a command that visits millions of keys.
func patient(node *testserver.Redis) *redis.Client { return node.Client.WithTimeout(time.Minute) }

// reset leaves only the given keys.
func (s *store) reset(ctx context.Context, keys []savedKey) error {
	for _, node := range s.nodes {
		if err := patient(node).FlushAll(ctx).Err(); err != nil {
			return err
		}
	}
	pipe := s.Pipeline()
	for _, saved := range keys {
		pipe.Restore(ctx, saved.key, saved.ttl, saved.dump)
	}
	_, err := pipe.Exec(ctx)
	return err
}

// saveDaemonKeys copies the daemon's own keys.
func (s *store) saveDaemonKeys(ctx context.Context) (saved []savedKey, err error) {
	for _, node := range s.nodes {
		keys, err := node.Client.Keys(ctx, "cachesync:*").Result()
		if err != nil {
			return nil, err
		}
		for _, key := range keys {
			ttl := max(0, s.PTTL(ctx, key).Val())
			if dump := s.Dump(ctx, key).Val(); dump != "" { // else it has just expired
				saved = append(saved, savedKey{key: key, dump: dump, ttl: ttl})
			}
		}
	}
	return saved, nil
}

// countKeys counts the keys that match a pattern. It runs in Redis, to spare sending them all.
func (s *store) countKeys(ctx context.Context, pattern string) (count int, err error) {
	for _, node := range s.nodes {
		keys, err := patient(node).Eval(ctx, "return #redis.call('KEYS', ARGV[1])", nil, pattern).Int()
		if err != nil {
			return 0, err
		}
		count += keys
	}
	return count, nil
}
