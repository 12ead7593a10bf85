package main

import (
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	engine "github.com/cachesync/cachesync/sync"
)

func (a *app) runCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "run",
		Short: "Run the daemon",
		Long: "Follows the binlog and keeps the caches, filters and pinned keys true until SIGTERM.\n" +
			"Several daemons may share a config: one writes, and the others stand by.",
		Example: "  cachesync run --config /etc/cachesync/cachesync.yaml",
		Args:    cobra.NoArgs,
		RunE: a.withConfig(func(cmd *cobra.Command, _ []string) error {
			log := newLogger(zerolog.InfoLevel)
			daemon := engine.New(a.config.Options, log)
			stopServing, err := a.serveStatus(cmd.Context(), daemon)
			if err != nil {
				return err
			}
			defer stopServing()

			if err := daemon.Run(cmd.Context()); err != nil {
				return err
			}
			log.Info().Msg("stopped")
			return nil
		}),
	}
}
