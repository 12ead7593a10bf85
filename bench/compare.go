package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
)

// The names of the usual contenders.
const (
	baselineName  = "baseline"
	cachesyncName = "cachesync"
	redisSetName  = "Redis SET EX"
	bareDumpName  = "bare dump"
	bareScanName  = "bare ID scan"
)

// sample is the outcome of one run.
type sample struct {
	value   float64 // in the scenario's unit
	peakRSS int64   // in bytes; 0 if there is no process to measure, or no way to
	detail  string  // further figures, which no target concerns
}

// contender is one way to do a scenario's work. Its run resets what it needs and checks its result.
type contender struct {
	name    string
	run     func(context.Context) (sample, error)
	targets []target
}

// target judges a contender's summary, beside those of all contenders by name.
type target func(own sample, all map[string]sample) (text string, met bool)

func atLeast(factor float64, rival string) target {
	return func(own sample, all map[string]sample) (string, bool) {
		ratio := own.value / all[rival].value
		return fmt.Sprintf("%.2fx %s >= %g", ratio, rival, factor), ratio >= factor
	}
}

func atMost(factor float64, rival string) target {
	return func(own sample, all map[string]sample) (string, bool) {
		ratio := own.value / all[rival].value
		return fmt.Sprintf("%.2fx %s <= %g", ratio, rival, factor), ratio <= factor
	}
}

func under(limit float64) target {
	return func(own sample, _ map[string]sample) (string, bool) {
		return fmt.Sprint("under ", limit), own.value < limit
	}
}

// smallMemory counts the filters too, which makes it stricter than it need be.
func smallMemory(own sample, _ map[string]sample) (string, bool) {
	return "RSS <= 100 MB", own.peakRSS > 0 && own.peakRSS <= 100e6
}

// compare runs the contenders in an order that reverses each round, and prints each one's median,
// its ratio to the first contender's, its highest memory use, and whether it met its targets.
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
	summaries := map[string]sample{}
	for name, runs := range samples {
		summaries[name] = summarize(runs)
	}

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "\t\t%s\tratio\tpeak RSS\truns\t\ttargets\n", unit)
	for _, c := range contenders {
		s := summaries[c.name]
		fmt.Fprintf(table, "\t%s\t%s\t%.2fx\t%s\t%s\t%s\t%s\n", c.name, formatValue(s.value), s.value/summaries[contenders[0].name].value,
			formatBytes(s.peakRSS), formatRuns(samples[c.name]), s.detail, c.verdicts(summaries))
	}
	return table.Flush()
}

// summarize returns the median value, the middle run's detail and the highest memory use.
func summarize(runs []sample) sample {
	sorted := slices.SortedFunc(slices.Values(runs), func(a, b sample) int { return cmp.Compare(a.value, b.value) })
	summary := sorted[len(sorted)/2]
	summary.value = (summary.value + sorted[(len(sorted)-1)/2].value) / 2
	for _, s := range runs {
		summary.peakRSS = max(summary.peakRSS, s.peakRSS)
	}
	return summary
}

func (c contender) verdicts(summaries map[string]sample) string {
	var verdicts []string
	for _, judge := range c.targets {
		if text, met := judge(summaries[c.name], summaries); met {
			verdicts = append(verdicts, text+": met")
		} else {
			verdicts = append(verdicts, text+": MISSED")
		}
	}
	return cmp.Or(strings.Join(verdicts, "; "), "-")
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

func formatBytes(bytes int64) string {
	if bytes == 0 {
		return "-"
	}
	return fmt.Sprintf("%d MB", bytes/1e6)
}
