// Package load plays an unmodified application: seeded writers with hot keys, and cache-aside
// readers that store without TTL and sometimes stall between SELECT and SET. It outlives errors
// from either server, so it can run under faults.
//
// Call Create, start cachesync with Cache among its caches, Run, let the fill window pass, and Compare.
package load

import (
	"context"
	"database/sql"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/time/rate"

	"github.com/cachesync/cachesync/bloomstore"
	"github.com/cachesync/cachesync/internal/harness"
)

// CacheName is the name of the cache that Cache configures.
const CacheName = "item"

const (
	nullMarker = "__NULL__"
	keyPrefix  = "item:"

	writers = 4
	readers = 16
	// callTimeout bounds a call to a server that has gone silent, and errorPause follows any error.
	callTimeout = 5 * time.Second
	errorPause  = 50 * time.Millisecond
)

// Cache is the load's entry for a config's caches, as a YAML flow mapping.
// With delete its values are opaque to cachesync.
func Cache(onChange string) string {
	settings := "bloom: {error_rate: 0.001}, on_change: " + onChange
	if onChange != "delete" {
		settings += ", columns: [id, version]"
	}
	return fmt.Sprintf(`{name: %s, table: items, key: "%s{id}", %s}`, CacheName, keyPrefix, settings)
}

// Key is the cache key of a row.
func Key(id int64) string { return fmt.Sprint(keyPrefix, id) }

// cachedValue is what readers store and what cachesync renders. Version 0 is no row.
func cachedValue(id, version int64) string {
	if version == 0 {
		return nullMarker
	}
	return fmt.Sprintf(`{"id":%d,"version":%d}`, id, version)
}

// Options describes a load. The seed fixes each writer's statements and the reads that follow them.
type Options struct {
	DB    *sql.DB // may write, in the database of the config's DSN
	Redis redis.UniversalClient
	Name  string // the config's name, under which the filter is found

	Seed           uint64
	Rows           int     // the IDs that writers change, at least 1,000; a tenth start without a row
	Changes        int     // Run ends after this many changed rows; with 0, only when its context does
	Rate           int     // changed rows a second at most; 0 is unpaced
	ReadsPerChange float64 // reads are dropped while readers cannot keep up
	StallShare     float64 // of the misses
	// MaxStall is the longest stall. A fill that faults hold up a second beyond it is given up,
	// so a fill_window of two seconds more covers every fill.
	MaxStall time.Duration
}

// Load is one run. Only Counts may be called while another method runs.
type Load struct {
	Options
	filter  *bloomstore.Reader
	ledger  *ledger
	watcher *watcher
	pace    *rate.Limiter
	reads   chan read
	stalled sync.WaitGroup

	changes, readCount, selects, failures, gapRejections atomic.Int64
	wronglyRejected                                      sync.Map // of keys
}

// Counts is what a load has done so far.
type Counts struct {
	Changes       int64 // rows changed by acknowledged commits
	Reads         int64
	Selects       int64 // reads that missed
	Errors        int64 // from either server
	GapRejections int64 // rows that the filter rejected within the gap that it is allowed
}

// Create makes and fills the table items.
func Create(ctx context.Context, options Options) (*Load, error) {
	for _, statement := range []string{
		fmt.Sprint("CREATE TABLE items (id BIGINT AUTO_INCREMENT PRIMARY KEY, version BIGINT NOT NULL) AUTO_INCREMENT = ", options.Rows+1),
		fmt.Sprintf("INSERT INTO items SELECT n, 1 FROM %s WHERE n MOD %d <> 0", harness.Sequence(1, options.Rows), holeEvery),
	} {
		if _, err := options.DB.ExecContext(ctx, statement); err != nil {
			return nil, fmt.Errorf("creating the load's table: %w", err)
		}
	}
	options.DB.SetMaxIdleConns(writers + readers)
	l := &Load{
		Options: options, ledger: newLedger(int64(options.Rows)), reads: make(chan read, waitingReads),
		filter: bloomstore.NewReader(bloomstore.Keys{Name: options.Name, Cache: CacheName}),
		pace:   rate.NewLimiter(rate.Inf, 10*maxRowsPerStatement),
	}
	if options.Rate > 0 {
		l.pace.SetLimit(rate.Limit(options.Rate))
	}
	l.watcher = startWatcher(l.Redis, l.ledger)
	return l, nil
}

// Run writes and reads until Changes is reached or ctx ends, and returns once the last stalled
// fill has landed. It may be called once.
func (l *Load) Run(ctx context.Context) {
	var writing, reading sync.WaitGroup
	for index := range writers {
		writing.Go(func() { newWriter(l, index).run(ctx) })
	}
	for range readers {
		reading.Go(func() {
			for r := range l.reads {
				if ctx.Err() == nil {
					l.attempt(func(ctx context.Context) error { return l.read(ctx, r) })
				}
			}
		})
	}
	writing.Wait()
	close(l.reads)
	reading.Wait()
	l.stalled.Wait()
}

// attempt runs a step, which the end of Run does not cut short, and counts its error.
func (l *Load) attempt(step func(context.Context) error) {
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	if step(ctx) != nil {
		l.failures.Add(1)
		time.Sleep(errorPause)
	}
}

// Counts may be called at any time.
func (l *Load) Counts() Counts {
	return Counts{
		Changes: l.changes.Load(), Reads: l.readCount.Load(), Selects: l.selects.Load(),
		Errors: l.failures.Load(), GapRejections: l.gapRejections.Load(),
	}
}

// Close stops the timing of late fills.
func (l *Load) Close() { l.watcher.stop() }
