package main

import (
	"github.com/spf13/cobra"

	engine "github.com/cachesync/cachesync/sync"
)

func (a *app) unpinCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "unpin",
		Short: "Give every pinned key a TTL",
		Long: "Releases all pinned keys, for maintenance or before uninstalling. Each gets its cache's ttl plus jitter.\n" +
			"A running daemon pins again after `cachesync warmup` or a restart.",
		Example: "  systemctl stop cachesync && cachesync unpin",
		Args:    cobra.NoArgs,
		RunE: a.withRedis(func(cmd *cobra.Command, _ []string) error {
			released, err := engine.Unpin(cmd.Context(), a.config.Options, a.redis)
			if err == nil {
				printf(cmd, "released %s\n", counted(released, "pinned key"))
			}
			return err
		}),
	}
}
