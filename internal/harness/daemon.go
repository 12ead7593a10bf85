package harness

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"syscall"
	"time"

	"github.com/cachesync/cachesync/internal/testserver"
)

const stopTimeout = 30 * time.Second

// Daemon is one run of `cachesync run`. Signal, Kill, Wait, Done and PID are the process's.
type Daemon struct {
	*testserver.Process
	URL     string // of the status server
	LogPath string // standard output and standard error
}

// Launch starts the daemon, with more arguments if given, and does not wait for it.
func (a *App) Launch(args ...string) (*Daemon, error) {
	log, err := os.CreateTemp(a.Dir, "daemon-*.log")
	if err != nil {
		return nil, err
	}
	defer log.Close()
	cmd := a.Command(append([]string{"run"}, args...)...)
	cmd.Stdout, cmd.Stderr = log, log
	process, err := testserver.StartProcess(cmd)
	if err != nil {
		return nil, err
	}
	return &Daemon{Process: process, URL: "http://" + a.Listen, LogPath: log.Name()}, nil
}

// Start starts the daemon and returns once it is ready. If it fails, the error holds the log.
func (a *App) Start(ctx context.Context) (*Daemon, error) {
	d, err := a.Launch()
	if err != nil {
		return nil, err
	}
	if err := d.AwaitReady(ctx); err != nil {
		d.Kill()
		return nil, fmt.Errorf("%w; its log:\n%s", err, d.Log())
	}
	return d, nil
}

// AwaitReady returns once /readyz answers 200. It fails if the daemon exits first.
func (d *Daemon) AwaitReady(ctx context.Context) error {
	for {
		status, body := d.Get("/readyz")
		if status == http.StatusOK {
			return nil
		}
		select {
		case <-d.Done():
			return fmt.Errorf("the daemon ended with %s before it was ready", d.Wait())
		case <-ctx.Done():
			return fmt.Errorf("the daemon is not ready (%d %s): %w", status, body, ctx.Err())
		case <-time.After(pollInterval):
		}
	}
}

var statusClient = &http.Client{Timeout: 5 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

// Get fetches a path from the status server. Without an answer, status is 0 and body says why.
func (d *Daemon) Get(path string) (status int, body string) {
	response, err := statusClient.Get(d.URL + path)
	if err != nil {
		return 0, err.Error()
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err.Error()
	}
	return response.StatusCode, string(text)
}

// Log returns all that the daemon has printed.
func (d *Daemon) Log() string {
	text, _ := os.ReadFile(d.LogPath)
	return string(text)
}

// Fault returns an error if the daemon's log shows a data race or a panic.
func (d *Daemon) Fault() error { return faultIn(d.Log()) }

// Stop sends SIGTERM. It fails unless the daemon exits 0 in good time; it is gone either way.
func (d *Daemon) Stop() error {
	d.Signal(syscall.SIGTERM)
	select {
	case <-d.Done():
	case <-time.After(stopTimeout):
		d.Signal(syscall.SIGQUIT) // puts the goroutines' stacks in the log
		select {
		case <-d.Done():
		case <-time.After(time.Second):
			d.Kill()
		}
		return errors.New("the daemon did not exit after SIGTERM")
	}
	if state := d.Wait(); !state.Success() {
		return fmt.Errorf("the daemon ended with %s", state)
	}
	return nil
}
