// Chaos runs the real binary, a leader and a standby, under load and seeded faults.
// After each fault it times the recovery, holds the writers, and compares every key with MySQL.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"sync"

	"github.com/cachesync/cachesync/internal/harness"
)

func main() {
	seed := flag.Uint64("seed", 1, "fixes the load, and the faults' order and length")
	count := flag.Int("faults", 500, "how many faults at least; each kind comes once or more")
	only := flag.String("only", "", "a regular expression that picks kinds of fault")
	flag.Parse()
	harness.Main("chaos", func(ctx context.Context) error {
		kinds, err := kindsMatching(*only)
		if err != nil {
			return err
		}
		return run(ctx, *seed, deal(*seed, kinds, *count, everySetup), os.Stdout, os.Stderr)
	})
}

// setup is a Redis topology, and the on_change of the load's cache.
type setup struct{ mode, onChange string }

func (s setup) String() string { return s.mode + "/" + s.onChange }

var everySetup = []setup{
	{single, "delete"}, {sentinel, "refresh"}, {cluster, "write"},
	{single, "refresh"}, {sentinel, "delete"}, {cluster, "delete"},
}

// plan is the faults that each setup gets, in order. The setups run side by side.
type plan map[setup][]kind

func kindsMatching(pattern string) ([]kind, error) {
	picks, err := regexp.Compile(pattern)
	if err != nil {
		return nil, fmt.Errorf("-only: %w", err)
	}
	kinds := slices.DeleteFunc(slices.Clone(everyKind), func(k kind) bool { return !picks.MatchString(k.name) })
	if len(kinds) == 0 {
		return nil, errors.New("-only matches no kind of fault: chaos/kinds.go lists them")
	}
	return kinds, nil
}

// deal plans every kind equally often. Each fault goes to the setup that can take it and has the fewest.
func deal(seed uint64, kinds []kind, count int, setups []setup) plan {
	random, p := rand.New(rand.NewPCG(seed, 0)), plan{}
	for dealt := 0; dealt < max(count, 1); dealt += len(kinds) {
		for _, index := range random.Perm(len(kinds)) {
			k := kinds[index]
			able := slices.DeleteFunc(slices.Clone(setups), func(s setup) bool { return k.mode != "" && k.mode != s.mode })
			s := slices.MinFunc(able, func(a, b setup) int { return len(p[a]) - len(p[b]) })
			p[s] = append(p[s], k)
		}
	}
	return p
}

// run carries out a plan and prints the report. After a failure, that setup goes on with new servers.
func run(ctx context.Context, seed uint64, p plan, out, progress io.Writer) error {
	results := newReport(p, progress)
	var rigs sync.WaitGroup
	for s, faults := range p {
		rigSeed := seed*uint64(len(everySetup)) + uint64(slices.Index(everySetup, s))
		rigs.Go(func() {
			for len(faults) > 0 && ctx.Err() == nil {
				var err error
				if faults, err = runRig(ctx, s, rigSeed, faults, results); err != nil {
					results.fail(s, err)
				}
			}
		})
	}
	rigs.Wait()
	results.print(out)
	return errors.Join(results.verdict(), ctx.Err())
}
