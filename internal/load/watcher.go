package load

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/internal/harness"
)

// watchPause, with a round trip, is how much a lifetime can be overstated.
const watchPause = 10 * time.Millisecond

// lateFill is a value that was out of date when it was stored.
type lateFill struct{ id, version int64 }

// watcher polls each late fill until it is gone, overwritten or true again.
type watcher struct {
	redis  redis.UniversalClient
	ledger *ledger
	stop   context.CancelFunc

	mu    sync.Mutex
	alive map[lateFill]time.Time // since when
	lived []time.Duration
}

func startWatcher(client redis.UniversalClient, ledger *ledger) *watcher {
	ctx, stop := context.WithCancel(context.Background())
	w := &watcher{redis: client, ledger: ledger, stop: stop, alive: map[lateFill]time.Time{}}
	go func() {
		for ctx.Err() == nil {
			began := time.Now()
			w.poll(ctx)
			time.Sleep(max(watchPause, time.Since(began))) // thousands that stay must not hog Redis
		}
	}()
	return w
}

func (w *watcher) watch(fill lateFill) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if _, watched := w.alive[fill]; !watched {
		w.alive[fill] = time.Now()
	}
}

func (w *watcher) poll(ctx context.Context) {
	w.mu.Lock()
	fills := slices.Collect(maps.Keys(w.alive))
	w.mu.Unlock()
	keys := make([]string, len(fills))
	for i, fill := range fills {
		keys[i] = Key(fill.id)
	}
	values, _ := harness.Values(ctx, w.redis, keys) // none after an error, and the next poll asks again

	w.mu.Lock()
	defer w.mu.Unlock()
	for i, value := range values {
		if fill := fills[i]; value != cachedValue(fill.id, fill.version) || !w.ledger.outdates(fill.id, fill.version) {
			w.lived = append(w.lived, time.Since(w.alive[fill]))
			delete(w.alive, fill)
		}
	}
}

// Lifetimes is how long each late fill stayed, shortest first.
type Lifetimes []time.Duration

// Quantile returns the lifetime that a share of them did not exceed; 1 is the worst.
func (l Lifetimes) Quantile(share float64) time.Duration {
	if len(l) == 0 {
		return 0
	}
	return l[int(share*float64(len(l)-1))]
}

// lifetimes counts those that are still there up to now.
func (w *watcher) lifetimes() Lifetimes {
	w.mu.Lock()
	defer w.mu.Unlock()
	all := slices.Clone(w.lived)
	for _, since := range w.alive {
		all = append(all, time.Since(since))
	}
	slices.Sort(all)
	return all
}
