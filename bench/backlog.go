package main

import (
	"context"
	"errors"
)

// workload is a series of changes to catch up on.
type workload struct {
	name     string
	tables   []table // those that it needs loaded
	generate func(context.Context, *rig) (extent, error)
	configs  map[string]string // cachesync's caches list for each mode that it is replayed in
}

// extent is what a workload did.
type extent struct {
	changes int    // to rows of any table
	cached  []span // the rows whose keys it writes or deletes
}

// backlog is a workload in the binlog, with all that is needed to replay it any number of times.
type backlog struct {
	workload
	extent
	store       *store                // the one that the checkpoints were taken in
	firstFile   string                // it starts at the top of this binlog file
	markerKey   string                // the key of its last change
	checkpoints map[string][]savedKey // by mode: the daemon's own keys after a stop just before it
}

// backlogOf generates the workload, unless it was the last one generated. An older one cannot be
// replayed, as later changes follow it in the binlog.
func (r *rig) backlogOf(ctx context.Context, w workload) (b *backlog, err error) {
	if b = r.mysql.latest; b != nil && b.name == w.name && b.store == r.redis {
		return b, nil
	}
	for _, t := range w.tables {
		if err := r.mysql.load(ctx, t, r.rowsOf(t)); err != nil {
			return nil, err
		}
	}
	b = &backlog{workload: w, store: r.redis, checkpoints: map[string][]savedKey{}}
	if b.firstFile, err = r.mysql.restartBinlog(ctx); err != nil {
		return nil, err
	}
	for mode, caches := range w.configs {
		if b.checkpoints[mode], err = r.takeCheckpoint(ctx, caches); err != nil {
			return nil, err
		}
	}
	r.mysql.itemSets = nil
	if b.extent, err = w.generate(ctx, r); err != nil {
		return nil, err
	}
	if b.markerKey, err = r.mysql.insertMarker(ctx); err != nil {
		return nil, err
	}
	r.mysql.latest = b
	return b, nil
}

// takeCheckpoint runs the daemon on an empty Redis, stops it, and saves the keys that it left.
func (r *rig) takeCheckpoint(ctx context.Context, caches string) ([]savedKey, error) {
	if err := errors.Join(r.redis.reset(ctx, nil), r.configure(caches)); err != nil {
		return nil, err
	}
	daemon, err := r.app.Start(ctx)
	if err != nil {
		return nil, err
	}
	if err := daemon.Stop(); err != nil {
		return nil, withLog(err, daemon)
	}
	return r.redis.saveDaemonKeys(ctx)
}
