package cacheaside

import (
	"hash/maphash"
	"strings"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"
)

const (
	versionStripes = 4096
	// entryOverhead is about what an entry takes beside its key and value.
	entryOverhead = 160
)

// local is the in-process cache. A notice can overtake the reply of the GET that it outdates, so
// a reader takes a ticket before it asks, and the reply is kept only if no notice has come since.
//
// A nil local keeps nothing.
type local[T any] struct {
	prefix  string
	entries *otter.Cache[string, *entry[T]]
	// epoch names the present stretch without a lost notice, or is zero while the cache is off.
	epoch     atomic.Uint64
	lastEpoch atomic.Uint64
	seed      maphash.Seed
	versions  [versionStripes]atomic.Uint64 // each counts the notices of the keys that hash to it
}

type entry[T any] struct {
	value T
	err   error // ErrNotFound for a null marker
	size  int
	epoch uint64
	until time.Duration // an uptime
}

type ticket struct {
	epoch, version uint64
	taken          time.Duration
}

func (t ticket) valid() bool { return t.epoch != 0 }

func newLocal[T any](prefix string, bytes int) *local[T] {
	return &local[T]{prefix: prefix, seed: maphash.MakeSeed(), entries: otter.Must(&otter.Options[string, *entry[T]]{
		MaximumWeight: uint64(bytes),
		Weigher:       func(key string, e *entry[T]) uint32 { return uint32(entryOverhead + len(key) + e.size) },
	})}
}

func (l *local[T]) isOn() bool { return l != nil && l.epoch.Load() != 0 }

func (l *local[T]) get(key string) *entry[T] {
	if l == nil {
		return nil
	}
	if e, ok := l.entries.GetIfPresent(key); ok && e.epoch == l.epoch.Load() && uptime() < e.until {
		return e
	}
	return nil
}

func (l *local[T]) versionOf(key string) *atomic.Uint64 {
	return &l.versions[maphash.String(l.seed, key)%versionStripes]
}

// ticket is not valid for a key that no notice would tell of.
func (l *local[T]) ticket(key string) ticket {
	if l == nil || !strings.HasPrefix(key, l.prefix) {
		return ticket{}
	}
	return ticket{l.epoch.Load(), l.versionOf(key).Load(), uptime()}
}

func (l *local[T]) put(key string, t ticket, e *entry[T], ttl time.Duration) {
	e.epoch, e.until = t.epoch, t.taken+ttl
	// Under the key's lock: drop either has counted by now, or removes the entry afterwards.
	l.entries.Compute(key, func(*entry[T], bool) (*entry[T], otter.ComputeOp) {
		if l.versionOf(key).Load() != t.version {
			return nil, otter.CancelOp
		}
		return e, otter.WriteOp
	})
}

func (l *local[T]) drop(key string) {
	if l != nil {
		l.versionOf(key).Add(1)
		l.entries.Invalidate(key)
	}
}

// turnOn starts an empty cache.
func (l *local[T]) turnOn() { l.epoch.Store(l.lastEpoch.Add(1)) }

// flush empties the cache, and leaves it on or off.
func (l *local[T]) flush() {
	for epoch := l.epoch.Load(); epoch != 0 && !l.epoch.CompareAndSwap(epoch, l.lastEpoch.Add(1)); {
		epoch = l.epoch.Load()
	}
	l.entries.InvalidateAll()
}

func (l *local[T]) turnOff() {
	l.epoch.Store(0)
	l.entries.InvalidateAll()
}
