package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	// memoryBudget is what the Go runtime may always take.
	memoryBudget = 72 << 20
	// headroom is left above a larger live heap, for garbage and the runtime's own needs.
	headroom = 24 << 20
)

// boundGarbage keeps uncollected memory near a fixed size until ctx ends, unless GOGC or GOMEMLIMIT is set.
// Go's default lets it grow as large as the live heap, which here is mostly filters and the guard's
// table: large, but without pointers, so that collecting more often costs little.
func boundGarbage(ctx context.Context) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	samples, current := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, int64(0)
	for ctx.Err() == nil {
		metrics.Read(samples)
		live := int64(samples[0].Value.Uint64())
		// The runtime keeps 3% of its limit in reserve.
		if limit := max(memoryBudget, live+live/16+headroom); limit != current {
			current = limit
			debug.SetMemoryLimit(limit)
		}
		time.Sleep(250 * time.Millisecond)
	}
}
