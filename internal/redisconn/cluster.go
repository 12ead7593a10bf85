package redisconn

import (
	"context"
	"errors"
	"net"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/internal/slot"
)

// knownNodes holds, by URL, the addresses that a Cluster last had. It outlives
// connections, so that the daemon goes on when all the nodes in the URL are dead.
var knownNodes sync.Map

// clusterSlots asks the URL's nodes or, if none answers, the others.
func (s *Server) clusterSlots(ctx context.Context) ([]redis.ClusterSlot, error) {
	ask := func(addr string) ([]redis.ClusterSlot, error) {
		ranges, err := s.informant(addr).ClusterSlots(ctx).Result() //nolint:staticcheck // Redis 6.2 lacks its successor
		ranges = slices.DeleteFunc(ranges, func(r redis.ClusterSlot) bool { return len(r.Nodes) == 0 })
		if err == nil && len(ranges) == 0 {
			err = errors.New("the cluster has no slots assigned")
		}
		return ranges, err
	}
	ranges, err := firstAnswer(s.target.addrs, ask)
	if known, ok := knownNodes.Load(s.URL); ok && err != nil {
		ranges, err = firstAnswer(known.([]string), ask)
	}
	if err != nil {
		return nil, err
	}
	var addrs []string
	for _, r := range ranges {
		for i := range r.Nodes {
			r.Nodes[i].Addr = s.Reachable(r.Nodes[i].Addr)
			addrs = append(addrs, r.Nodes[i].Addr)
		}
	}
	knownNodes.Store(s.URL, distinct(addrs))
	return ranges, nil
}

func distinct(addrs []string) []string { return slices.Compact(slices.Sorted(slices.Values(addrs))) }

func clusterTopology(ranges []redis.ClusterSlot) Topology {
	t := Topology{Slots: make([]uint16, slot.Count)}
	for _, r := range ranges {
		t.Masters = append(t.Masters, r.Nodes[0].Addr)
	}
	t.Masters = distinct(t.Masters)
	for _, r := range ranges {
		master, _ := slices.BinarySearch(t.Masters, r.Nodes[0].Addr)
		for i := max(r.Start, 0); i <= r.End && i < slot.Count; i++ {
			t.Slots[i] = uint16(master)
		}
	}
	return t
}

// Reachable completes the address of a node that does not know its own host.
func (s *Server) Reachable(addr string) string {
	if port, ok := strings.CutPrefix(addr, ":"); ok {
		host, _, _ := net.SplitHostPort(s.target.addrs[0])
		return net.JoinHostPort(host, port)
	}
	return addr
}

// Importers returns, as Masters, the nodes to which a slot of t is being moved. They hold keys
// that the slot's owner no longer has, and may own no slot yet. Outside Cluster there are none.
func (s *Server) Importers(ctx context.Context, t Topology) (Topology, error) {
	if t.Slots == nil {
		return Topology{}, nil
	}
	var importers []string
	for _, master := range t.Masters {
		nodes, err := s.informant(master).ClusterNodes(ctx).Result()
		if err != nil {
			return Topology{}, err
		}
		for _, addr := range migrationTargets(nodes, master) {
			importers = append(importers, s.Reachable(addr))
		}
	}
	return Topology{Masters: distinct(importers)}, nil
}

var (
	migratingSlot = regexp.MustCompile(`\[\d+->-(\w+)\]`)
	// A line of CLUSTER NODES starts with: ID IP:PORT@BUSPORT[,HOSTNAME]
	clusterNode = regexp.MustCompile(`(?m)^(\w+) (\S*):(\d+)@\d+(?:,([^,\s]*))?`)
)

// migrationTargets reads the CLUSTER NODES of the node at addr. If that goes by a host name,
// so do the targets, as their certificates need.
func migrationTargets(nodes, addr string) (targets []string) {
	ownHost, _, _ := net.SplitHostPort(addr)
	moves := migratingSlot.FindAllStringSubmatch(nodes, -1)
	for _, node := range clusterNode.FindAllStringSubmatch(nodes, -1) {
		id, host, port, hostname := node[1], node[2], node[3], node[4]
		if hostname != "" && net.ParseIP(ownHost) == nil {
			host = hostname
		}
		if slices.ContainsFunc(moves, func(move []string) bool { return move[1] == id }) {
			targets = append(targets, net.JoinHostPort(host, port))
		}
	}
	return targets
}

// impatience gives a command one timeout for all its tries, and has the slots read again after
// that. By itself the client would try a frozen master for half a minute after its failover.
type impatience struct{ client *redis.ClusterClient }

func (i impatience) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, cmd redis.Cmder) error {
		ctx, cancel := context.WithTimeout(ctx, readTimeout)
		defer cancel()
		err := next(ctx, cmd)
		if err != nil && !Refused(err) {
			i.client.ReloadState(ctx)
		}
		return err
	}
}

func (impatience) DialHook(next redis.DialHook) redis.DialHook { return next }

func (impatience) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}
