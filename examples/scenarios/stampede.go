package main

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"time"
)

const (
	hotID                 = 1
	processes, perProcess = 4, 250
	hotQueryTime          = 50 * time.Millisecond
)

func stampede(want int) func(context.Context, *stage) (outcome, error) {
	return func(ctx context.Context, s *stage) (outcome, error) {
		ctx, cancel := context.WithCancel(ctx) // ends the processes after an error
		defer cancel()
		s.QueryTime = hotQueryTime
		herd := make([]*callers, processes)
		for i := range herd {
			var err error
			if herd[i], err = startCallers(ctx, s.setting); err != nil {
				return outcome{}, err
			}
		}
		queries, err := s.queriesDuring(ctx, func() error {
			// The key's time is up, unless it has no TTL.
			if s.redis.Client.PTTL(ctx, keyOf(hotID)).Val() > 0 {
				s.redis.Client.PExpire(ctx, keyOf(hotID), time.Millisecond)
				time.Sleep(2 * time.Millisecond)
			}
			var errs []error
			for _, c := range herd {
				errs = append(errs, c.gate.Close())
			}
			for _, c := range herd {
				errs = append(errs, c.Wait())
			}
			return errors.Join(errs...)
		})
		return outcome{fmt.Sprint(queries), queries == want}, err
	}
}

// callers is a process that has read the hot key once, and stampedes when its gate is closed.
type callers struct {
	*exec.Cmd
	gate io.Closer
}

func startCallers(ctx context.Context, at setting) (*callers, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	text, _ := json.Marshal(at)
	cmd := exec.CommandContext(ctx, self, "-callers", string(text))
	cmd.Stderr = os.Stderr
	gate, inErr := cmd.StdinPipe()
	ready, outErr := cmd.StdoutPipe()
	if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
		return nil, err
	}
	_, err = bufio.NewReader(ready).ReadString('\n')
	return &callers{cmd, gate}, err
}

// runCallers is the other side of startCallers.
func runCallers(ctx context.Context, settingJSON string) error {
	var at setting
	if err := json.Unmarshal([]byte(settingJSON), &at); err != nil {
		return err
	}
	app, err := openShop(at)
	if err != nil {
		return err
	}
	defer app.close()
	if err := app.view(ctx, hotID); err != nil {
		return err
	}
	fmt.Println("ready")
	_, _ = io.Copy(io.Discard, os.Stdin)
	err = together(perProcess, func() error { return app.view(ctx, hotID) })
	if err == nil && app.fallbacks.Load() > 0 {
		err = errors.New("callers got the fallback")
	}
	return err
}
