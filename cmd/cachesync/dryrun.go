package main

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cachesync/cachesync/internal/check"
	engine "github.com/cachesync/cachesync/sync"
	"github.com/cachesync/cachesync/sync/cache"
	"github.com/cachesync/cachesync/sync/checkpoint"
)

// dryRun prints what the daemon would do at its start, and then for each change until it is stopped.
func (a *app) dryRun(cmd *cobra.Command, _ []string) error {
	findings := check.All(cmd.Context(), a.config.Options, defaultSample)
	for _, warning := range findings.Messages(check.Warning) {
		printf(cmd, "warning: %s\n", warning)
	}
	if problems := findings.Messages(check.Error); len(problems) > 0 {
		return errors.New(strings.Join(problems, "\n"))
	}
	return a.withServers(func(cmd *cobra.Command, _ []string) error {
		saved, err := checkpoint.Load(cmd.Context(), a.redis.Client, a.config.Name)
		if err != nil {
			return err
		}
		if saved != nil {
			printf(cmd, "would resume from %s\n", saved.Position)
		} else {
			printf(cmd, "would start at the binlog's end, as Redis holds no checkpoint\n")
		}
		for _, c := range a.survey.Caches {
			printPlan(cmd, c, saved)
		}
		return engine.DryRun(cmd.Context(), a.config.Options, a.mysql, a.survey,
			func() { printf(cmd, "following the binlog from now on, and writing nothing; stop with Ctrl-C\n") },
			func(intent engine.Intent) { printf(cmd, "would %s %s\n", intent.Verb, printable(intent.Subject)) })
	})(cmd, nil)
}

var plannedChange = map[cache.Mode]string{
	cache.Delete:  "delete a changed row's key",
	cache.Refresh: "rewrite a changed row's key if it is cached",
	cache.Write:   "write every changed row",
}

func printPlan(cmd *cobra.Command, c *cache.Bound, saved *checkpoint.Checkpoint) {
	printf(cmd, "%s (%s, keys %s):\n  would %s\n", c.Name, c.Table, c.Spec.Key, plannedChange[c.OnChange])
	switch {
	case saved != nil && saved.Caches[c.Name].Config == c.Fingerprint():
	case c.Renders():
		printf(cmd, "  would first compare the keys already cached with MySQL, and mend those that differ\n")
	case saved == nil:
		printf(cmd, "  would first shorten the TTLs of the keys already cached to some minutes\n")
	default:
		printf(cmd, "  would first sweep the keys already cached, as its settings are new\n")
	}
	if c.Bloom != nil {
		printf(cmd, "  would keep a Bloom filter with an error rate of %g\n", c.Bloom.ErrorRate)
	}
	if c.Warmup != nil {
		lifetime := describeLifetime(engine.Warmup{Lifetime: c.Lifetime, Pin: c.Pins()})
		printf(cmd, "  would warm up to %s, %s\n", counted(c.Warmup.Limit, "key"), lifetime)
	}
}
