package sweep

import (
	"context"
	"database/sql"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/cachesync/cachesync/internal/pause"
	"github.com/cachesync/cachesync/internal/redisconn"
	"github.com/cachesync/cachesync/sync/cache"
)

const (
	// A suspect is drift only if it stays the same through the rechecks, which together outlast a repair by the guard.
	rechecks     = 2
	recheckPause = 600 * time.Millisecond
	// maxSuspects is how many suspects are collected before they are rechecked.
	maxSuspects = 50_000
)

var errEnough = errors.New("the sample is complete")

// Finding is a key that has drifted.
type Finding struct {
	Key     string
	Verdict Verdict
}

// KeysOf returns the findings' keys.
func KeysOf(findings []Finding) []string {
	keys := make([]string, len(findings))
	for i, finding := range findings {
		keys[i] = finding.Key
	}
	return keys
}

// Tally counts keys by verdict.
type Tally map[Verdict]int

// Drifted is the number of faults.
func (t Tally) Drifted() int {
	drifted := 0
	for verdict, count := range t {
		if verdict.Drift() {
			drifted += count
		}
	}
	return drifted
}

// Verifier compares one cache with MySQL, and writes to neither. It is not safe for concurrent use.
type Verifier struct {
	Redis *redisconn.Server
	DB    *sql.DB
	Cache *cache.Bound
	Pace  Pace
	// Pinned reports whether a key is pinned, and until when, if not for good.
	Pinned func(key string) (until time.Time, pinned bool)
	// CatchUp returns once what is committed now has had its chance to reach Redis.
	CatchUp func(context.Context) error
	// Found is called with confirmed drift.
	Found func(context.Context, []Finding) error
	// Counted is called for each key, once its verdict stands.
	Counted func(Verdict)
	// Turn, if set, is given each read of rows to run when its turn comes.
	Turn func(ctx context.Context, read func() error) error
	// Patience, if set, is how long a suspect may wait for others before it is rechecked.
	Patience time.Duration

	mu           sync.Mutex        // lets one batch at a time use the rest, and the callbacks
	suspects     map[string]uint64 // digests of what Redis held
	firstSuspect time.Time
}

// Keys verifies the given keys, cached or not.
func (v *Verifier) Keys(ctx context.Context, keys []string) error {
	if err := Paced(ctx, v.Cache, keys, v.Pace, v.visit); err != nil {
		return err
	}
	return v.confirm(ctx)
}

// Cached verifies the cached keys that are not pinned: all, or a sample of that many.
// SCAN's order is that of a hash, so its first keys are a fair sample.
func (v *Verifier) Cached(ctx context.Context, sample int) error {
	seen, atOnce := 0, Overlap
	if sample > 0 || v.Patience > 0 {
		atOnce = 1
	}
	err := Walk(ctx, v.Redis, v.Cache, v.Pace, atOnce, func(ctx context.Context, keys []string) error {
		v.mu.Lock()
		keys = slices.DeleteFunc(keys, v.isPinned)
		v.mu.Unlock()
		if sample > 0 {
			if seen >= sample {
				return errEnough
			}
			keys = keys[:min(len(keys), sample-seen)]
			seen += len(keys)
		}
		return v.visit(ctx, keys)
	})
	if err != nil && !errors.Is(err, errEnough) {
		return err
	}
	return v.confirm(ctx)
}

func (v *Verifier) isPinned(key string) bool {
	until, pinned := v.Pinned(key)
	return pinned && (until.IsZero() || time.Now().Before(until))
}

func (v *Verifier) visit(ctx context.Context, keys []string) error {
	v.mu.Lock()
	anyPinned := slices.ContainsFunc(keys, v.isPinned)
	v.mu.Unlock()
	evidence, err := v.gather(ctx, keys, anyPinned)
	if err != nil {
		return err
	}

	v.mu.Lock()
	defer v.mu.Unlock()
	for _, e := range evidence {
		if verdict := v.judge(e); !verdict.Drift() {
			v.Counted(verdict)
			continue
		}
		if v.suspects == nil {
			v.suspects, v.firstSuspect = map[string]uint64{}, time.Now()
		}
		v.suspects[e.Key] = e.Entry.Digest()
	}
	overdue := v.Patience > 0 && v.suspects != nil && time.Since(v.firstSuspect) > v.Patience
	if len(v.suspects) < maxSuspects && !overdue {
		return nil
	}
	return v.confirm(ctx)
}

// gather reads both servers. It is the only part that runs for several batches at once.
func (v *Verifier) gather(ctx context.Context, keys []string, expiries bool) ([]Evidence, error) {
	entries, err := v.Cache.Read(ctx, v.Redis.Client, keys, expiries)
	if err != nil {
		return nil, err
	}
	var rows []cache.Row
	read := func() (err error) {
		rows, err = v.Cache.Lookup(ctx, v.DB, keys, nil)
		return err
	}
	if v.Turn != nil {
		err = v.Turn(ctx, read)
	} else {
		err = read()
	}
	if err != nil {
		return nil, err
	}
	evidence := make([]Evidence, len(keys))
	for i, key := range keys {
		evidence[i] = Evidence{Key: key, Entry: entries[i], Row: rows[i]}
	}
	return evidence, nil
}

func (v *Verifier) judge(e Evidence) Verdict {
	e.Pinned = v.isPinned(e.Key)
	e.Until, _ = v.Pinned(e.Key)
	return Judge(v.Cache, e)
}

// confirm reports the suspects whose wrong value outlives the changes that were committed meanwhile.
func (v *Verifier) confirm(ctx context.Context) error {
	suspects := v.suspects
	v.suspects = nil
	var findings []Finding
	for round := 0; round < rechecks && len(suspects) > 0; round++ {
		if err := v.pause(ctx); err != nil {
			return err
		}
		findings = findings[:0]
		err := Paced(ctx, v.Cache, slices.Sorted(maps.Keys(suspects)), v.Pace, func(ctx context.Context, keys []string) error {
			evidence, err := v.gather(ctx, keys, true)
			for _, e := range evidence {
				verdict := v.judge(e)
				if verdict.Drift() && e.Entry.Digest() == suspects[e.Key] {
					findings = append(findings, Finding{e.Key, verdict})
					continue
				}
				delete(suspects, e.Key)
				if verdict.Drift() {
					verdict = Unjudged // it is changing under our eyes
				}
				v.Counted(verdict)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return v.report(ctx, findings)
}

func (v *Verifier) pause(ctx context.Context) error {
	if err := v.CatchUp(ctx); err != nil {
		return err
	}
	return pause.For(ctx, recheckPause)
}

func (v *Verifier) report(ctx context.Context, findings []Finding) error {
	if len(findings) == 0 {
		return nil
	}
	for _, finding := range findings {
		v.Counted(finding.Verdict)
	}
	return v.Found(ctx, findings)
}
