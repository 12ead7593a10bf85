// Bench measures the real cachesync binary, with default settings, beside the baseline in
// ./baseline and what the servers alone can do, on throwaway servers. Every run's result is checked.
//
// A scenario is a function that prepares the servers and hands its contenders to rig.compare.
// To add one, write that function and list it in scenarios.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"syscall"
	"time"

	"github.com/cachesync/cachesync/internal/harness"
)

type scenario struct {
	name string
	run  func(context.Context, *rig) error
}

// Scenarios that replay one backlog are neighbours, so that it is generated once.
var scenarios = []scenario{
	{"catchup-bulk-write", catchUpBulkWrite},
	{"catchup-bulk-delete", catchUp(bulkUpdates, modeDelete, 2)},
	{"catchup-single-write", catchUp(singleUpdates, modeWrite, 2)},
	{"catchup-single-delete", catchUp(singleUpdates, modeDelete, 2)},
	{"catchup-hot", catchUp(hotUpdates, modeWrite, 4)},
	{"catchup-unwatched", catchUpUnwatched},
	{"inserts-auto-increment", insertsWithFilter(autoIncrementTable)},
	{"inserts-random-string", insertsWithFilter(randomKeyTable)},
	{"warmup", warmUp},
	{"filter-build", filterBuild},
	{"verify", verifyUnpaced},
	{"sweep", sweepUnpaced},
	{"latency-idle", latencyIdle},
	{"latency-load", latencyUnderLoad(job{}, 1)},
	{"latency-warmup", latencyUnderLoad(warmupJob, 2)},
	{"latency-sweep", latencyUnderLoad(sweepJob, 2)},
	{"latency-filter-build", latencyUnderLoad(filterJob, 2)},
	{"idle-cpu", idleCPU},
	{"tracking-pipelined", trackingCost(3, (*rig).setPipelined)},
	{"tracking-one-by-one", trackingCost(20, (*rig).setOneByOne)},

	{"wide-narrow", wide(narrowTable)},
	{"wide-60-columns", wide(sixtyColumnTable())},
	{"wide-json-100kb", wide(largeJSONTable)},
	{"wide-text-100kb", wide(largeTextTable)},
	{"wide-string-key", wide(stringKeyTable)},
	{"wide-composite-key", wide(compositeKeyTable)},
	{"wide-hash", wide(hashTable())},
	{"wide-200-caches", wide(manyTables(200)...)},
	{"wide-mariadb", onMariaDB(wide(ordinaryTable))},
	{"wide-cluster", onCluster(wide(ordinaryTable))},
}

type settings struct {
	rows int
	runs int
	gtid bool
	only string
	skip string
	hold bool
}

const minRows = 1000

func main() {
	var s settings
	flag.IntVar(&s.rows, "rows", 1_000_000, "rows in the main table, and changes in its backlogs; other tables take a fixed share")
	flag.IntVar(&s.runs, "runs", 3, "runs of each contender; the median counts")
	flag.BoolVar(&s.gtid, "gtid", true, "run MySQL with GTIDs")
	flag.StringVar(&s.only, "only", "", "run the scenarios whose names match this regular expression")
	flag.StringVar(&s.skip, "skip", "^$", "leave out the scenarios whose names match this regular expression")
	flag.BoolVar(&s.hold, "hold", false, "keep the servers until SIGINT; each SIGUSR1 repeats the last scenario with the file now at $CACHESYNC_BIN")
	flag.Parse()

	harness.Main("bench", func(ctx context.Context) error { return run(ctx, s) })
}

func run(ctx context.Context, s settings) error {
	if s.rows < minRows || s.runs < 1 {
		return fmt.Errorf("-rows must be at least %d, and -runs at least 1", minRows)
	}
	if s.hold && os.Getenv("CACHESYNC_BIN") == "" {
		return errors.New("-hold needs $CACHESYNC_BIN: set it to the path where you will rebuild cachesync")
	}
	chosen, err := choose(s)
	if err != nil {
		return err
	}
	again := make(chan os.Signal, 1)
	signal.Notify(again, syscall.SIGUSR1)
	r, err := newRig(ctx, s)
	if err != nil {
		return err
	}
	defer r.close()

	var failed []string
	for _, scenario := range chosen {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if !scenario.report(ctx, r) {
			failed = append(failed, scenario.name)
		}
	}
	if s.hold {
		chosen[len(chosen)-1].repeat(ctx, r, again)
	}
	if len(failed) > 0 {
		return fmt.Errorf("these scenarios failed: %v", failed)
	}
	return nil
}

// report runs the scenario and prints how it went. A missed target is a result, not a failure.
func (s scenario) report(ctx context.Context, r *rig) (succeeded bool) {
	fmt.Printf("\n%s\n", s.name)
	ctx, cancel := context.WithTimeout(ctx, r.patience())
	defer cancel()
	started := time.Now()
	err := s.run(ctx, r)
	if err != nil {
		fmt.Printf("  FAILED: %v\n", err)
	}
	fmt.Printf("  took %s\n", time.Since(started).Round(100*time.Millisecond))
	return err == nil
}

// patience ends a scenario that hangs. It is several times what the slowest one needs.
func (s settings) patience() time.Duration {
	return time.Duration(s.runs) * (time.Minute + time.Duration(s.rows)*100*time.Microsecond)
}

func (s scenario) repeat(ctx context.Context, r *rig, again <-chan os.Signal) {
	for ctx.Err() == nil {
		fmt.Printf("\nholding MySQL at %s and Redis at %s; `kill -USR1 %d` repeats %s, and SIGINT ends\n",
			r.mysql.Addr, r.redis.nodes[0].Addr, os.Getpid(), s.name)
		select {
		case <-again:
			s.report(ctx, r)
		case <-ctx.Done():
		}
	}
}

func choose(s settings) ([]scenario, error) {
	only, err := regexp.Compile(s.only)
	if err != nil {
		return nil, fmt.Errorf("-only: %w", err)
	}
	skip, err := regexp.Compile(s.skip)
	if err != nil {
		return nil, fmt.Errorf("-skip: %w", err)
	}
	chosen := slices.DeleteFunc(slices.Clone(scenarios), func(s scenario) bool { return !only.MatchString(s.name) || skip.MatchString(s.name) })
	if len(chosen) == 0 {
		var names []string
		for _, s := range scenarios {
			names = append(names, s.name)
		}
		return nil, fmt.Errorf("-only and -skip leave none of %v", names)
	}
	return chosen, nil
}
