package status

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/cachesync/cachesync/internal/ownlookups"
	"github.com/cachesync/cachesync/internal/redisconn"
	"github.com/cachesync/cachesync/sync/cache"
)

const (
	roundTimeout = 5 * time.Second
	// window is how far back the hit rate and the samples of keys reach; chartWindow, a point of the chart.
	window      = time.Minute
	chartWindow = 10 * time.Second
)

// reading is the result of one round. It is immutable.
type reading struct {
	redis         *Redis
	samples       []*Sample // by cache
	recentHitRate *float64
}

// sampler reads every master on connections of its own. One goroutine uses it.
type sampler struct {
	options redisconn.Options
	server  *redisconn.Server // nil until connected
	failed  bool              // the last round failed: connecting anew reads the password and certificate files again
	masters []*master
	lookups lookupCounter
	pools   []keyPool // by cache
}

func newSampler(options redisconn.Options, caches int) *sampler {
	s := &sampler{options: options}
	for range caches {
		s.pools = append(s.pools, keyPool{})
	}
	return s
}

// read does one round. Without caches, it samples no keys.
func (s *sampler) read(ctx context.Context, caches []*cache.Bound) *reading {
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	problem := s.findMasters(ctx) // failing that, those last known may still answer
	own := Lookups{Hits: ownlookups.Hits(), Misses: ownlookups.Misses()}
	visits := make([]visit, len(s.masters))
	var visiting sync.WaitGroup
	for i, m := range s.masters {
		visiting.Go(func() { visits[i] = m.visit(ctx, s.server, caches, max(keysPerRound/len(s.masters), 1)) })
	}
	visiting.Wait()

	now, result := time.Now(), &reading{redis: &Redis{Masters: []Master{}}}
	var added []Lookups
	for _, v := range visits {
		problem = cmp.Or(problem, v.problem)
		result.redis.Masters = append(result.redis.Masters, v.Master)
		if v.newLookups != nil {
			added = append(added, *v.newLookups)
		}
		for _, key := range v.keys {
			s.pools[key.cache].add(key, now)
		}
	}
	s.failed = problem != nil
	result.redis.Problem = message(problem)
	if total := s.lookups.add(now, added, own); len(added) > 0 {
		result.redis.Lookups, result.redis.HitRate, result.recentHitRate = &total, s.lookups.hitRate(window), s.lookups.hitRate(chartWindow)
	}
	for _, pool := range s.pools {
		result.samples = append(result.samples, pool.summary(now))
	}
	return result
}

// findMasters follows failovers and resharding.
func (s *sampler) findMasters(ctx context.Context) error {
	if s.server == nil || s.failed {
		server, err := redisconn.Connect(ctx, s.options)
		if err != nil {
			return err
		}
		if s.server != nil {
			s.server.Close()
		}
		s.server, s.failed = server, false
	}
	topology, err := s.server.Topology(ctx)
	if err != nil {
		return err
	}
	former := s.masters
	s.masters = nil
	for _, addr := range topology.Masters {
		m := &master{addr: addr}
		if i := slices.IndexFunc(former, func(known *master) bool { return known.addr == addr }); i >= 0 {
			m = former[i]
			former = slices.Delete(former, i, i+1)
		}
		s.masters = append(s.masters, m)
	}
	for _, m := range former {
		m.disconnect()
	}
	return nil
}

func (s *sampler) disconnect() {
	for _, m := range s.masters {
		m.disconnect()
	}
	if s.server != nil {
		s.server.Close()
	}
	s.server, s.masters = nil, nil
}
