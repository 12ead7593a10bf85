package redisconn

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"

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
		ranges, err := s.clusterSlots(ctx)
		if err != nil {
			return Topology{}, err
		}
		return clusterTopology(ranges), nil
	default:
		return Topology{Masters: s.target.addrs}, nil
	}
}

func (s *Server) askSentinels(ctx context.Context) (string, error) {
	return firstAnswer(s.target.addrs, func(addr string) (string, error) {
		master, err := s.informant(addr).Do(ctx, "sentinel", "get-master-addr-by-name", s.target.masterName).StringSlice()
		if len(master) == 2 {
			return net.JoinHostPort(master[0], master[1]), nil
		}
		if err == nil || errors.Is(err, redis.Nil) {
			err = fmt.Errorf("the sentinels know no master %q: check master_name in redis.url", s.target.masterName)
		}
		return "", err
	})
}

// firstAnswer asks all addresses at once, so that a dead one costs no time. If all fail,
// the error is a server's own refusal if there is one, which says more than a dead address.
func firstAnswer[T any](addrs []string, ask func(addr string) (T, error)) (none T, failure error) {
	type answer struct {
		value T
		err   error
	}
	answers := make(chan answer, len(addrs))
	for _, addr := range addrs {
		go func() {
			value, err := ask(addr)
			answers <- answer{value, err}
		}()
	}
	for range addrs {
		a := <-answers
		if a.err == nil {
			return a.value, nil
		}
		if failure == nil || Refused(a.err) {
			failure = a.err
		}
	}
	return none, failure
}

// informant returns the client by which a sentinel or a Cluster node is asked for the topology.
func (s *Server) informant(addr string) *redis.Client {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.informants[addr] == nil {
		options := s.nodeOptions(addr)
		options.MaxRetries, options.ReadTimeout, options.OnConnect = -1, dialTimeout, nil // it touches no key
		if s.Mode == Sentinel {
			options.Username, options.Password, options.DB = s.target.sentinel.username, s.target.sentinel.password, 0
		}
		if s.informants[addr] = redis.NewClient(options); s.closed {
			_ = s.informants[addr].Close()
		}
	}
	return s.informants[addr]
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
