package cacheaside

import "sync/atomic"

// Stats counts what a Cache has done since New. The first group counts keys.
type Stats struct {
	Invalid   uint64 // turned away by Options.Valid
	LocalHits uint64 // answered in the process
	Hits      uint64 // fresh in Redis
	StaleHits uint64 // in Redis, but logically expired
	NullHits  uint64 // a null marker in Redis
	Rejected  uint64 // absent by the filter; also a miss if the filter was asked with the lock
	Misses    uint64 // not in Redis, or Redis did not answer

	Loads        uint64 // calls of a load function
	LoadErrors   uint64 // loads that failed or were cancelled
	Overloads    uint64 // loads that the rate limit or the breaker refused
	RefusedFills uint64 // loaded keys that were not stored, mostly because the row had changed
	Fallbacks    uint64 // calls of Options.Fallback
	RedisErrors  uint64 // round trips that failed, or were skipped while Redis was down

	LocalOn bool // the local cache is in use: every master reports its changes
}

type counters struct {
	invalid, localHits, hits, staleHits, nullHits, rejected, misses    atomic.Uint64
	loads, loadErrors, overloads, refusedFills, fallbacks, redisErrors atomic.Uint64
}

// Stats returns the counters.
func (c *Cache[T]) Stats() Stats {
	n := &c.counts
	return Stats{
		Invalid: n.invalid.Load(), LocalHits: n.localHits.Load(), Hits: n.hits.Load(), StaleHits: n.staleHits.Load(),
		NullHits: n.nullHits.Load(), Rejected: n.rejected.Load(), Misses: n.misses.Load(),
		Loads: n.loads.Load(), LoadErrors: n.loadErrors.Load(), Overloads: n.overloads.Load(),
		RefusedFills: n.refusedFills.Load(), Fallbacks: n.fallbacks.Load(), RedisErrors: n.redisErrors.Load(),
		LocalOn: c.local.isOn(),
	}
}
