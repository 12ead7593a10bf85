// Command cachesync keeps Redis caches true to MySQL.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// Exit codes besides 0.
const (
	exitNo        = 1 // the answer is no
	exitCannotRun = 2
)

// answerNo is the error of a command that ran and whose answer is no.
type answerNo struct{ error }

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	err := newRootCommand().ExecuteContext(ctx)
	if err == nil {
		return
	}
	fmt.Fprintln(os.Stderr, "cachesync:", err)
	if _, ok := errors.AsType[answerNo](err); ok {
		os.Exit(exitNo)
	}
	os.Exit(exitCannotRun)
}

func newRootCommand() *cobra.Command {
	a := &app{}
	root := &cobra.Command{
		Use:   "cachesync",
		Short: "Keep Redis caches true to MySQL",
		Long: "cachesync follows MySQL's binlog and keeps the keys that applications cache in Redis true.\n\n" +
			"Exit codes: 0 fine, 1 the answer is no (drift, a failed check, a timeout), 2 it could not run.",
		Example:       "  cachesync init --dsn 'cdc@tcp(db:3306)/shop' --redis redis://cache:6379/0\n  cachesync check\n  cachesync run",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})
	root.PersistentFlags().StringVarP(&a.configPath, "config", "c", "cachesync.yaml", "the config `FILE`")
	root.AddCommand(a.initCommand(), a.checkCommand(), a.runCommand(), a.statusCommand(), a.explainCommand(), a.warmupCommand(),
		a.waitCommand(), a.verifyCommand(), a.bloomCommand(), a.unpinCommand(), a.versionCommand())
	setUpCompletion(root)
	return root
}
