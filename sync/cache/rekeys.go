package cache

import (
	"sync/atomic"

	"github.com/cespare/xxhash/v2"

	"github.com/cachesync/cachesync/schema"
)

// Rekeys counts how often a parent's key was changed to each value, so that a row which cascades
// took away and back again does not digest as unchanged. Values share counters, which at worst
// costs a cache miss. It is safe for concurrent use.
type Rekeys struct {
	counts  [4096]atomic.Uint32
	unknown atomic.Uint32
}

// Count notes the new value of a referenced column.
func (r *Rekeys) Count(value schema.Value) {
	if value.State == schema.Present {
		r.counter(value).Add(1)
	} else if value.State != schema.Null {
		r.unknown.Add(1)
	}
}

func (r *Rekeys) counter(value schema.Value) *atomic.Uint32 {
	return &r.counts[xxhash.Sum64(value.Text)%uint64(len(r.counts))]
}

func (r *Rekeys) digest(table *schema.Table, row schema.Row) uint64 {
	const prime = 0x100000001B3
	digest := uint64(r.unknown.Load())
	for _, value := range row {
		digest = (digest+uint64(value.State))*prime ^ xxhash.Sum64(value.Text)
	}
	for _, key := range table.Cascades {
		for _, name := range key.Columns {
			if column := table.ColumnIndex(name); column >= 0 {
				digest = digest*prime + uint64(r.counter(row[column]).Load())
			}
		}
	}
	return digest
}
