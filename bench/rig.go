package main

import (
	"context"
	"fmt"
	"runtime"
	"slices"

	"github.com/cachesync/cachesync/internal/harness"
	"github.com/cachesync/cachesync/internal/testserver"
)

const database = "bench"

// loadFlags make MySQL quick to fill. Reading the binlog does not depend on them.
var loadFlags = []string{
	"--sync-binlog=0", "--innodb-flush-log-at-trx-commit=0", "--innodb-buffer-pool-size=1G",
	"--loose-innodb-redo-log-capacity=1G", "--loose-innodb-log-file-size=512M",
}

// rig is what all scenarios share: the servers, the loaded table and both programs.
type rig struct {
	settings
	mysql    *testserver.MySQL
	redis    *testserver.Redis
	app      *harness.App
	baseline string   // the path of its binary
	latest   *backlog // the one whose end the table is at

	closers []func()
}

func newRig(ctx context.Context, s settings) (*rig, error) {
	r := &rig{settings: s}
	if err := r.start(ctx); err != nil {
		r.close()
		return nil, err
	}
	return r, nil
}

func (r *rig) start(ctx context.Context) (err error) {
	if r.baseline, err = harness.Build(ctx, "bench/baseline"); err != nil {
		return err
	}
	if r.app, err = harness.NewApp(); err != nil {
		return err
	}
	r.closers = append(r.closers, r.app.Close)
	if r.mysql, err = testserver.StartMySQL(ctx, testserver.MySQLOptions{GTID: r.gtid, Args: loadFlags}); err != nil {
		return err
	}
	r.closers = append(r.closers, r.mysql.Close)
	if r.redis, err = testserver.StartRedis(ctx, testserver.RedisOptions{}); err != nil {
		return err
	}
	r.closers = append(r.closers, r.redis.Close)

	fmt.Printf("MySQL %s (GTIDs: %t), Redis %s, %d cores, %s/%s; %d rows; medians of %d runs\n",
		r.mysql.Version, r.gtid, r.redis.Client.InfoMap(ctx, "server").Item("Server", "redis_version"),
		runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, r.rows, r.runs)
	return r.loadItems(ctx)
}

func (r *rig) close() {
	for _, release := range slices.Backward(r.closers) {
		release()
	}
}

// exec runs statements in the benchmark's database.
func (r *rig) exec(ctx context.Context, format string, args ...any) error {
	_, err := r.mysql.Root.ExecContext(ctx, "USE "+database+"; "+fmt.Sprintf(format, args...))
	return err
}

// configure writes cachesync's config: the given items of the caches list, and the marker's cache.
func (r *rig) configure(caches string) error {
	return r.app.WriteConfig(fmt.Sprintf(`
		mysql: {dsn: %q}
		redis: {url: %q}
		caches:
		- {name: marker, table: marker, key: "marker:{id}", on_change: write, columns: [id]}
		%s`, r.mysql.DSN(database), r.redis.URL(), caches))
}

// eachRow calls fn with the text of each row that a query returns.
func (r *rig) eachRow(ctx context.Context, query string, fn func(row []string) error) error {
	rows, err := r.mysql.Root.QueryContext(ctx, query)
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return err
	}
	for rows.Next() {
		row, targets := make([]string, len(columns)), make([]any, len(columns))
		for i := range row {
			targets[i] = &row[i]
		}
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		if err := fn(row); err != nil {
			return err
		}
	}
	return rows.Err()
}
