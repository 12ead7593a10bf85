package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/cachesync/cachesync/internal/config"
	engine "github.com/cachesync/cachesync/sync"
	"github.com/cachesync/cachesync/sync/cache"
	"github.com/cachesync/cachesync/sync/control"
	"github.com/cachesync/cachesync/warmup"
)

// warmupFlags override a cache's settings where they are not zero.
type warmupFlags struct {
	limit, rate int
	ttl         time.Duration
	dryRun      bool
}

func (a *app) warmupCommand() *cobra.Command {
	var flags warmupFlags
	cmd := &cobra.Command{
		Use:   "warmup [CACHE...]",
		Short: "Load hot rows into Redis now",
		Long: "Loads the rows that each cache's `warmup` ranks highest, with or without a running daemon.\n" +
			"A key that is already cached is renewed, and its TTL never shortened.",
		Example: "  cachesync warmup\n  cachesync warmup product --limit 50000 --ttl 6h --rate 5000",
		RunE: a.withServers(func(cmd *cobra.Command, names []string) error {
			if flags.rate < 0 || flags.limit < 1 && cmd.Flags().Changed("limit") {
				return errors.New("--limit must be at least 1, and --rate at least 0")
			}
			return a.warmup(cmd, names, flags)
		}),
	}
	cmd.Flags().IntVar(&flags.limit, "limit", 0, "how many rows to load (default: the config's)")
	cmd.Flags().IntVar(&flags.rate, "rate", 0, "rows a second at most (default: the config's)")
	cmd.Flags().Func("ttl", "the least TTL, a `duration`; jitter scales with it, and no new key is pinned", func(text string) (err error) {
		if flags.ttl, err = config.ParseDuration(text); err == nil && flags.ttl < time.Millisecond {
			return errors.New("it must be positive")
		}
		return err
	})
	cmd.Flags().BoolVar(&flags.dryRun, "dry-run", false, "say what would be loaded, and write nothing")
	return cmd
}

func (a *app) warmup(cmd *cobra.Command, names []string, flags warmupFlags) error {
	caches, err := a.caches(names)
	if err != nil {
		return err
	}
	if len(names) == 0 {
		if caches = slices.DeleteFunc(slices.Clone(caches), func(c *cache.Bound) bool { return c.Warmup == nil }); len(caches) == 0 {
			return fmt.Errorf("no cache in %s has a warmup: add one, such as warmup: {order_by: id DESC, limit: 1000}", a.configPath)
		}
	}
	for _, c := range caches {
		if c.Warmup == nil {
			return c.Errorf("warmup", "it has no warmup: add one, such as warmup: {order_by: id DESC, limit: 1000}")
		}
		if c.Problem != nil {
			return c.Problem
		}
	}
	warmAll := func(ctx context.Context, leader control.Handler) error {
		for _, c := range caches {
			if err := a.warmCache(ctx, cmd, c, flags, leader); err != nil {
				return fmt.Errorf("warming %s: %w", c.Name, err)
			}
		}
		return nil
	}
	if flags.dryRun {
		return warmAll(cmd.Context(), nil)
	}
	return a.withLeader(cmd.Context(), warmAll)
}

// apply returns the cache's ranking and warm-up under the flags.
func (f warmupFlags) apply(c *cache.Bound) (warmup.Plan, engine.Warmup) {
	plan := *c.Warmup
	w := engine.Warmup{Cache: c.Config, Rate: plan.Rate, Lifetime: c.Lifetime, Pin: plan.Pin && f.ttl == 0}
	if f.ttl > 0 {
		share := float64(c.Lifetime.Jitter) / float64(c.Lifetime.TTL)
		w.Lifetime = cache.Lifetime{TTL: f.ttl, Jitter: time.Duration(share * float64(f.ttl)).Round(time.Millisecond)}
	}
	if f.rate > 0 {
		w.Rate = f.rate
	}
	if f.limit > 0 {
		plan.Limit = f.limit
	}
	w.Replace = w.Pin && f.limit == 0
	return plan, w
}

func (a *app) warmCache(ctx context.Context, cmd *cobra.Command, c *cache.Bound, flags warmupFlags, leader control.Handler) (err error) {
	began := time.Now()
	plan, w := flags.apply(c)
	ranker := engine.Ranker{Options: a.config.Options, MySQL: a.mysql, Redis: a.redis}
	if plan.Learn && !flags.dryRun {
		reply, err := leader(ctx, request(control.Learned, c.Config))
		if err != nil {
			return err
		}
		ranker.Remembered, ranker.Learned = reply.Keys, func([]string) {}
	}
	if w.Keys, err = ranker.Rank(ctx, c, plan); err != nil {
		return err
	}
	defer func() { _ = w.Keys.Close() }()
	lifetime := fmt.Sprintf("TTL %s to %s", w.Lifetime.TTL, w.Lifetime.TTL+w.Lifetime.Jitter)
	if w.Pin {
		lifetime = "pinned"
	}
	if flags.dryRun {
		printf(cmd, "%s: would warm %s, %s\n", c.Name, counted(w.Keys.Count, "key"), lifetime)
		return nil
	}

	bar := progressbar.NewOptions(w.Keys.Count,
		progressbar.OptionSetVisibility(isTerminal(os.Stderr) && w.Keys.Count > 0), progressbar.OptionSetWriter(os.Stderr),
		progressbar.OptionSetDescription(c.Name), progressbar.OptionShowCount(), progressbar.OptionShowIts(), progressbar.OptionSetItsString("keys"),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish(), progressbar.OptionSetRenderBlankState(true))
	w.Progress = func(keys int) { _ = bar.Add(keys) }
	written, released, err := w.Run(ctx, leader)
	_ = bar.Clear()
	if err != nil {
		return fmt.Errorf("after %s: %w", counted(written, "key"), err)
	}
	if released > 0 {
		lifetime += fmt.Sprintf("; %d left the pinned set", released)
	}
	printf(cmd, "%s: warmed %s in %s, %s\n", c.Name, counted(written, "key"), time.Since(began).Round(time.Millisecond), lifetime)
	return nil
}
