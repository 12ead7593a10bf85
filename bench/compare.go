package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
)

// sample is the outcome of one run.
type sample struct {
	value   float64 // in the scenario's unit
	peakRSS int64   // in bytes; 0 if there is no process to measure, or no way to
}

// contender is one way to do a scenario's work. Its run resets what it needs and checks its result.
type contender struct {
	name string
	run  func(context.Context) (sample, error)
}

// compare runs the contenders in an order that reverses each round, and prints each one's median,
// its ratio to the first contender's, and its highest memory use.
func (r *rig) compare(ctx context.Context, unit string, contenders ...contender) error {
	samples := map[string][]sample{}
	order := slices.Clone(contenders)
	for range r.runs {
		for _, c := range order {
			s, err := c.run(ctx)
			if err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
			samples[c.name] = append(samples[c.name], s)
		}
		slices.Reverse(order)
	}

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\t\t%s\tratio\tpeak RSS\truns\n", unit)
	reference := median(samples[contenders[0].name])
	for _, c := range contenders {
		runs := samples[c.name]
		fmt.Fprintf(table, "\t%s\t%s\t%.2fx\t%s\t%s\n", c.name, formatValue(median(runs)), median(runs)/reference, formatPeak(runs), formatRuns(runs))
	}
	return table.Flush()
}

func median(samples []sample) float64 {
	values := make([]float64, len(samples))
	for i, s := range samples {
		values[i] = s.value
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func formatValue(value float64) string {
	if value < 100 {
		return fmt.Sprintf("%.2f", value)
	}
	return fmt.Sprintf("%.0f", value)
}

func formatRuns(samples []sample) string {
	texts := make([]string, len(samples))
	for i, s := range samples {
		texts[i] = formatValue(s.value)
	}
	return strings.Join(texts, " ")
}

func formatPeak(samples []sample) string {
	var peak int64
	for _, s := range samples {
		peak = max(peak, s.peakRSS)
	}
	if peak == 0 {
		return "-"
	}
	return fmt.Sprintf("%d MB", peak/1e6)
}

// peakRSS reads a live process's high-water mark on Linux. The figure that wait reports would be
// no use: it starts from the parent's memory at the time of the fork.
func peakRSS(pid int) int64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int64
	_, _ = fmt.Sscan(line, &kibibytes)
	return kibibytes << 10
}
