package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"syscall"

	"github.com/cachesync/cachesync/internal/harness"
	"github.com/cachesync/cachesync/internal/load"
)

const shownLogLines = 25

// daemon is one of the two installations, and its present process.
type daemon struct {
	*harness.Daemon
	app    *harness.App
	sweeps string // the count at the last look
}

func (d *daemon) launch(ctx context.Context) (err error) {
	if d.Daemon != nil {
		if err := d.Fault(); err != nil {
			return err
		}
	}
	process, err := d.app.Launch()
	if err != nil {
		return err
	}
	d.Daemon, d.sweeps = process, "0"
	return patiently(ctx, func() error {
		if status, body := d.Get("/readyz"); status != http.StatusOK && !strings.Contains(body, "standby") {
			return fmt.Errorf("a new daemon neither leads nor stands by: %s", body)
		}
		return nil
	})
}

func (r *rig) startDaemons(ctx context.Context, config string) error {
	for i := range r.daemons {
		app, err := harness.NewApp()
		if err != nil {
			return err
		}
		d := &daemon{app: app}
		r.daemons[i] = d
		r.closers = append(r.closers, func() {
			if d.Daemon != nil {
				d.Kill()
			}
			app.Close()
		})
		if err := errors.Join(app.WriteConfig(config), d.launch(ctx)); err != nil {
			return err
		}
	}
	_, err := r.sweptAgain(ctx)
	return err
}

// awaitLeader returns once one daemon is ready and the other stands by. It puts the leader first.
func (r *rig) awaitLeader(ctx context.Context) error {
	return patiently(ctx, func() error {
		if status, _ := r.daemons[0].Get("/readyz"); status != http.StatusOK {
			r.daemons[0], r.daemons[1] = r.daemons[1], r.daemons[0]
			return errors.New("no daemon is ready")
		}
		if _, body := r.daemons[1].Get("/readyz"); !strings.Contains(body, "standby") {
			return fmt.Errorf("the other daemon does not stand by: %s", body)
		}
		return errors.Join(r.daemons[0].Fault(), r.daemons[1].Fault())
	})
}

var sweepCount = regexp.MustCompile(`(?m)^cachesync_sweeps_total\{cache="` + load.CacheName + `"\} (\d+)$`)

// sweptAgain waits for the sweeps that are owed, and reports whether there was one since its last call.
func (r *rig) sweptAgain(ctx context.Context) (swept bool, err error) {
	if _, err := r.daemons[0].app.Output(ctx, "wait", "--timeout", harness.Patience.String()); err != nil {
		return false, err
	}
	for _, d := range r.daemons {
		_, metrics := d.Get("/metrics")
		count := sweepCount.FindStringSubmatch(metrics)
		if count == nil {
			return false, fmt.Errorf("/metrics has no count of sweeps: %.200s", metrics)
		}
		swept, d.sweeps = swept || count[1] != d.sweeps, count[1]
	}
	return swept, nil
}

func (r *rig) logs() (text string) {
	for _, d := range r.daemons {
		if d != nil && d.Daemon != nil {
			lines := strings.Split(d.Log(), "\n")
			text += fmt.Sprintf("\nthe log of daemon %d ends:\n%s", d.PID(), strings.Join(lines[max(0, len(lines)-shownLogLines):], "\n"))
		}
	}
	return text
}

func (r *rig) killLeader(context.Context) error {
	r.daemons[0].Kill()
	r.afterwards(r.daemons[0].launch)
	return nil
}

func (r *rig) stopLeader(context.Context) error {
	r.afterwards(r.daemons[0].launch)
	return r.daemons[0].Stop()
}

// freezeLeader wakes it only once the standby has written newer values than it holds.
func (r *rig) freezeLeader(context.Context) error {
	leader := r.daemons[0]
	leader.Signal(syscall.SIGSTOP)
	r.afterwards(func(context.Context) error {
		leader.Signal(syscall.SIGCONT)
		return nil
	})
	return nil
}
