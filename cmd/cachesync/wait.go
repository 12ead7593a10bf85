package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/cachesync/cachesync/sync/control"
	"github.com/cachesync/cachesync/sync/lease"
)

func (a *app) waitCommand() *cobra.Command {
	var timeout time.Duration
	cmd := &cobra.Command{
		Use:   "wait",
		Short: "Wait until everything committed so far is in Redis",
		Long: "Returns once the daemon has applied every change that was committed before the call,\n" +
			"and has finished the sweeps and filter builds that those caused. Exits 1 on a timeout.",
		Example: "  mysql shop < prices.sql && cachesync wait --timeout 10s",
		Args:    cobra.NoArgs,
		RunE: a.withRedis(func(cmd *cobra.Command, _ []string) error {
			if timeout <= 0 {
				return errors.New("--timeout must be positive, such as 10s")
			}
			err := a.waitForDaemon(cmd.Context(), timeout)
			if !errors.Is(err, context.DeadlineExceeded) {
				return err
			}
			reason := "the daemon is behind, or still sweeping"
			if running, err := a.daemonRuns(cmd.Context()); err == nil && !running {
				reason = "no daemon is running; start one with `cachesync run`"
			}
			return answerNo{fmt.Errorf("timed out after %s: %s", timeout, reason)}
		}),
	}
	cmd.Flags().DurationVar(&timeout, "timeout", time.Minute, "how long to wait")
	return cmd
}

func (a *app) waitForDaemon(ctx context.Context, timeout time.Duration) error {
	client, err := control.Dial(ctx, a.redis, a.config.Name)
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	_, err = client.Call(ctx, control.Request{Op: control.Wait})
	return err
}

func (a *app) daemonRuns(ctx context.Context) (bool, error) {
	holder, err := lease.Read(ctx, a.redis.Client, a.config.Name)
	return holder != nil && !holder.Command, err
}
