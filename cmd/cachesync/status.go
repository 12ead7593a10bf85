package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/cachesync/cachesync/internal/status"
	"github.com/cachesync/cachesync/sync/checkpoint"
	"github.com/cachesync/cachesync/sync/lease"
)

const (
	statusTimeout  = 3 * time.Second
	maxReportBytes = 16 << 20
	// staleCheckpoint is the age from which a leader that is seen only in Redis counts as stuck.
	staleCheckpoint = 30 * time.Second
)

func (a *app) statusCommand() *cobra.Command {
	return a.withJSONFlag(&cobra.Command{
		Use:   "status",
		Short: "Say whether the daemon works",
		Long: "Asks the daemon at the config's `listen` address. If none answers, it says what Redis knows of the\n" +
			"leader and its checkpoint. Exits 1 if no daemon runs, or if the verdict is critical.",
		Example: "  cachesync status\n  cachesync status --json | jq .lag_seconds",
		Args:    cobra.NoArgs,
		RunE: a.withConfig(func(cmd *cobra.Command, args []string) error {
			report, err := a.fetchReport(cmd.Context())
			if err == nil {
				return a.showReport(cmd, report)
			}
			silence := fmt.Sprintf("no daemon of this config answers at %s (%v)", a.config.Listen, err)
			err = a.withRedis(func(cmd *cobra.Command, _ []string) error { return a.showStored(cmd, silence) })(cmd, args)
			if _, answered := errors.AsType[answerNo](err); err != nil && !answered {
				return fmt.Errorf("%s, and %w", silence, err)
			}
			return err
		}),
	})
}

func (a *app) fetchReport(ctx context.Context) (report status.Report, err error) {
	host, port, _ := net.SplitHostPort(a.config.Listen) // the config has checked it
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "localhost"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+net.JoinHostPort(host, port)+"/status.json", nil)
	if err != nil {
		return report, err
	}
	client := &http.Client{Timeout: statusTimeout, Transport: &http.Transport{}} // never through $HTTP_PROXY
	response, err := client.Do(request)
	if err != nil {
		return report, errors.Unwrap(err)
	}
	defer response.Body.Close()
	if json.NewDecoder(io.LimitReader(response.Body, maxReportBytes)).Decode(&report) != nil || report.Name == "" {
		return report, fmt.Errorf("something else does, with %s", response.Status)
	}
	if report.Name != a.config.Name {
		return report, fmt.Errorf("the one there is named %q", report.Name)
	}
	return report, nil
}

func (a *app) showReport(cmd *cobra.Command, report status.Report) error {
	if !a.json {
		printReport(cmd, report)
	}
	return a.conclude(cmd, report.Verdict, struct {
		Source string `json:"source"`
		status.Report
	}{"daemon", report})
}

func printReport(cmd *cobra.Command, report status.Report) {
	printf(cmd, "%s: %s\n", report.Verdict.Level, report.Verdict.Reason)
	for _, other := range report.Verdict.Others {
		printf(cmd, "  %s\n", other)
	}
	printf(cmd, "%s: %s, up %s, version %s\n", report.Name, report.Role, report.Time.Sub(report.Started).Round(time.Second), report.Version)
	if report.Position != "" {
		printf(cmd, "lag %.1fs at %s\n", report.LagSeconds, report.Position)
	}
	if report.Redis != nil && report.Redis.HitRate != nil {
		printf(cmd, "Redis's hit rate is %.1f%%\n", 100**report.Redis.HitRate)
	}
	table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
	_, _ = fmt.Fprintln(table, "\nCACHE\tTABLE\tON CHANGE\tCHANGES\tREPAIRS\tSWEEPS\tPINNED\tFILTER")
	for _, c := range report.Caches {
		filter := "-"
		if c.Filter != nil && c.Filter.Trusted {
			filter = fmt.Sprintf("trusted, about %d keys", c.Filter.Members)
		} else if c.Filter != nil {
			filter = "not trusted"
		}
		_, _ = fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%d\t%d\t%d\t%s\n", c.Name, c.Table, c.OnChange, c.Changes, c.Repairs, c.Sweeps, c.Pinned, filter)
	}
	_ = table.Flush()
}

// storedStatus is what Redis knows of a daemon.
type storedStatus struct {
	Source   string         `json:"source"`
	Verdict  status.Verdict `json:"verdict"`
	Name     string         `json:"name"`
	Leader   string         `json:"leader,omitempty"`
	Position string         `json:"position,omitempty"`
	Saved    time.Time      `json:"checkpoint_saved,omitzero"`
}

func (a *app) showStored(cmd *cobra.Command, silence string) error {
	holder, err := lease.Read(cmd.Context(), a.redis.Client, a.config.Name)
	if err != nil {
		return err
	}
	saved, err := checkpoint.Load(cmd.Context(), a.redis.Client, a.config.Name)
	if err != nil {
		return err
	}
	stored, progress := storedStatus{Source: "redis", Name: a.config.Name}, "Redis holds no checkpoint"
	if saved != nil {
		stored.Position, stored.Saved = saved.Position.String(), saved.Saved
		progress = fmt.Sprintf("checkpoint at %s, saved %s ago", stored.Position, time.Since(saved.Saved).Round(time.Second))
	}
	stored.Verdict = status.Verdict{Level: status.Critical, Reason: "No daemon is running: start one with `cachesync run`."}
	if holder != nil && !holder.Command {
		stored.Leader = holder.String()
		stored.Verdict = judgeLeader(stored.Leader, saved)
	}
	a.sayf(cmd, "%s: %s\n%s: %s\n%s\n", stored.Verdict.Level, stored.Verdict.Reason, stored.Name, progress, silence)
	return a.conclude(cmd, stored.Verdict, stored)
}

func judgeLeader(leader string, saved *checkpoint.Checkpoint) status.Verdict {
	switch {
	case saved == nil:
		return status.Verdict{Level: status.Starting, Reason: leader + " leads, and has saved no checkpoint yet."}
	case time.Since(saved.Saved) > staleCheckpoint:
		return status.Verdict{Level: status.Warning, Reason: leader + " leads, but its checkpoint is old: see its status page."}
	}
	return status.Verdict{Level: status.OK, Reason: leader + " leads; its own status page tells its lag."}
}

func (a *app) conclude(cmd *cobra.Command, verdict status.Verdict, result any) error {
	if err := a.emit(cmd, result); err != nil || verdict.Level != status.Critical {
		return err
	}
	return answerNo{errors.New("the status is critical")}
}
