package writer

import (
	"iter"
	"strings"
	"time"
	"unsafe"

	"github.com/cachesync/cachesync/schema"
)

// A full batch is large enough that a backlog's changes to some thousands of hot keys merge in it.
const (
	fullOps   = 16384
	fullBytes = 5 << 20
)

// Action is what to do with a key.
type Action uint8

// The actions. A TTL of zero means none.
const (
	Delete  Action = iota
	Refresh        // store only if the key exists, and keep its TTL
	Store          // store with the TTL
	Renew          // store with the TTL, unless the key would have lived longer
)

type op struct {
	// key and value point into the batch's arena.
	key, value string
	ttl        int64 // milliseconds
	action     Action
	hash       bool
}

// Batch is a run of writes with at most one for each key, so that they can go in any order and be repeated.
type Batch struct {
	ops   []op
	index map[string]int
	arena []byte
	locks []string
}

// NewBatch returns an empty batch.
func NewBatch() *Batch { return &Batch{index: map[string]int{}, arena: newArena()} }

// newArena has room for the event that fills it, since growing would leave the old copy pointed at.
func newArena() []byte { return make([]byte, 0, fullBytes+fullBytes/8) }

// Len is the number of keys.
func (b *Batch) Len() int { return len(b.ops) }

// Full reports whether the batch should be sent before more is added.
func (b *Batch) Full() bool {
	return max(len(b.ops), len(b.locks)) >= fullOps || len(b.arena) >= fullBytes
}

// Reset empties the batch and reuses its memory.
func (b *Batch) Reset() {
	if len(b.ops) < fullOps/16 {
		for i := range b.ops { // clear takes as long for one key as for a full batch
			delete(b.index, b.ops[i].key)
		}
	} else {
		clear(b.index)
	}
	clear(b.ops)
	b.ops, b.arena, b.locks = b.ops[:0], b.arena[:0], b.locks[:0]
	if cap(b.arena) > 2*fullBytes {
		b.arena = newArena()
	}
}

// Add appends a write, merged with any earlier one to its key. It copies key and value.
func (b *Batch) Add(action Action, key, value []byte, format schema.Format, ttl time.Duration) {
	next := op{action: action, ttl: ttl.Milliseconds(), hash: format == schema.Hash}
	if next.hash && len(value) == 0 { // Redis has no empty hash
		next.action = Delete
	}
	if i, ok := b.index[string(key)]; ok {
		next.value = b.replace(b.ops[i].value, value)
		b.ops[i] = merge(b.ops[i], next)
		return
	}
	next.value = b.keep(value)
	next.key = b.keep(key)
	b.index[next.key] = len(b.ops)
	b.ops = append(b.ops, next)
}

// Unlock deletes a reader's lock before any key of the batch is written, so that no fill slips in between.
func (b *Batch) Unlock(lock string) { b.locks = append(b.locks, lock) }

// Actions lists what the batch does to each key.
func (b *Batch) Actions() iter.Seq2[string, Action] {
	return func(yield func(string, Action) bool) {
		for _, op := range b.ops {
			if !yield(strings.Clone(op.key), op.action) {
				return
			}
		}
	}
}

// replace is keep that reuses the place of an old value, which nothing else points at, if text fits there.
func (b *Batch) replace(old string, text []byte) string {
	if len(text) == 0 || len(text) > len(old) {
		return b.keep(text)
	}
	copy(unsafe.Slice(unsafe.StringData(old), len(old)), text)
	return old[:len(text)]
}

// keep copies text into the arena.
func (b *Batch) keep(text []byte) string {
	if len(text) == 0 {
		return ""
	}
	b.arena = append(b.arena, text...)
	return unsafe.String(&b.arena[len(b.arena)-len(text)], len(text))
}

// merge returns one write that does what first and then next would.
func merge(first, next op) op {
	next.key = first.key
	switch {
	case next.action == Refresh:
		next.action, next.ttl = first.action, first.ttl
	case next.action == Renew && first.action == Delete:
		next.action = Store
	case next.action == Renew && first.action != Refresh:
		next.action, next.ttl = first.action, longer(first.ttl, next.ttl)
	}
	return next
}

func longer(a, b int64) int64 {
	if a == 0 || b == 0 {
		return 0
	}
	return max(a, b)
}
