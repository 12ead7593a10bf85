package bloomstore

import (
	"context"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"

	"github.com/redis/go-redis/v9"
)

const (
	// BFComplete is a member of every whole build. A filter that an application's BF.ADD recreated lacks it.
	BFComplete = "cachesync:complete"

	membersPerInsert = 1000
)

// BFKeys names a filter that is kept with the BF commands of RedisBloom.
type BFKeys struct {
	Name string // the config's name
	Key  string // of the filter itself, without braces
	// Member returns a new slice with the member of a cache key.
	Member func(key []byte) []byte
}

// Trust is the key that exists while a caught-up daemon vouches for the filter. It lies in the filter's slot.
func (k BFKeys) Trust() string { return "cachesync:" + k.Name + ":trust:{" + k.Key + "}" }

func (k BFKeys) staging() string { return "cachesync:" + k.Name + ":build:{" + k.Key + "}" }

// Absent tests keys, and fails open. An error is Redis's, never the filter's.
func (k BFKeys) Absent(ctx context.Context, client redis.Cmdable, keys []string) ([]bool, error) {
	members := []any{BFComplete}
	for _, key := range keys {
		members = append(members, k.Member([]byte(key)))
	}
	pipe := client.Pipeline()
	trusted, found := pipe.Exists(ctx, k.Trust()), pipe.BFMExists(ctx, k.Key, members...)
	if _, err := pipe.Exec(ctx); !answered(err) {
		return nil, err
	}
	absent := make([]bool, len(keys))
	if passes := found.Val(); trusted.Val() == 1 && len(passes) == len(members) && passes[0] {
		for i := range absent {
			absent[i] = !passes[i+1]
		}
	}
	return absent, nil
}

// BFState is what must be remembered about a build.
type BFState struct {
	Build    int64
	Capacity uint64
	Members  uint64
}

// BF feeds a RedisBloom filter. A new build is staged under another key while the old one goes on
// taking new members, since readers with a bare BF.EXISTS have nothing else. It is safe for concurrent use.
type BF struct {
	keys      BFKeys
	errorRate float64

	mu      sync.Mutex
	state   BFState
	staged  bool
	steps   []Write // before the members
	added   []any   // for both keys
	scanned []any   // for the staged one
}

// NewBF returns a feeder of the filter in Redis, which is the build in state, if that has one.
func NewBF(keys BFKeys, errorRate float64, state BFState) *BF {
	return &BF{keys: keys, errorRate: errorRate, state: state}
}

// Stage starts an empty build.
func (f *BF) Stage(capacity uint64) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.state, f.staged, f.scanned = BFState{Build: 1 + rand.Int64N(math.MaxInt64), Capacity: capacity}, true, nil
	key := f.keys.staging()
	f.steps = []Write{{Key: key, Args: []any{"unlink", key}}, {Key: key, Args: []any{"bf.reserve", key, f.errorRate, capacity}}}
}

// Add makes a key pass, in the filter that readers see and in a staged build.
func (f *BF) Add(key []byte) { f.queue(&f.added, key) }

// AddScanned makes a key pass in the staged build.
func (f *BF) AddScanned(key []byte) { f.queue(&f.scanned, key) }

func (f *BF) queue(list *[]any, key []byte) {
	member := f.keys.Member(key)
	f.mu.Lock()
	defer f.mu.Unlock()
	*list = append(*list, member)
}

// Swap puts the staged build in place. Every write for it must have succeeded.
func (f *BF) Swap() {
	f.mu.Lock()
	defer f.mu.Unlock()
	key := f.keys.staging()
	f.steps = append(f.inserts(key, f.marks(), false), Write{Key: key, Args: []any{"rename", key, f.keys.Key}})
	f.staged = false
}

func (f *BF) marks() []any {
	return []any{BFComplete, "cachesync:build:" + strconv.FormatInt(f.state.Build, 10)}
}

// Writes returns what changed since the last call. After a failed write, stage a new build.
func (f *BF) Writes() []Write {
	f.mu.Lock()
	defer f.mu.Unlock()
	writes := slices.Concat(f.steps, f.inserts(f.keys.Key, f.added, f.staged || f.state.Build == 0))
	if f.staged {
		writes = append(writes, f.inserts(f.keys.staging(), append(f.scanned, f.added...), false)...)
	}
	f.steps, f.added, f.scanned = nil, nil, nil
	return writes
}

// inserts never creates the key: a filter that held only the newest rows would reject all others.
func (f *BF) inserts(key string, members []any, outgoing bool) []Write {
	var writes []Write
	for chunk := range slices.Chunk(members, membersPerInsert) {
		write := Write{Key: key, Args: append([]any{"bf.insert", key, "nocreate", "items"}, chunk...), Check: f.count}
		if outgoing {
			write.Check = func(*redis.Cmd) error { return nil } // it may be missing, and will be replaced
		}
		writes = append(writes, write)
	}
	return writes
}

func (f *BF) count(reply *redis.Cmd) error {
	results, err := reply.Slice()
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, result := range results {
		if refusal, ok := result.(error); ok {
			return refusal
		}
		if result == int64(1) {
			f.state.Members++
		}
	}
	return err
}

// Probes returns commands whose checks fail unless Redis holds this very build.
func (f *BF) Probes() []Write {
	f.mu.Lock()
	defer f.mu.Unlock()
	return []Write{{Key: f.keys.Key, Args: append([]any{"bf.mexists", f.keys.Key}, f.marks()...), Check: func(reply *redis.Cmd) error {
		if found, err := reply.Int64Slice(); err != nil || slices.Contains(found, 0) {
			return ErrMissing
		}
		return nil
	}}}
}

// State describes the newest build.
func (f *BF) State() BFState {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.state
}

// ID tells builds apart.
func (f *BF) ID() int64 { return f.State().Build }

// Members is how many distinct members Redis has taken.
func (f *BF) Members() uint64 { return f.State().Members }

// Fill estimates the share of bits that are set, which is a half at capacity.
func (f *BF) Fill() float64 {
	state := f.State()
	return 1 - math.Exp2(-float64(state.Members)/float64(max(state.Capacity, 1)))
}

// ErrorRate estimates the share of absent keys that pass.
func (f *BF) ErrorRate() float64 { return math.Pow(f.Fill(), -math.Log2(f.errorRate)) }

// Bytes estimates the filter's size in Redis.
func (f *BF) Bytes() int { return NewLayout(f.State().Capacity, f.errorRate, 1).Bytes() }
