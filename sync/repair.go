package sync

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/cachesync/cachesync/sync/cache"
	"github.com/cachesync/cachesync/sync/guard"
	"github.com/cachesync/cachesync/sync/writer"
)

const (
	// A key from before the first start lives this long at most, and at least the shortest.
	shortestAdoption = time.Minute
	longestAdoption  = 5 * time.Minute
	// maxMemo bounds the row digests that all caches together keep between cascades.
	maxMemo = 400_000
)

// repairsOf asks for the same repair of each key.
func repairsOf(keys []string, scope cache.Scope) []guard.Repair {
	repairs := make([]guard.Repair, len(keys))
	for i, key := range keys {
		repairs[i] = guard.Repair{Key: key, Scope: scope}
	}
	return repairs
}

// repair makes keys right, whatever they hold, and returns how many it had to touch.
// Sweeps, the guard, pinned keys and the audit all come through here.
func (s *session) repair(ctx context.Context, c *cacheState, repairs []guard.Repair) (mended int, err error) {
	for len(repairs) > 0 {
		count := min(len(repairs), c.BatchSize())
		for try, done := 1, false; !done; try++ {
			r := &repairer{s: s, c: c}
			if done, err = r.run(ctx, repairs[:count], try == loadTries); err != nil {
				return mended, err
			}
			mended += r.mended
		}
		repairs = repairs[count:]
	}
	return mended, nil
}

// repairer repairs one batch.
type repairer struct {
	s       *session
	c       *cacheState
	load    *load
	shorten []string
	mended  int
}

// suspect is a key that is cached, or should be.
type suspect struct {
	guard.Repair
	entry cache.Entry
	row   cache.Row // as SELECT gave it
}

func (r *repairer) run(ctx context.Context, repairs []guard.Repair, lastTry bool) (done bool, err error) {
	keys := make([]string, len(repairs))
	for i, repair := range repairs {
		keys[i] = repair.Key
	}
	r.load = r.s.beginLoad(r.c, keys)
	defer r.load.end()

	// What Redis holds says nothing while the stream's write for a key is still on its way.
	if len(r.load.recent) > 0 || slices.ContainsFunc(repairs, func(repair guard.Repair) bool { return repair.Restore }) {
		if err := r.s.queue.flush(ctx); err != nil {
			return false, err
		}
	}
	suspects, err := r.readRedis(ctx, repairs, keys)
	if err != nil || len(suspects) == 0 {
		return true, err
	}
	if err := r.readMySQL(ctx, suspects); err != nil {
		return false, err
	}
	// What a cascade leaves stale is for its own sweep to find. Trying again would starve under a flow of them.
	done, err = r.load.commit(ctx, lastTry || r.load.bound.Opaque() && !r.c.WritesValues(), len(suspects), func(i int) { r.decide(suspects[i]) })
	if err != nil || !done {
		return done, err
	}
	r.c.repairs.Add(uint64(r.mended))
	return true, r.s.writer.Expire(ctx, r.shorten, func(_ string, left int64) int64 {
		if ttl := (shortestAdoption + rand.N(longestAdoption-shortestAdoption)).Milliseconds(); left < 0 || left > longestAdoption.Milliseconds() {
			return ttl
		}
		return 0
	})
}

// blind reports whether the row could make no difference to what is done with a key.
func (r *repairer) blind(scope cache.Scope) bool {
	b := r.load.bound
	return !b.Renders() && !b.SharesPrefix() && (scope.Has(cache.Anything) || scope == cache.Unvouched)
}

func (r *repairer) readRedis(ctx context.Context, repairs []guard.Repair, keys []string) ([]suspect, error) {
	var anyPinned bool
	r.s.queue.locked(func() { anyPinned = len(r.c.pinned) > 0 })
	entries, err := r.c.Read(ctx, r.s.redis.Client, keys, anyPinned)
	if err != nil {
		return nil, err
	}
	suspects := make([]suspect, 0, len(repairs))
	r.s.queue.locked(func() {
		for i, repair := range repairs {
			_, pinned := r.c.pinned[repair.Key]
			repair.Restore = r.load.bound.Renders() && (pinned || repair.Restore && r.c.OnChange == cache.Write)
			if repair.Restore || entries[i].Kind != cache.Missing {
				suspects = append(suspects, suspect{Repair: repair, entry: entries[i]})
			}
		}
	})
	return suspects, nil
}

