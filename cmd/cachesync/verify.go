package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/cachesync/cachesync/bloomstore"
	"github.com/cachesync/cachesync/sync/cache"
	"github.com/cachesync/cachesync/sync/control"
	"github.com/cachesync/cachesync/sync/pins"
	"github.com/cachesync/cachesync/sync/sweep"
)

const (
	// listedFindings is how many drifted keys of a cache are named.
	listedFindings = 50
	// catchUpLimit is how long a daemon that is behind is waited for, before its lag counts as drift.
	catchUpLimit = 10 * time.Second
)

// verification is one run of verify.
type verification struct {
	*app
	cmd          *cobra.Command
	repair       bool
	sample, rate int
	pinned       map[string]pins.Pin
	drifted      int
	results      []verified
}

// verified is one cache's result in JSON.
type verified struct {
	Cache    string       `json:"cache"`
	Right    int          `json:"right"`
	Drifted  int          `json:"drifted"`
	Unjudged int          `json:"unjudged"`
	Verdicts sweep.Tally  `json:"verdicts"`
	Findings []driftedKey `json:"findings"` // the first listedFindings
	Filter   string       `json:"filter,omitempty"`
}

type driftedKey struct {
	Key     string        `json:"key"`
	Verdict sweep.Verdict `json:"verdict"`
}

func (a *app) verifyCommand() *cobra.Command {
	v := &verification{app: a}
	v.cmd = &cobra.Command{
		Use:   "verify [CACHE...]",
		Short: "Compare Redis with MySQL",
		Long: "Reports stale values, wrong null markers, missing pinned keys and rows that the filter rejects.\n" +
			"Suspects are checked again, so live writes raise no alarm. Exits 1 on drift, unless --repair mends it.",
		Example: "  cachesync verify\n  cachesync verify product --sample 10000 --repair",
		RunE:    a.withServers(v.run),

		ValidArgsFunction: a.completeCaches,
	}
	v.cmd.Flags().BoolVar(&v.repair, "repair", false, "mend the drift that is found")
	v.cmd.Flags().IntVar(&v.sample, "sample", 0, "check only this many keys of each cache besides the pinned ones, and not its filter")
	v.cmd.Flags().IntVar(&v.rate, "rate", 0, "keys a second at most; 0 is unpaced (default: the config's sweep.rate)")
	return a.withJSONFlag(v.cmd)
}

func (v *verification) run(cmd *cobra.Command, names []string) error {
	if v.sample < 0 || v.rate < 0 {
		return errors.New("--sample and --rate cannot be negative")
	}
	if !cmd.Flags().Changed("rate") {
		v.rate = v.config.SweepRate
	}
	caches, err := v.caches(names)
	if err != nil {
		return err
	}
	if v.pinned, err = pins.Load(cmd.Context(), v.redis.Client, v.config.Name); err != nil {
		return err
	}
	for _, c := range caches {
		if err := v.verify(cmd.Context(), c); err != nil {
			return fmt.Errorf("verifying %s: %w", c.Name, err)
		}
	}
	if err := v.emit(cmd, map[string]any{"drifted": v.drifted, "repaired": v.repair && v.drifted > 0, "caches": v.results}); err != nil {
		return err
	}
	if v.drifted > 0 && !v.repair {
		return answerNo{fmt.Errorf("drift in %s; mend it with --repair", counted(v.drifted, "key"))}
	}
	return nil
}

