package status

import (
	"slices"
	"time"
)

// fewLookups is the rate, per second, under which a hit rate says too little.
const fewLookups = 10

func (l Lookups) since(earlier Lookups) Lookups {
	return Lookups{Hits: l.Hits - earlier.Hits, Misses: l.Misses - earlier.Misses}
}

// lookupCounter counts the applications' lookups: the masters', less our own.
type lookupCounter struct {
	hits, misses netCounter
	totals       []timedLookups // of the last window
}

type timedLookups struct {
	Lookups
	at time.Time
}

// add takes what each master has counted since the last call, and all our own lookups so far.
func (c *lookupCounter) add(now time.Time, added []Lookups, own Lookups) (total Lookups) {
	var sum Lookups
	for _, l := range added {
		sum.Hits, sum.Misses = sum.Hits+l.Hits, sum.Misses+l.Misses
	}
	if len(c.totals) == 0 { // ours until now came before the masters' first counts
		c.hits.own, c.misses.own = own.Hits, own.Misses
	}
	total = Lookups{Hits: c.hits.add(sum.Hits, own.Hits), Misses: c.misses.add(sum.Misses, own.Misses)}
	c.totals = slices.DeleteFunc(c.totals, func(old timedLookups) bool { return now.Sub(old.at) > window })
	c.totals = append(c.totals, timedLookups{total, now})
	return total
}

// hitRate covers up to span before the last add. It is nil if there were too few lookups.
func (c *lookupCounter) hitRate(span time.Duration) *float64 {
	last := c.totals[len(c.totals)-1]
	first := slices.IndexFunc(c.totals, func(t timedLookups) bool { return last.at.Sub(t.at) <= span })
	recent := last.since(c.totals[first].Lookups)
	all := float64(recent.Hits + recent.Misses)
	if all < fewLookups*span.Seconds() {
		return nil
	}
	return new(float64(recent.Hits) / all)
}

// netCounter is a server's counter less our part in it. It never falls.
type netCounter struct {
	total, own uint64
	// owed is our lookups that the server's last count did not cover. They are carried for one round
	// only: those that a restart wiped out never show up.
	owed uint64
}

func (n *netCounter) add(added, own uint64) uint64 {
	added -= min(added, n.owed)
	ours := own - n.own
	covered := min(added, ours)
	n.total, n.own, n.owed = n.total+added-covered, own, ours-covered
	return n.total
}
