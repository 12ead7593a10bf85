package main

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/cachesync/cachesync/internal/load"
)

// report gathers the faults that were survived. It is safe for concurrent use.
type report struct {
	progress io.Writer
	planned  []string // names of kinds

	mu         sync.Mutex
	faults     int
	failures   []error
	recoveries map[string][]time.Duration
	swept      map[string]int
	compared   int
	counts     map[*load.Load]load.Counts
}

func newReport(p plan, progress io.Writer) *report {
	r := &report{progress: progress, recoveries: map[string][]time.Duration{}, swept: map[string]int{}, counts: map[*load.Load]load.Counts{}}
	for _, k := range everyKind {
		for _, faults := range p {
			if slices.ContainsFunc(faults, func(fault kind) bool { return fault.name == k.name }) {
				r.planned = append(r.planned, k.name)
				break
			}
		}
	}
	return r
}

func (r *report) add(s setup, k kind, result round) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.faults++
	r.recoveries[k.name] = append(r.recoveries[k.name], result.recovery)
	if result.swept {
		r.swept[k.name]++
	}
	r.compared += result.Cached
	r.counts[result.load] = result.Counts
	fmt.Fprintf(r.progress, "%4d %-16s %-22s recovered in %.2f s%s\n", r.faults, s, k.name, result.recovery.Seconds(), result.logs)
}

// fail prints the error with its logs, and keeps its first line.
func (r *report) fail(s setup, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	fmt.Fprintf(r.progress, "FAILED %s: %v\n", s, err)
	summary, _, _ := strings.Cut(err.Error(), "\n")
	r.failures = append(r.failures, fmt.Errorf("%s: %s", s, summary))
}

func (r *report) verdict() error {
	failures := r.failures
	for _, name := range r.planned {
		if len(r.recoveries[name]) == 0 {
			failures = append(failures, fmt.Errorf("%s never fired, or was never survived", name))
		}
	}
	return errors.Join(failures...)
}

func (r *report) print(out io.Writer) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "fault\tcount\tswept\tmedian recovery\tworst")
	for _, name := range r.planned {
		if times := slices.Sorted(slices.Values(r.recoveries[name])); len(times) > 0 {
			fmt.Fprintf(table, "%s\t%d\t%d\t%.2f s\t%.2f s\n", name, len(times), r.swept[name], times[len(times)/2].Seconds(), times[len(times)-1].Seconds())
		}
	}
	_ = table.Flush()
	var total load.Counts
	for _, counts := range r.counts {
		total.Changes += counts.Changes
		total.Reads += counts.Reads
		total.GapRejections += counts.GapRejections
	}
	fmt.Fprintf(out, "%d faults survived, %d changed rows, %d reads, %d cached keys compared, %d rejections within the filter's gap\n",
		r.faults, total.Changes, total.Reads, r.compared, total.GapRejections)
}
