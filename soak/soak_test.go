package main

import (
	"strings"
	"testing"
	"time"

	"github.com/cachesync/cachesync/internal/load"
)

func TestShortSoak(t *testing.T) {
	short := settings{window: 3 * time.Second, Options: load.Options{
		Seed: 1, Rows: 4000, Changes: 10_000, Rate: 2500, ReadsPerChange: 0.5, StallShare: 0.3, MaxStall: time.Second,
	}}
	for _, mode := range modes {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			r, err := run(t.Context(), short, mode)
			if err != nil {
				t.Fatal(err)
			}
			var table strings.Builder
			if err := report(&table, []result{r}); err != nil {
				t.Fatal(err)
			}
			t.Log("\n", table.String())
			if err := r.fault(); err != nil {
				t.Error(err)
			}
		})
	}
}
