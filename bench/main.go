// Bench measures the real cachesync binary, with default settings, beside the baseline in
// ./baseline, on throwaway servers. Every run's result is checked in Redis.
//
// A scenario is a function that prepares the servers and hands its contenders to rig.compare.
// To add one, write that function in a file of its own and list it in scenarios.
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
)

type scenario struct {
	name string
	run  func(context.Context, *rig) error
}

// Scenarios that replay one backlog are neighbours, so that it is generated once.
var scenarios = []scenario{
	{"catchup-bulk-write", catchUp(bulkUpdates, modeWrite)},
	{"catchup-bulk-delete", catchUp(bulkUpdates, modeDelete)},
	{"catchup-single-write", catchUp(singleUpdates, modeWrite)},
	{"catchup-single-delete", catchUp(singleUpdates, modeDelete)},
}

type settings struct {
	rows int
	runs int
	gtid bool
}

func main() {
	var s settings
	flag.IntVar(&s.rows, "rows", 1_000_000, "rows in the table, and changes in a backlog")
	flag.IntVar(&s.runs, "runs", 3, "runs of each contender; the median counts")
	flag.BoolVar(&s.gtid, "gtid", true, "run MySQL with GTIDs")
	only := flag.String("only", "", "run the scenarios whose names match this regular expression")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, s, *only)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, s settings, only string) error {
	if s.rows < 1 || s.runs < 1 {
		return errors.New("-rows and -runs must be at least 1")
	}
	chosen, err := choose(only)
	if err != nil {
		return err
	}
	r, err := newRig(ctx, s)
	if err != nil {
		return err
	}
	defer r.close()
	for _, scenario := range chosen {
		fmt.Printf("\n%s\n", scenario.name)
		if err := scenario.run(ctx, r); err != nil {
			return fmt.Errorf("%s: %w", scenario.name, err)
		}
	}
	return nil
}

func choose(only string) ([]scenario, error) {
	pattern, err := regexp.Compile(only)
	if err != nil {
		return nil, fmt.Errorf("-only: %w", err)
	}
	chosen := slices.DeleteFunc(slices.Clone(scenarios), func(s scenario) bool { return !pattern.MatchString(s.name) })
	if len(chosen) == 0 {
		var names []string
		for _, s := range scenarios {
			names = append(names, s.name)
		}
		return nil, fmt.Errorf("-only %q matches none of %v", only, names)
	}
	return chosen, nil
}
