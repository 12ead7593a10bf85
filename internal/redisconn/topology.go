package redisconn

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/cachesync/cachesync/internal/slot"
)

// Topology is the masters at one time.
type Topology struct {
	Masters []string // sorted addresses
	Slots   []uint16 // each slot's index in Masters; nil outside Cluster
}

// Equal reports whether the same masters serve the same slots.
func (t Topology) Equal(other Topology) bool {
	return slices.Equal(t.Masters, other.Masters) && slices.Equal(t.Slots, other.Slots)
}

// MasterOf returns the index in Masters of the one that serves key.
func (t Topology) MasterOf(key string) int {
	if t.Slots == nil {
		return 0
	}
	return int(t.Slots[slot.Of(key)])
}

// Topology asks the sentinels or the cluster who the masters are.
func (s *Server) Topology(ctx context.Context) (Topology, error) {
	switch s.Mode {
	case Sentinel:
		master, err := s.askSentinels(ctx)
		return Topology{Masters: []string{master}}, err
	case Cluster:
		ranges, err := s.Client.ClusterSlots(ctx).Result()
		if err != nil {
			return Topology{}, err
		}
		return s.clusterTopology(ranges)
	default:
		return Topology{Masters: s.target.addrs}, nil
	}
}

// askSentinels takes the answer of the first sentinel that has one.
func (s *Server) askSentinels(ctx context.Context) (string, error) {
	answers := make(chan *redis.StringSliceCmd, len(s.sentinels))
	for _, sentinel := range s.sentinels {
		go func() { answers <- sentinel.GetMasterAddrByName(ctx, s.target.masterName) }()
	}
	var failures []error
	for range s.sentinels {
		addr, err := (<-answers).Result()
		if len(addr) == 2 {
			return net.JoinHostPort(addr[0], addr[1]), nil
		}
		if errors.Is(err, redis.Nil) {
			err = fmt.Errorf("the sentinels know no master %q: check master_name in redis.url", s.target.masterName)
		}
		failures = append(failures, err)
	}
	return "", failures[0]
}

func (s *Server) clusterTopology(ranges []redis.ClusterSlot) (Topology, error) {
	t := Topology{Slots: make([]uint16, slot.Count)}
	ranges = slices.DeleteFunc(ranges, func(r redis.ClusterSlot) bool { return len(r.Nodes) == 0 })
	for _, r := range ranges {
		t.Masters = append(t.Masters, s.Reachable(r.Nodes[0].Addr))
	}
	if len(t.Masters) == 0 {
		return t, errors.New("the cluster has no slots assigned")
	}
	slices.Sort(t.Masters)
	t.Masters = slices.Compact(t.Masters)
	for _, r := range ranges {
		master, _ := slices.BinarySearch(t.Masters, s.Reachable(r.Nodes[0].Addr))
		for i := r.Start; i <= r.End && i < slot.Count; i++ {
			t.Slots[i] = uint16(master)
		}
	}
	return t, nil
}

// Reachable completes the address of a node that does not know its own host.
func (s *Server) Reachable(addr string) string {
	if port, ok := strings.CutPrefix(addr, ":"); ok {
		host, _, _ := net.SplitHostPort(s.target.addrs[0])
		return net.JoinHostPort(host, port)
	}
	return addr
}

// EachMaster calls fn, for all masters at once, with a client that stays with that master.
func (s *Server) EachMaster(ctx context.Context, t Topology, fn func(context.Context, *redis.Client) error) error {
	masters, ctx := errgroup.WithContext(ctx)
	for _, addr := range t.Masters {
		masters.Go(func() error {
			if s.Mode == Single {
				return fn(ctx, s.Client.(*redis.Client))
			}
			client := redis.NewClient(s.nodeOptions(addr))
			defer func() { _ = client.Close() }()
			return fn(ctx, client)
		})
	}
	return masters.Wait()
}
