package main

import (
	"context"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/cachesync/cachesync/internal/check"
	engine "github.com/cachesync/cachesync/sync"
)

func (a *app) runCommand() *cobra.Command {
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the daemon",
		Long: "Follows the binlog and keeps the caches, filters and pinned keys true until SIGTERM.\n" +
			"Several daemons may share a config: one writes, and the others stand by.",
		Example: "  cachesync run --config /etc/cachesync/cachesync.yaml\n  cachesync run --dry-run",
		Args:    cobra.NoArgs,
		RunE: a.withConfig(func(cmd *cobra.Command, args []string) error {
			if dryRun {
				return a.dryRun(cmd, args)
			}
			return a.run(cmd.Context())
		}),
	}
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "print the plan and then what each change would cause, and write nothing")
	return cmd
}

func (a *app) run(ctx context.Context) error {
	go boundGarbage(ctx)
	log := newLogger(zerolog.InfoLevel)
	daemon := engine.New(a.config.Options, log)
	stopServing, err := a.serveStatus(ctx, daemon)
	if err != nil {
		return err
	}
	defer stopServing()
	go logWarnings(ctx, daemon, log)

	if err := daemon.Run(ctx); err != nil {
		return err
	}
	log.Info().Msg("stopped")
	return nil
}

// logWarnings waits until the daemon has passed the checks that can stop it and, for a while,
// until it has caught up, so that its queries do not hold up the start.
func logWarnings(ctx context.Context, daemon *engine.Engine, log zerolog.Logger) {
	const patience = 5 * time.Second
	for began := time.Now(); ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
		if s := daemon.Status(); s.Ready || s.Role == engine.Standby || s.Role == engine.Leader && time.Since(began) > patience {
			break
		}
	}
	for _, warning := range check.Warnings(ctx, daemon.Options) {
		if ctx.Err() == nil {
			log.Warn().Msg(warning)
		}
	}
}
