package main

import (
	"fmt"
	"net"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/cachesync/cachesync/internal/status"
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
			listener, err := net.Listen("tcp", a.config.Listen)
			if err != nil {
				return fmt.Errorf("%w; set `listen` in %s to a free address", err, a.configPath)
			}
			log := newLogger(zerolog.InfoLevel)
			daemon := engine.New(a.config.Options, log)
			server := status.NewServer(daemon.Status)
			defer func() { _ = server.Close() }()
			go func() { _ = server.Serve(listener) }() // it ends only when closed

			if err := daemon.Run(cmd.Context()); err != nil {
				return err
			}
			log.Info().Msg("stopped")
			return nil
		}),
	}
}
