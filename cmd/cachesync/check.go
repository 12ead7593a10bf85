package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cachesync/cachesync/internal/check"
)

const defaultSample = 100

func (a *app) checkCommand() *cobra.Command {
	var sample int
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Check the config against MySQL and Redis",
		Long: "Reports every problem with its remedy, and where cachesync would write other values than the\n" +
			"application has cached. It writes nothing. Exits 1 on errors, and 0 on warnings alone.",
		Example: "  cachesync check\n  cachesync check --sample 1000 --json",
		Args:    cobra.NoArgs,
		RunE: a.withConfig(func(cmd *cobra.Command, _ []string) error {
			if sample < 0 {
				return errors.New("--sample cannot be negative")
			}
			findings := check.All(cmd.Context(), a.config.Options, sample)
			if err := cmd.Context().Err(); err != nil {
				return err
			}
			return a.reportFindings(cmd, findings)
		}),
	}
	cmd.Flags().IntVar(&sample, "sample", defaultSample, "how many cached values of each cache to compare; 0 for none")
	return a.withJSONFlag(cmd)
}

func (a *app) reportFindings(cmd *cobra.Command, findings check.Findings) error {
	for _, level := range []check.Level{check.OK, check.Warning, check.Error} {
		for _, message := range findings.Messages(level) {
			a.sayf(cmd, "%-8s %s\n", level, strings.ReplaceAll(message, "\n", "\n           "))
		}
	}
	failed, warned := len(findings.Messages(check.Error)), len(findings.Messages(check.Warning))
	a.sayf(cmd, "%s, %s\n", counted(failed, "error"), counted(warned, "warning"))
	err := a.emit(cmd, struct {
		OK       bool           `json:"ok"`
		Errors   int            `json:"errors"`
		Warnings int            `json:"warnings"`
		Findings check.Findings `json:"findings"`
	}{failed == 0, failed, warned, findings})
	if err == nil && failed > 0 {
		return answerNo{fmt.Errorf("%s failed the check", a.configPath)}
	}
	return err
}
