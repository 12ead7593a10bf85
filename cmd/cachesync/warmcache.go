package main

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/schollz/progressbar/v3"

	engine "github.com/cachesync/cachesync/sync"
	"github.com/cachesync/cachesync/sync/cache"
	"github.com/cachesync/cachesync/sync/control"
	"github.com/cachesync/cachesync/warmup"
)

// warmed is the result of one cache's warm-up.
type warmed struct {
	Cache    string  `json:"cache"`
	DryRun   bool    `json:"dry_run"`
	Keys     int     `json:"keys"`
	Seconds  float64 `json:"seconds"`
	Lifetime string  `json:"lifetime"`
	Released int     `json:"released"` // pinned keys that left the ranking
	IDs      *idList `json:"ids,omitempty"`
}

func (w warmed) String() string {
	text := fmt.Sprintf("%s: warmed %s in %.3fs, %s", w.Cache, counted(w.Keys, "key"), w.Seconds, w.Lifetime)
	if w.DryRun {
		text = fmt.Sprintf("%s: would warm %s, %s", w.Cache, counted(w.Keys, "key"), w.Lifetime)
	}
	if w.Released > 0 {
		text += fmt.Sprintf("; %d left the pinned set", w.Released)
	}
	if text += "\n"; w.IDs != nil {
		text += w.IDs.String()
	}
	return text
}

func describeLifetime(w engine.Warmup) string {
	switch {
	case w.Pin:
		return "pinned"
	case w.PinFor > 0:
		return fmt.Sprint("pinned for ", w.PinFor)
	}
	return fmt.Sprintf("TTL %s to %s", w.Lifetime.TTL, w.Lifetime.TTL+w.Lifetime.Jitter)
}

// warmCache loads the keys of list or, if that is nil, of the cache's ranking.
func (a *app) warmCache(ctx context.Context, c *cache.Bound, flags warmupFlags, list *idList, leader control.Handler) (result warmed, err error) {
	began := time.Now()
	plan, w := flags.apply(c)
	if list != nil {
		w.Keys = list.keys
	} else {
		if w.Keys, err = a.rank(ctx, c, plan, leader); err != nil {
			return result, err
		}
		defer func() { _ = w.Keys.Close() }()
	}
	result = warmed{Cache: c.Name, DryRun: flags.dryRun, Keys: w.Keys.Count, Lifetime: describeLifetime(w), IDs: list}
	if flags.dryRun {
		return result, nil
	}

	bar := progressbar.NewOptions(w.Keys.Count,
		progressbar.OptionSetVisibility(isTerminal(os.Stderr) && w.Keys.Count > 0), progressbar.OptionSetWriter(os.Stderr),
		progressbar.OptionSetDescription(c.Name), progressbar.OptionShowCount(), progressbar.OptionShowIts(), progressbar.OptionSetItsString("keys"),
		progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish(), progressbar.OptionSetRenderBlankState(true))
	w.Progress = func(keys int) { _ = bar.Add(keys) }
	result.Keys, result.Released, err = w.Run(ctx, leader)
	_ = bar.Clear()
	if err != nil {
		return result, fmt.Errorf("after %s: %w", counted(result.Keys, "key"), err)
	}
	result.Seconds = time.Since(began).Round(time.Millisecond).Seconds()
	return result, nil
}

// rank has no leader to ask in a dry run, and then saves nothing.
func (a *app) rank(ctx context.Context, c *cache.Bound, plan warmup.Plan, leader control.Handler) (*warmup.Keys, error) {
	ranker := engine.Ranker{Options: a.config.Options, MySQL: a.mysql, Redis: a.redis}
	if plan.Learn && leader != nil {
		reply, err := leader(ctx, request(control.Learned, c.Config))
		if err != nil {
			return nil, err
		}
		ranker.Remembered, ranker.Learned = reply.Keys, func([]string) {}
	}
	return ranker.Rank(ctx, c, plan)
}
