package main

import (
	"context"
	"fmt"
	"runtime"

	"github.com/cachesync/cachesync/internal/harness"
)

// rig is what a scenario works with: both programs, and a pair of servers.
type rig struct {
	settings
	app      *harness.App
	baseline string // the path of its binary
	mysql    *source
	redis    *store

	mariaDB *source // started by the first scenario that needs it
	cluster *store  // likewise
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
	if r.mysql, err = startSource(ctx, r.settings, ""); err != nil {
		return err
	}
	if r.redis, err = startSingle(ctx); err != nil {
		return err
	}
	fmt.Printf("MySQL %s (GTIDs: %t) in %s, Redis %s, %d cores, %s/%s; %d rows; medians of %d runs\n",
		r.mysql.Version, r.gtid, r.mysql.Dir, r.redis.nodes[0].Client.InfoMap(ctx, "server").Item("Server", "redis_version"),
		runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, r.rows, r.runs)
	return nil
}

func (r *rig) close() {
	for _, s := range []*store{r.redis, r.cluster} {
		if s != nil {
			s.stop()
		}
	}
	for _, s := range []*source{r.mysql, r.mariaDB} {
		if s != nil {
			s.Close()
		}
	}
	if r.app != nil {
		r.app.Close()
	}
}

func onMariaDB(run func(context.Context, *rig) error) func(context.Context, *rig) error {
	return func(ctx context.Context, r *rig) (err error) {
		if r.mariaDB == nil {
			if r.mariaDB, err = startSource(ctx, r.settings, "mariadb"); err != nil {
				return err
			}
		}
		variant := *r
		variant.mysql = r.mariaDB
		return run(ctx, &variant)
	}
}

func onCluster(run func(context.Context, *rig) error) func(context.Context, *rig) error {
	return func(ctx context.Context, r *rig) (err error) {
		if r.cluster == nil {
			if r.cluster, err = startCluster(ctx); err != nil {
				return err
			}
		}
		variant := *r
		variant.redis = r.cluster
		return run(ctx, &variant)
	}
}

// configure writes cachesync's config: the marker's cache, and then text, which holds more items
// of the caches list and may go on with other top-level settings.
func (r *rig) configure(text string) error {
	return r.app.WriteConfig(fmt.Sprintf(`
		mysql: {dsn: %q}
		redis: {url: %q, mode: %s}
		caches:
		- {name: marker, table: marker, key: "marker:{id}", on_change: write, columns: [id]}
		%s`, r.mysql.DSN(database), r.redis.url, r.redis.mode, text))
}
