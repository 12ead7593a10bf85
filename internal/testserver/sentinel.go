package testserver

import (
	"context"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
)

// MasterName is what the sentinels call their master.
const MasterName = "cache"

const sentinelCount = 3

const sentinelConfig = `sentinel monitor %[1]s %[2]s %[3]d 2
sentinel down-after-milliseconds %[1]s 1000
sentinel failover-timeout %[1]s 3000
`

// Sentinel is a master, one replica and three sentinels that fail over after a second.
type Sentinel struct {
	Client    *redis.Client // follows failovers
	Nodes     []*Redis      // the first master, then its replica
	Sentinels []*Redis
}

// NewSentinel is StartSentinel for a test: it fails t, and closes the servers when t ends.
func NewSentinel(t testing.TB, options RedisOptions) *Sentinel {
	t.Helper()
	return startForTest(t, StartSentinel, options)
}

// StartSentinel returns once a failover is possible. The options' Args go to the data nodes.
func StartSentinel(ctx context.Context, options RedisOptions) (*Sentinel, error) {
	s := &Sentinel{}
	if err := s.start(ctx, options); err != nil {
		s.Close()
		return nil, err
	}
	s.Client = redis.NewFailoverClient(&redis.FailoverOptions{
		MasterName: MasterName, SentinelAddrs: addrs(s.Sentinels), Protocol: 2, TLSConfig: s.Nodes[0].Client.Options().TLSConfig,
	})
	return s, nil
}

func (s *Sentinel) start(ctx context.Context, options RedisOptions) error {
	for range 2 {
		node, err := StartRedis(ctx, options)
		if err != nil {
			return err
		}
		s.Nodes = append(s.Nodes, node)
	}
	// By command, not by flag, so that a restart does not undo a promotion.
	master, replica := s.Nodes[0], s.Nodes[1]
	// Sentinels ask a master for its replicas only every ten seconds, so it must have one first.
	if err := replica.Follow(ctx, master); err != nil {
		return err
	}
	for range sentinelCount {
		config := fmt.Sprintf(sentinelConfig, MasterName, loopback, master.Port)
		sentinel, err := startRedis(ctx, RedisOptions{Version: options.Version, TLS: options.TLS, Args: []string{"--sentinel"}}, config, "+monitor")
		if err != nil {
			return err
		}
		s.Sentinels = append(s.Sentinels, sentinel)
	}
	for _, sentinel := range s.Sentinels {
		if err := sentinel.awaitReply(ctx, fmt.Sprint("slaves=1,sentinels=", sentinelCount), "INFO", "sentinel"); err != nil {
			return err
		}
	}
	return nil
}

// URL is the config's redis.url, for mode: sentinel.
func (s *Sentinel) URL() string {
	return seedURL(s.Sentinels, url.Values{"master_name": {MasterName}})
}

// Master returns the node that the first live sentinel names as master, or nil if none answers.
func (s *Sentinel) Master() *Redis {
	for _, sentinel := range s.Sentinels {
		addr, err := sentinel.Client.Do(context.Background(), "SENTINEL", "get-master-addr-by-name", MasterName).StringSlice()
		if err != nil {
			continue
		}
		if i := slices.Index(addrs(s.Nodes), net.JoinHostPort(addr[0], addr[1])); i >= 0 {
			return s.Nodes[i]
		}
	}
	return nil
}

// Replica returns the node that Master does not.
func (s *Sentinel) Replica() *Redis {
	if s.Master() == s.Nodes[1] {
		return s.Nodes[0]
	}
	return s.Nodes[1]
}

// Close ends all the servers and removes their data.
func (s *Sentinel) Close() {
	if s.Client != nil {
		_ = s.Client.Close()
	}
	for _, node := range slices.Concat(s.Sentinels, s.Nodes) {
		node.Close()
	}
}

// awaitReply repeats a command until its reply holds want.
func (r *Redis) awaitReply(ctx context.Context, want string, command ...any) error {
	return poll(ctx, r.Addr+" to report "+strconv.Quote(want), func() (bool, error) {
		reply, _ := r.Client.Do(ctx, command...).Text()
		return strings.Contains(reply, want), nil
	})
}

func addrs(nodes []*Redis) []string {
	all := make([]string, len(nodes))
	for i, node := range nodes {
		all[i] = node.Addr
	}
	return all
}

// seedURL names several servers in go-redis's way.
func seedURL(nodes []*Redis, query url.Values) string {
	query["addr"] = addrs(nodes[1:])
	return "redis://" + nodes[0].Addr + "?" + query.Encode()
}
