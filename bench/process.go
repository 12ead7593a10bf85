package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/cachesync/cachesync/internal/harness"
	"github.com/cachesync/cachesync/internal/testserver"
)

// startBaseline streams from the top of a binlog file.
func (r *rig) startBaseline(file, mode string) (*testserver.Process, error) {
	const firstEventOffset = "4"
	cmd := exec.Command(r.baseline, strconv.Itoa(r.mysql.Port), strconv.Itoa(r.redis.nodes[0].Port), file, firstEventOffset, mode)
	cmd.Stderr = os.Stderr
	return testserver.StartProcess(cmd)
}

// awaitKey returns once the process has written the key.
func (r *rig) awaitKey(ctx context.Context, process *testserver.Process, key string) error {
	for {
		found, err := r.redis.Exists(ctx, key).Result()
		if err != nil {
			return fmt.Errorf("waiting for %s: %w", key, err)
		}
		if found > 0 {
			return nil
		}
		select {
		case <-process.Done():
			return fmt.Errorf("it ended with %s", process.Wait())
		case <-time.After(5 * time.Millisecond):
		}
	}
}

// withDaemon measures beside a ready daemon, on a Redis that holds only what fill, if any, puts there.
func (r *rig) withDaemon(ctx context.Context, caches string, fill func(context.Context) error, measure func(*harness.Daemon) (sample, error)) (sample, error) {
	// Without a checkpoint, the daemon would first sweep what fill wrote.
	if _, err := r.takeCheckpoint(ctx, caches); err != nil {
		return sample{}, err
	}
	if fill != nil {
		if err := fill(ctx); err != nil {
			return sample{}, err
		}
	}
	daemon, err := r.app.Start(ctx)
	if err != nil {
		return sample{}, err
	}
	defer daemon.Kill()
	s, err := measure(daemon)
	s.peakRSS = peakRSS(daemon.PID())
	select {
	case <-daemon.Done():
		err = fmt.Errorf("the daemon ended with %s", daemon.Wait())
	default:
	}
	return s, withLog(err, daemon)
}

func withLog(err error, daemon *harness.Daemon) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w; the daemon's log:\n%s", err, daemon.Log())
}

// command runs `cachesync args...`, which must exit 0.
func (r *rig) command(ctx context.Context, args ...string) error {
	_, err := r.app.Output(ctx, args...)
	return err
}

// awaitDaemon returns once the daemon has nothing left to do.
func (r *rig) awaitDaemon(ctx context.Context) error {
	return r.command(ctx, "wait", "--timeout", r.patience().String())
}

// peakRSS reads a live process's high-water mark on Linux. The figure that wait reports would be
// no use: it starts from the parent's memory at the time of the fork.
func peakRSS(pid int) int64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, line, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int64
	_, _ = fmt.Sscan(line, &kibibytes)
	return kibibytes << 10
}
