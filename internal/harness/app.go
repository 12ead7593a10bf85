// Package harness drives the real cachesync binary from outside, as a user does. Integration
// tests, the demo and the benchmarks share it.
package harness

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/cachesync/cachesync/internal/testserver"
)

// App is one installation of cachesync: a directory with a config, and a status port of its own.
// It runs one daemon at a time; a standby is a second App with the same config.
type App struct {
	Dir    string   // where commands run
	Listen string   // the config's listen address
	Env    []string // more environment variables for commands and daemons, as NAME=value

	binary  string
	release func()
}

// NewApp makes an App without a config.
func NewApp() (*App, error) {
	binary, err := Binary()
	if err != nil {
		return nil, err
	}
	port, err := testserver.ReservePort()
	if err != nil {
		return nil, err
	}
	dir, remove, err := testserver.TempDir("app")
	if err != nil {
		port.Release()
		return nil, err
	}
	return &App{Dir: dir, Listen: port.Addr, binary: binary, release: func() { remove(); port.Release() }}, nil
}

// Close removes the directory. Stop the daemon first.
func (a *App) Close() { a.release() }

// ConfigPath is where commands find the config by default.
func (a *App) ConfigPath() string { return filepath.Join(a.Dir, "cachesync.yaml") }

var (
	leadingTabs = regexp.MustCompile(`(?m)^\t+`)
	listenLine  = regexp.MustCompile(`(?m)^listen:.*$`)
)

// WriteConfig writes the config with listen set to a.Listen; no line moves. Tabs at the start of
// a line are dropped, so that YAML can be indented along with the Go code around it.
func (a *App) WriteConfig(yaml string) error {
	yaml = leadingTabs.ReplaceAllString(yaml, "")
	if !listenLine.MatchString(yaml) {
		yaml += "\nlisten:\n"
	}
	return os.WriteFile(a.ConfigPath(), []byte(listenLine.ReplaceAllString(yaml, "listen: "+a.Listen)), 0o600)
}

// Command prepares `cachesync args...` for a caller that needs more than Run, such as a terminal.
func (a *App) Command(args ...string) *exec.Cmd {
	cmd := exec.Command(a.binary, args...)
	cmd.Dir = a.Dir
	// By default the race detector adds a second to every exit.
	cmd.Env = slices.Concat([]string{"GORACE=atexit_sleep_ms=0"}, os.Environ(), a.Env)
	return cmd
}

// Result is how a command ended.
type Result struct {
	Stdout, Stderr string
	ExitCode       int
}

func (r Result) String() string {
	return fmt.Sprintf("exit code %d\nstdout:\n%s\nstderr:\n%s", r.ExitCode, r.Stdout, r.Stderr)
}

// Run runs `cachesync args...` to its end. An exit code is no error; a data race, a panic or ctx
// ending is.
func (a *App) Run(ctx context.Context, args ...string) (Result, error) {
	return a.RunWithInput(ctx, "", args...)
}

// RunWithInput is Run with text on standard input.
func (a *App) RunWithInput(ctx context.Context, input string, args ...string) (Result, error) {
	var stdout, stderr strings.Builder
	cmd := a.Command(args...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &stdout, &stderr
	process, err := testserver.StartProcess(cmd)
	if err != nil {
		return Result{}, err
	}
	select {
	case <-process.Done():
	case <-ctx.Done():
		process.Kill()
		err = ctx.Err()
	}
	result := Result{Stdout: stdout.String(), Stderr: stderr.String(), ExitCode: process.Wait().ExitCode()}
	if err = errors.Join(err, faultIn(result.Stderr)); err != nil {
		return result, fmt.Errorf("cachesync %s: %w\n%s", strings.Join(args, " "), err, result)
	}
	return result, nil
}

// Output is Run for a command that must exit 0. It returns standard output.
func (a *App) Output(ctx context.Context, args ...string) (string, error) {
	result, err := a.Run(ctx, args...)
	if err == nil && result.ExitCode != 0 {
		err = fmt.Errorf("cachesync %s: %s", strings.Join(args, " "), result)
	}
	return result.Stdout, err
}

// Rejected returns those of the keys that `cachesync bloom test` calls absent.
func (a *App) Rejected(ctx context.Context, cache string, keys []string) ([]string, error) {
	result, err := a.RunWithInput(ctx, strings.Join(keys, "\n")+"\n", "bloom", "test", cache)
	if err != nil {
		return nil, err
	}
	lines := strings.Split(strings.TrimSuffix(result.Stdout, "\n"), "\n")
	if result.ExitCode != 0 || len(lines) != len(keys) {
		return nil, fmt.Errorf("bloom test: exit code %d and %d lines for %d keys\n%s", result.ExitCode, len(lines), len(keys), result.Stderr)
	}
	var rejected []string
	for i, key := range keys {
		switch lines[i] {
		case "maybe " + key:
		case "absent " + key:
			rejected = append(rejected, key)
		default:
			return nil, fmt.Errorf("bloom test answered %q for %s", lines[i], key)
		}
	}
	return rejected, nil
}

var faultLine = regexp.MustCompile(`(?m)^(WARNING: DATA RACE|panic: .*|fatal error: .*)$`)

// faultIn finds the Go runtime's report of a bug. A panic's exit code, 2, is also that of bad input.
func faultIn(output string) error {
	if line := faultLine.FindString(output); line != "" {
		return fmt.Errorf("the Go runtime reported %q", line)
	}
	return nil
}
