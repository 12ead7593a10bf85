package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/cachesync/cachesync/internal/harness"
	"github.com/cachesync/cachesync/internal/load"
	"github.com/cachesync/cachesync/internal/testserver"
)

const (
	database = "soak"
	// plain is the mode without cachesync. The others are values of on_change.
	plain = "delete-on-event"
	// repairTime is allowed after the last window's end.
	repairTime = 2 * time.Second
)

var modes = []string{plain, "delete", "refresh"}

type settings struct {
	load.Options
	window time.Duration
}

type result struct {
	load.Outcome
	mode        string
	took        time.Duration
	daemonReads int64
}

func (r result) rowsPerRead() float64 { return float64(r.Selects+r.daemonReads) / float64(r.Reads) }

// fault also rejects a run that proves nothing.
func (r result) fault() error {
	var err error
	switch {
	case len(r.LateFills) == 0:
		err = errors.New("no reader stored a stale value")
	case r.mode == plain && len(r.Stale) == 0:
		err = errors.New("no key is stale, so this load does not show the race")
	case r.mode == plain:
	case !r.Filtering:
		err = errors.New("the filter passes every key")
	default:
		err = r.Err()
	}
	if err != nil {
		return fmt.Errorf("%s: %w", r.mode, err)
	}
	return nil
}

// keeper is what keeps the cache during a run.
type keeper interface {
	// settle returns once all that it will ever mend is mended, with the number of rows that it read.
	settle(context.Context) (reads int64, err error)
	close()
}

func run(ctx context.Context, s settings, mode string) (result, error) {
	mysql, err := testserver.StartMySQL(ctx, testserver.MySQLOptions{GTID: true, Args: []string{"--sync-binlog=0"}})
	if err != nil {
		return result{}, err
	}
	defer mysql.Close()
	redis, err := testserver.StartRedis(ctx, testserver.RedisOptions{})
	if err != nil {
		return result{}, err
	}
	defer redis.Close()
	if _, err := mysql.Root.ExecContext(ctx, "CREATE DATABASE "+database); err != nil {
		return result{}, err
	}
	if s.DB, err = sql.Open("mysql", mysql.RootDSN(database)); err != nil {
		return result{}, err
	}
	defer s.DB.Close()
	s.Redis, s.Name = redis.Client, database
	application, err := load.Create(ctx, s.Options)
	if err != nil {
		return result{}, err
	}
	defer application.Close()

	var k keeper
	if mode == plain {
		k, err = startDeleter(ctx, mysql, redis)
	} else {
		k, err = startDaemon(ctx, mysql, redis, mode, s.window)
	}
	if err != nil {
		return result{}, err
	}
	defer k.close()
	return measure(ctx, application, k, mode)
}

func measure(ctx context.Context, application *load.Load, k keeper, mode string) (r result, err error) {
	began := time.Now()
	application.Run(ctx)
	r.mode, r.took = mode, time.Since(began)
	if r.daemonReads, err = k.settle(ctx); err != nil {
		return r, err
	}
	r.Outcome, err = application.Compare(ctx)
	return r, err
}

type daemon struct {
	*harness.Daemon
	app    *harness.App
	window time.Duration
}

// startDaemon turns the audit off, which would mend what the guard misses.
func startDaemon(ctx context.Context, mysql *testserver.MySQL, redis *testserver.Redis, onChange string, window time.Duration) (keeper, error) {
	app, err := harness.NewApp()
	if err != nil {
		return nil, err
	}
	d := &daemon{app: app, window: window}
	err = app.WriteConfig(fmt.Sprintf("mysql: {dsn: %q}\nredis: {url: %q}\nfill_window: %s\naudit: {rate: 0}\ncaches: [%s]",
		mysql.DSN(database), redis.URL(), window, load.Cache(onChange)))
	if err == nil {
		d.Daemon, err = app.Start(ctx)
	}
	if err != nil {
		app.Close()
		return nil, err
	}
	return d, nil
}

var rowsRead = regexp.MustCompile(`(?m)^cachesync_rows_read_total\S* (\S+)$`)

func (d *daemon) settle(ctx context.Context) (int64, error) {
	if _, err := d.app.Output(ctx, "wait"); err != nil {
		return 0, fmt.Errorf("%w; the daemon's log:\n%s", err, d.Log())
	}
	select {
	case <-ctx.Done():
		return 0, ctx.Err()
	case <-time.After(d.window + repairTime):
	}
	_, metrics := d.Get("/metrics")
	match := rowsRead.FindStringSubmatch(metrics)
	if match == nil {
		return 0, fmt.Errorf("/metrics has no count of rows read: %s", metrics)
	}
	reads, err := strconv.ParseFloat(match[1], 64)
	return int64(reads), errors.Join(err, d.Fault())
}

func (d *daemon) close() {
	d.Kill()
	d.app.Close()
}
