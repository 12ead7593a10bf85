package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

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
	ttl, pinFor time.Duration
	ids         string
	idColumns   []string
	dryRun      bool
}

func (a *app) warmupCommand() *cobra.Command {
	var flags warmupFlags
	cmd := &cobra.Command{
		Use:   "warmup [CACHE...]",
		Short: "Load hot rows into Redis now",
		Long: "Loads the rows that each cache's `warmup` ranks highest, or those of a list of IDs, with or without a\n" +
			"running daemon. A key that is already cached is renewed, and its TTL never shortened.",
		Example: "  cachesync warmup\n  cachesync warmup product --limit 50000 --ttl 6h --rate 5000\n" +
			"  cachesync warmup product --ids sale.csv --pin-for 6h\n" +
			"  mysql -e 'SELECT id FROM shop.products WHERE on_sale' | cachesync warmup product --ids -",
		ValidArgsFunction: a.completeCaches,
		PreRunE: func(cmd *cobra.Command, _ []string) error {
			switch {
			case flags.rate < 0 || flags.limit < 1 && cmd.Flags().Changed("limit"):
				return errors.New("--limit must be at least 1, and --rate at least 0")
			case flags.ttl > 0 && flags.pinFor > 0:
				return errors.New("--pin-for sets the TTLs itself: leave out --ttl")
			case flags.ids == "" && (cmd.Flags().Changed("ids") || len(flags.idColumns) > 0):
				return errors.New("name a file with --ids FILE, or standard input with --ids -")
			}
			return nil
		},
		RunE: a.withServers(func(cmd *cobra.Command, names []string) error { return a.warmup(cmd, names, flags) }),
	}
	cmd.Flags().IntVar(&flags.limit, "limit", 0, "how many rows to load (default: the config's, or all of --ids)")
	cmd.Flags().IntVar(&flags.rate, "rate", 0, "rows a second at most (default: the config's)")
	cmd.Flags().Func("ttl", "the least TTL, a `duration`; jitter scales with it, and no new key is pinned", setDuration(&flags.ttl))
	cmd.Flags().Func("pin-for", "keep the keys present for this `duration`; they expire after it, spread over the cache's jitter", setDuration(&flags.pinFor))
	cmd.Flags().StringVar(&flags.ids, "ids", "", "load the IDs in this `FILE` (- for standard input) in place of the ranking")
	cmd.Flags().StringSliceVar(&flags.idColumns, "id-columns", nil, "the `names` of the key columns in the header of --ids, if they are not the table's")
	cmd.Flags().BoolVar(&flags.dryRun, "dry-run", false, "say what would be loaded, and write nothing")
	_ = cmd.RegisterFlagCompletionFunc("ids", cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault))
	return a.withJSONFlag(cmd)
}

func setDuration(into *time.Duration) func(string) error {
	return func(text string) (err error) {
		if *into, err = config.ParseDuration(text); err == nil && (*into < time.Millisecond || *into > config.MaxTTL) {
			return errors.New("it must be positive, and at most ten years")
		}
		return err
	}
}

func (a *app) warmup(cmd *cobra.Command, names []string, flags warmupFlags) error {
	caches, err := a.cachesToWarm(names, flags)
	if err != nil {
		return err
	}
	var list *idList
	if flags.ids != "" { // read to its end first, so that a bad line leaves nothing half done
		if list, err = a.readIDs(cmd, caches[0], flags); err != nil {
			return err
		}
		defer func() { _ = list.keys.Close() }()
	}
	var results []warmed
	warmAll := func(ctx context.Context, leader control.Handler) error {
		for _, c := range caches {
			result, err := a.warmCache(ctx, c, flags, list, leader)
			if err != nil {
				return fmt.Errorf("warming %s: %w", c.Name, err)
			}
			results = append(results, result)
			a.sayf(cmd, "%s", result)
		}
		return a.emit(cmd, map[string]any{"caches": results})
	}
	if flags.dryRun {
		return warmAll(cmd.Context(), nil)
	}
	return a.withLeader(cmd.Context(), warmAll)
}

func (a *app) cachesToWarm(names []string, flags warmupFlags) ([]*cache.Bound, error) {
	const example = "add one, such as warmup: {order_by: id DESC, limit: 1000}, or give --ids FILE"
	caches, err := a.caches(names)
	if err != nil {
		return nil, err
	}
	if len(names) == 0 {
		caches = slices.DeleteFunc(slices.Clone(caches), func(c *cache.Bound) bool { return c.Warmup == nil && (flags.ids == "" || !c.Renders()) })
	}
	if flags.ids != "" && len(caches) != 1 {
		return nil, fmt.Errorf("--ids fills one cache, which has columns: name one of %s", strings.Join(config.CacheNames(a.configPath), ", "))
	}
	if len(caches) == 0 {
		return nil, fmt.Errorf("no cache in %s has a warmup: %s", a.configPath, example)
	}
	for _, c := range caches {
		switch {
		case c.Problem != nil:
			return nil, c.Problem
		case c.Warmup == nil && flags.ids == "":
			return nil, c.Errorf("warmup", "it has no warmup: %s", example)
		case !c.Renders():
			return nil, c.Errorf("columns", "it has no values to warm: it needs columns, and a key that is unique per row")
		}
	}
	return caches, nil
}

// apply returns the cache's ranking and warm-up under the flags.
func (f warmupFlags) apply(c *cache.Bound) (plan warmup.Plan, w engine.Warmup) {
	if c.Warmup != nil {
		plan = *c.Warmup
	}
	pin := plan.Pin && f.ttl == 0 && f.pinFor == 0 && f.ids == ""
	w = engine.Warmup{Cache: c.Config, Rate: plan.Rate, Lifetime: c.Lifetime, Pin: pin, PinFor: f.pinFor, Replace: pin && f.limit == 0}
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
	return plan, w
}
