package sync

import (
	"context"
	"math"
	"sync"

	"github.com/cachesync/cachesync/schema"
	"github.com/cachesync/cachesync/sync/cache"
)

const (
	// A filter holds at least minAhead IDs that no row has yet, and more when inserts are fast.
	minAhead = 1000
	maxAhead = 200_000
	// pollsAhead is for how many polls' worth of inserts IDs are reserved.
	pollsAhead = 6
	// With an auto_increment_increment up to this, the IDs of the other servers are reserved too.
	maxSharedStep = 16
)

// sequences puts a table's next auto-increment IDs into the filter before their rows exist,
// so that a fresh insert passes before its event arrives.
type sequences struct {
	mu     sync.Mutex
	filter filter
	build  int64 // that the reserves are in
	tables map[schema.TableName]*reserve
	key    []byte
}

type reserve struct {
	from, to uint64 // these IDs are in the filter
	step     uint64
	ahead    uint64
	// Since the last poll:
	polledID uint64
	inserted uint64
	jumped   bool
}

// of returns a table's reserve in filter. The caller holds mu.
func (q *sequences) of(f filter, table schema.TableName) *reserve {
	if q.filter != f || q.build != f.ID() {
		q.filter, q.build, q.tables = f, f.ID(), map[schema.TableName]*reserve{}
	}
	if q.tables[table] == nil {
		q.tables[table] = &reserve{step: 1, ahead: minAhead}
	}
	return q.tables[table]
}

// extend makes the reserve reach far enough beyond next. The caller holds mu.
func (q *sequences) extend(r *reserve, mapping *schema.Mapping, next uint64) {
	if next < r.from || next > r.to {
		r.from, r.to = next, next
	}
	span, stride := r.ahead*r.step, r.step
	if r.to-next >= span {
		return
	}
	if stride <= maxSharedStep {
		stride = 1
	}
	for r.to-next < span+span/4 && r.to <= math.MaxUint64-stride {
		q.key = mapping.AppendIDKey(q.key[:0], r.to)
		q.filter.Add(q.key)
		r.to += stride
	}
}

// sawInserts follows the stream, which is quicker than the poll.
func (k *filterKeeper) sawInserts(mapping *schema.Mapping, highestID, count uint64) {
	q := &k.sequences
	q.mu.Lock()
	defer q.mu.Unlock()
	filter := k.filter()
	if filter == nil {
		return
	}
	r := q.of(filter, mapping.Table.Name)
	r.inserted += count
	// An application that picks sparse IDs itself would fill the filter with reserves: one jump a poll.
	jump := highestID >= r.to
	mayJump := !r.jumped && r.step <= maxSharedStep
	if highestID >= r.from && highestID < math.MaxUint64-r.step && (!jump || mayJump) {
		r.jumped = r.jumped || jump
		q.extend(r, mapping, highestID+1)
	}
}

// polled takes the server's own counter, which rollbacks and ALTER move without any row event.
func (k *filterKeeper) polled(mapping *schema.Mapping, stats schema.Stats) {
	q := &k.sequences
	q.mu.Lock()
	defer q.mu.Unlock()
	filter := k.filter()
	if filter == nil || stats.NextID == 0 {
		return
	}
	r := q.of(filter, mapping.Table.Name)
	// The counter alone leaps with one large ID, and the stream alone races through a backlog.
	pace := min(r.inserted, stats.NextID-min(r.polledID, stats.NextID))
	r.ahead = min(max(minAhead, min(pace, maxAhead)*pollsAhead), maxAhead)
	r.step, r.polledID, r.inserted, r.jumped = max(stats.Step, 1), stats.NextID, 0, false
	q.extend(r, mapping, stats.NextID)
}

func sequenced(bound *cache.Bound) []*schema.Mapping {
	var mappings []*schema.Mapping
	for _, mapping := range bound.Mappings {
		if mapping.SequenceColumn() >= 0 {
			mappings = append(mappings, mapping)
		}
	}
	return mappings
}

func (s *session) tableStats(ctx context.Context, mappings []*schema.Mapping) (map[schema.TableName]schema.Stats, error) {
	if len(mappings) == 0 {
		return nil, nil
	}
	names := make([]schema.TableName, len(mappings))
	for i, mapping := range mappings {
		names[i] = mapping.Table.Name
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	return s.mysql.Catalog.Stats(ctx, names)
}

// reserveIDs polls the counters of all filters' tables in one query.
func (s *session) reserveIDs(ctx context.Context) error {
	var all []*schema.Mapping
	byFilter := map[*filterKeeper][]*schema.Mapping{}
	for k := range s.filters() {
		byFilter[k] = sequenced(s.bound(k.c))
		all = append(all, byFilter[k]...)
	}
	stats, err := s.tableStats(ctx, all)
	if err != nil || len(all) == 0 {
		return err
	}
	for k, mappings := range byFilter {
		for _, mapping := range mappings {
			k.polled(mapping, stats[mapping.Table.Name])
		}
	}
	s.queue.ready.ring()
	return nil
}

// reserveForBuild gives a new filter the next IDs, and those that open transactions have already taken.
func (k *filterKeeper) reserveForBuild(ctx context.Context, bound *cache.Bound, add func(key []byte) error) error {
	const recentIDs = 10 * minAhead
	mappings := sequenced(bound)
	stats, err := k.s.tableStats(ctx, mappings)
	if err != nil {
		return err
	}
	for _, mapping := range mappings {
		table := stats[mapping.Table.Name]
		k.polled(mapping, table)
		if err := mapping.ScanUncommittedKeys(ctx, k.s.mysql.DB, table.NextID-min(table.NextID, recentIDs), add); err != nil {
			return err
		}
	}
	return nil
}
