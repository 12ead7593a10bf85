// Package testserver starts throwaway MySQL, MariaDB and Redis servers on loopback, for tests,
// the demo and benchmarks. It installs what the machine lacks into the user's cache directory,
// reads no system configuration, and never connects to a server that it did not start.
package testserver

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

const (
	startTimeout = 2 * time.Minute
	stopTimeout  = 30 * time.Second
	pollInterval = 10 * time.Millisecond
)

// server is what all kinds share: a directory, a port and a process that can be restarted.
// Its methods that start or end the process must not be called concurrently.
type server struct {
	Addr string // "127.0.0.1:port"
	Port int
	Dir  string // holds the data and the log; removed by Close

	program   program
	args      []string
	readyLine string // what the server logs once it has bound its port and takes commands
	process   *Process
	release   func()
}

func newServer(name string, p program, readyLine string) (*server, error) {
	port, err := ReservePort()
	if err != nil {
		return nil, err
	}
	dir, remove, err := TempDir(name)
	if err != nil {
		port.Release()
		return nil, err
	}
	return &server{
		Addr: port.Addr, Port: port.Number, Dir: dir, program: p, readyLine: readyLine,
		release: func() { remove(); port.Release() },
	}, nil
}

// Restart starts the server again on its data and port, after stopping it if it still runs.
func (s *server) Restart(ctx context.Context) error {
	s.Stop()
	return s.start(ctx)
}

// Stop shuts the server down cleanly and keeps its data and port.
func (s *server) Stop() {
	if s.process == nil {
		return
	}
	s.Signal(syscall.SIGCONT)
	s.Signal(syscall.SIGTERM)
	select {
	case <-s.process.Done():
	case <-time.After(stopTimeout):
	}
	s.Kill()
}

// Kill crashes the server and keeps its port and whatever it had written to disk.
func (s *server) Kill() {
	if s.process != nil {
		s.process.Kill()
		s.process = nil
	}
}

// Signal sends sig to the server if it runs: SIGSTOP freezes it and SIGCONT wakes it.
func (s *server) Signal(sig os.Signal) {
	if s.process != nil {
		s.process.Signal(sig)
	}
}

// PID returns the process ID of the running server.
func (s *server) PID() int { return s.process.PID() }

// Log returns what the server has logged since it last started.
func (s *server) Log() string {
	text, _ := os.ReadFile(s.logPath())
	return string(text)
}

func (s *server) logPath() string { return filepath.Join(s.Dir, "server.log") }

func (s *server) close() {
	s.Kill()
	s.release()
}

// start waits for the process's own word that it is ready. An answer on the port could be another's.
func (s *server) start(ctx context.Context) error {
	log, err := os.Create(s.logPath())
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	cmd := s.program.command(context.WithoutCancel(ctx), s.args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = s.Dir, log, log
	if s.process, err = StartProcess(cmd); err != nil {
		return err
	}
	err = poll(ctx, s.program.path+" to start", func() (bool, error) {
		select {
		case <-s.process.Done():
			return false, fmt.Errorf("it ended with %s", s.process.Wait())
		default:
			return strings.Contains(s.Log(), s.readyLine), nil
		}
	})
	if err != nil {
		s.Kill()
		return fmt.Errorf("%w; its log:\n%s", err, s.Log())
	}
	return nil
}

// poll calls check until it is done or fails.
func poll(ctx context.Context, what string, check func() (done bool, err error)) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	for {
		done, err := check()
		if done && err == nil {
			return nil
		}
		if err == nil {
			err = ctx.Err()
		}
		if err != nil {
			return fmt.Errorf("waiting for %s: %w", what, err)
		}
		time.Sleep(pollInterval)
	}
}

// startForTest fails t if the server does not start, and closes it when t ends.
func startForTest[O any, S interface{ Close() }](t testing.TB, start func(context.Context, O) (S, error), options O) S {
	t.Helper()
	started, err := start(t.Context(), options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(started.Close)
	return started
}