func (v *verification) verify(ctx context.Context, c *cache.Bound) error {
	tally, listed := sweep.Tally{}, []driftedKey{}
	verifier := &sweep.Verifier{
		Redis: v.redis, DB: v.mysql.DB, Cache: c, Pace: sweep.NewPace(v.rate, nil), CatchUp: v.catchUp,
		Pinned:  func(key string) (time.Time, bool) { return v.pinned[key].Until, v.pinned[key].Cache == c.Name },
		Counted: func(verdict sweep.Verdict) { tally[verdict]++ },
		Found: func(ctx context.Context, findings []sweep.Finding) error {
			for _, finding := range findings[:min(len(findings), listedFindings-len(listed))] {
				v.sayf(v.cmd, "%s: %s: %s\n", c.Name, printable(finding.Key), finding.Verdict)
				listed = append(listed, driftedKey(finding))
			}
			return v.mend(ctx, c, findings)
		},
	}
	pinned := slices.DeleteFunc(slices.Sorted(maps.Keys(v.pinned)), func(key string) bool { return v.pinned[key].Cache != c.Name || !c.Fits(key) })
	if err := verifier.Keys(ctx, pinned); err != nil {
		return err
	}
	if err := verifier.Cached(ctx, v.sample); err != nil {
		return err
	}
	filterNote, err := v.verifyFilter(ctx, verifier)
	if err != nil {
		return err
	}
	v.drifted += tally.Drifted()
	v.results = append(v.results, verified{c.Name, tally[sweep.Right], tally.Drifted(), tally[sweep.Unjudged], tally, listed, filterNote})
	v.summarize(c, tally, filterNote)
	return nil
}

// catchUp gives a running daemon time to apply what is committed. It also reads the pinned
// set again, since a key that has left it meanwhile rightly has a TTL.
func (v *verification) catchUp(ctx context.Context) error {
	running, err := v.daemonRuns(ctx)
	if running {
		err = v.waitForDaemon(ctx, catchUpLimit)
	}
	if err != nil && !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	v.pinned, err = pins.Load(ctx, v.redis.Client, v.config.Name)
	return err
}

func (v *verification) verifyFilter(ctx context.Context, verifier *sweep.Verifier) (note string, err error) {
	if verifier.Cache.Bloom == nil || v.sample > 0 {
		return "", nil
	}
	c, name := verifier.Cache, v.config.Name
	if trusted, err := c.FilterTrusted(ctx, v.redis.Client, name); !trusted {
		return "no daemon vouches for the filter now, so it passes every key", err
	}
	var quick sweep.FilterTest
	if filter, err := bloomstore.Download(ctx, v.redis.Client, c.BitmapKeys(name)); err == nil {
		quick = sweep.InMemory(filter)
	}
	rows, err := verifier.Filter(ctx, c.FilterReader(name), quick)
	return fmt.Sprintf("tested %s against the filter", counted(rows, "row")), err
}

func (v *verification) mend(ctx context.Context, c *cache.Bound, findings []sweep.Finding) error {
	if !v.repair {
		return nil
	}
	return v.withLeader(ctx, func(ctx context.Context, leader control.Handler) error {
		if findings[0].Verdict == sweep.Rejected { // there may be more than were kept, or Redis's copy is damaged
			_, err := leader(ctx, request(control.Rebuild, c.Config))
			return err
		}
		repair := request(control.Repair, c.Config)
		for repair.Keys = range slices.Chunk(sweep.KeysOf(findings), cache.MaxBatchKeys) {
			if _, err := leader(ctx, repair); err != nil {
				return err
			}
		}
		return nil
	})
}

func (v *verification) summarize(c *cache.Bound, tally sweep.Tally, filterNote string) {
	outcome := "no drift"
	if drifted := tally.Drifted(); drifted > 0 {
		if outcome = fmt.Sprint(drifted, " drifted"); v.repair {
			outcome += " and repaired"
		}
	}
	v.sayf(v.cmd, "%s: %d right, %s\n", c.Name, tally[sweep.Right], outcome)
	for _, verdict := range slices.Sorted(maps.Keys(tally)) {
		if verdict.Drift() {
			v.sayf(v.cmd, "  %s: %d\n", verdict, tally[verdict])
		}
	}
	if unjudged := tally[sweep.Unjudged]; unjudged > 0 {
		v.sayf(v.cmd, "  cannot judge %s: opaque values are checked only for whether their row exists, and keys in mid-change not at all\n", counted(unjudged, "key"))
	}
	if c.Problem != nil {
		v.sayf(v.cmd, "  %v\n", c.Problem)
	}
	if filterNote != "" {
		v.sayf(v.cmd, "  %s\n", filterNote)
	}
}
