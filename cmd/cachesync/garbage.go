package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const garbageAllowance = 12 << 20

// boundGarbage keeps uncollected memory near a fixed size until ctx ends, unless GOGC is set.
// Go's default lets it grow as large as the live heap, which here is mostly filters and the guard's
// table: large, but without pointers, so that collecting more often costs little.
func boundGarbage(ctx context.Context) {
	live, current := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}, 100
	for os.Getenv("GOGC") == "" && ctx.Err() == nil {
		metrics.Read(live)
		if percent := int(min(max(100*garbageAllowance/max(live[0].Value.Uint64(), 1), 1), 100)); percent != current {
			current = percent
			debug.SetGCPercent(percent)
		}
		time.Sleep(250 * time.Millisecond)
	}
}
