// Command soak runs one seeded load of writers and stalling cache-aside readers against cachesync
// and against plain delete-on-event, each on servers of its own. It exits 1 if cachesync leaves
// a stale key or its filter rejects a row, or if delete-on-event leaves none.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/cachesync/cachesync/internal/harness"
)

func main() {
	var s settings
	flag.Uint64Var(&s.Seed, "seed", 1, "fixes the statements, reads and stalls")
	flag.IntVar(&s.Changes, "changes", 1_000_000, "changed rows in each run")
	flag.IntVar(&s.Rows, "rows", 50_000, "rows in the table")
	flag.IntVar(&s.Rate, "rate", 8000, "changed rows a second at most; 0 is unpaced")
	flag.Float64Var(&s.ReadsPerChange, "reads", 0.25, "reads for each changed row")
	flag.Float64Var(&s.StallShare, "stall-share", 0.1, "share of the misses that stall before their SET")
	flag.DurationVar(&s.MaxStall, "stall", 5*time.Second, "the longest stall")
	flag.DurationVar(&s.window, "fill-window", 30*time.Second, "the config's fill_window")
	only := flag.String("only", "", fmt.Sprint("run just one of ", modes))
	flag.Parse()

	chosen := slices.DeleteFunc(slices.Clone(modes), func(mode string) bool { return *only != "" && mode != *only })
	if len(chosen) == 0 || s.Rows < 1000 || s.Changes < 1 {
		fmt.Fprintln(os.Stderr, "soak: -only takes one of", modes, "; -rows at least 1000; -changes at least 1")
		os.Exit(2)
	}
	harness.Main("soak", func(ctx context.Context) error { return soak(ctx, s, chosen) })
}

func soak(ctx context.Context, s settings, modes []string) error {
	var results []result
	var faults []error
	for _, mode := range modes {
		fmt.Fprintf(os.Stderr, "%s: %d changes, seed %d\n", mode, s.Changes, s.Seed)
		r, err := run(ctx, s, mode)
		if err != nil {
			faults = append(faults, fmt.Errorf("%s: %w", mode, err))
			break // the runs before it are still worth reporting
		}
		results, faults = append(results, r), append(faults, r.fault())
	}
	return errors.Join(append(faults, report(os.Stdout, results))...)
}

// report prints a column for each run.
func report(out io.Writer, results []result) error {
	if len(results) == 0 {
		return nil
	}
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	line := func(label string, cell func(result) any) {
		fmt.Fprint(table, label)
		for _, r := range results {
			fmt.Fprint(table, "\t", cell(r))
		}
		fmt.Fprintln(table)
	}
	lived := func(share float64) func(result) any {
		return func(r result) any { return r.LateFills.Quantile(share).Round(time.Millisecond) }
	}
	line("", func(r result) any { return r.mode })
	line("changes", func(r result) any { return r.Changes })
	line("took", func(r result) any { return r.took.Round(time.Second) })
	line("reads", func(r result) any { return r.Reads })
	line("errors", func(r result) any { return r.Errors })
	line("stale values stored", func(r result) any { return len(r.LateFills) })
	line("  lived, median", lived(0.5))
	line("  lived, p99", lived(0.99))
	line("  lived, worst", lived(1))
	line("keys cached at the end", func(r result) any { return r.Cached })
	line("  stale", func(r result) any { return len(r.Stale) })
	line("rows rejected within the gap", func(r result) any { return r.GapRejections })
	line("rows rejected outside it", func(r result) any { return len(r.Rejected) })
	line("rows read by readers", func(r result) any { return r.Selects })
	line("rows read by the daemon", func(r result) any { return r.daemonReads })
	if baseline := results[0]; baseline.mode == plain {
		line("extra MySQL reads", func(r result) any { return fmt.Sprintf("%+.1f%%", 100*(r.rowsPerRead()/baseline.rowsPerRead()-1)) })
	}
	return table.Flush()
}