func (r *repairer) readMySQL(ctx context.Context, suspects []suspect) error {
	keys, asking := make([]string, 0, len(suspects)), make([]*suspect, 0, len(suspects))
	for i := range suspects {
		if s := &suspects[i]; !r.blind(s.Scope) {
			keys, asking = append(keys, s.Key), append(asking, s)
		}
	}
	var rekeys *cache.Rekeys
	if slices.ContainsFunc(suspects, func(s suspect) bool { return r.needsDigest(s.Scope) }) {
		rekeys = &r.c.rekeys
	}
	rows, err := r.load.read(ctx, keys, rekeys)
	for i, row := range rows {
		asking[i].row = row
	}
	return err
}

// needsDigest reports whether an opaque key's rows may have changed, and not just vanished, by a cascade.
func (r *repairer) needsDigest(scope cache.Scope) bool {
	b := r.load.bound
	return b.Opaque() && !scope.Has(cache.Anything) && (scope.Has(cache.Cascaded) || scope.Has(cache.Vanished) && !b.Unique())
}

// decide queues what one key needs. It runs under queue.mu.
func (r *repairer) decide(s suspect) {
	b := r.load.bound
	pin, pinned := r.c.pinned[s.Key]
	row, known := r.load.current(s.Key, s.row)
	exists := row.Exists
	if overtaken := r.load.watched[s.Key] != nil; overtaken && (!pinned || !known) {
		return // the stream's own write has replaced what the key held
	}
	writes := b.Renders() && (pinned || b.OnChange != cache.Delete)
	same := exists && b.Renders() && s.entry.Equals(b.Spec.Format, row.Value)
	wanted := exists && writes && (pinned || s.Restore && b.OnChange == cache.Write)

	switch {
	case r.blind(s.Scope):
		r.distrust(s)
	case wanted && pinned && (s.entry.Kind == cache.Missing || s.entry.ExpiresBefore(pin.end())):
		r.write(writer.Store, s.Key, row.Value, r.c.ttlOf(pin))
	case wanted && s.entry.Kind == cache.Missing:
		r.write(writer.Store, s.Key, row.Value, r.c.spread.Next(b.Lifetime))
	case same, s.entry.Kind == cache.Missing:
	case exists && writes:
		r.write(writer.Refresh, s.Key, row.Value, 0)
	case s.entry.Kind == cache.NullMarker && !exists && b.KnowsAllKeys():
	case !exists && !b.Claims(s.Key, s.entry) && !r.c.guard.Named(s.Key, time.Now()):
		r.c.unclaimed.Add(1)
	case !exists && writes, s.entry.Kind == cache.NullMarker:
		r.delete(s.Key)
	case s.Scope.Has(cache.Anything), s.Scope == cache.Unvouched:
		r.distrust(s)
	case !exists, r.needsDigest(s.Scope) && !r.s.keepsAfterCascade(r.c, s.Key, row.Digest):
		r.delete(s.Key)
	case s.Scope.Has(cache.Unvouched):
		r.shorten = append(r.shorten, s.Key)
	}
}

// distrust ends a key that cannot be judged. One from before the first start is only made
// to expire soon, since adopting cachesync beside a live cache must not empty it.
func (r *repairer) distrust(s suspect) {
	if s.Scope.Has(cache.Anything) {
		r.delete(s.Key)
	} else {
		r.shorten = append(r.shorten, s.Key)
	}
}

func (r *repairer) write(action writer.Action, key string, value []byte, ttl time.Duration) {
	r.s.queue.batch.Add(action, []byte(key), value, r.c.Spec.Format, ttl)
	r.mended++
}

func (r *repairer) delete(key string) {
	if r.load.bound.Opaque() {
		r.c.guard.Swept(key, time.Now())
	}
	r.write(writer.Delete, key, nil, 0)
}

// keepsAfterCascade reports whether an opaque key's rows are as they were when a sweep last deleted it,
// so that whatever filled it since is right. If not, the caller deletes it. Thus a steady flow of
// cascades costs each key one miss, and then only the keys that it really changes. Under queue.mu.
func (s *session) keepsAfterCascade(c *cacheState, key string, digest uint64) bool {
	hash := xxhash.Sum64String(key)
	last, remembered := c.memo[hash]
	if !remembered {
		if s.memoRoom == 0 {
			return false
		}
		s.memoRoom--
	}
	c.memo[hash] = digest
	return remembered && last == digest
}

func (s *session) forgetMemo(c *cacheState, key []byte) {
	if size := len(c.memo); size > 0 {
		delete(c.memo, xxhash.Sum64(key))
		s.memoRoom += size - len(c.memo)
	}
}

func (s *session) clearMemo(c *cacheState) {
	if len(c.memo) > 0 {
		s.memoRoom += len(c.memo)
		c.memo = map[uint64]uint64{}
	}
}
