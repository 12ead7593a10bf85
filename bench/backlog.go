package main

import (
	"context"
	"fmt"
	"time"
)

// workload is a series of changes to catch up on.
type workload struct {
	name     string
	generate func(context.Context, *rig) error
	configs  []string // every caches list that a scenario replays it with
}

// backlog is a workload in the binlog, with all that is needed to replay it any number of times.
type backlog struct {
	name        string
	firstFile   string                // it starts at the top of this binlog file
	markerKey   string                // the key of its last change
	checkpoints map[string][]savedKey // by caches list: the daemon's own keys after a stop just before it
}

type savedKey struct {
	key, dump string
	ttl       time.Duration
}

// backlogOf generates the workload, unless it was the last one generated. An older one cannot be
// replayed, as later changes follow it in the binlog.
func (r *rig) backlogOf(ctx context.Context, w workload) (b *backlog, err error) {
	if r.latest != nil && r.latest.name == w.name {
		return r.latest, nil
	}
	b = &backlog{name: w.name, checkpoints: map[string][]savedKey{}}
	if b.firstFile, err = r.startBinlogFile(ctx); err != nil {
		return nil, err
	}
	for _, caches := range w.configs {
		if b.checkpoints[caches], err = r.takeCheckpoint(ctx, caches); err != nil {
			return nil, err
		}
	}
	if err := w.generate(ctx, r); err != nil {
		return nil, err
	}
	if b.markerKey, err = r.insertMarker(ctx); err != nil {
		return nil, err
	}
	r.latest = b
	return b, nil
}

func (r *rig) startBinlogFile(ctx context.Context) (name string, err error) {
	if err := r.exec(ctx, "FLUSH BINARY LOGS"); err != nil {
		return "", err
	}
	err = r.eachRow(ctx, "SHOW BINARY LOGS", func(row []string) error {
		name = row[0]
		return nil
	})
	return name, err
}

// insertMarker commits a row whose key, once in Redis, shows that all before it has been handled.
func (r *rig) insertMarker(ctx context.Context) (key string, err error) {
	result, err := r.mysql.Root.ExecContext(ctx, "INSERT INTO "+database+".marker VALUES ()")
	if err != nil {
		return "", err
	}
	id, err := result.LastInsertId()
	return fmt.Sprint("marker:", id), err
}

// takeCheckpoint runs the daemon on an empty Redis, stops it, and saves the keys that it left.
func (r *rig) takeCheckpoint(ctx context.Context, caches string) ([]savedKey, error) {
	if err := r.resetRedis(ctx, nil); err != nil {
		return nil, err
	}
	if err := r.configure(caches); err != nil {
		return nil, err
	}
	daemon, err := r.app.Start(ctx)
	if err != nil {
		return nil, err
	}
	if err := daemon.Stop(); err != nil {
		return nil, fmt.Errorf("%w; its log:\n%s", err, daemon.Log())
	}
	client := r.redis.Client
	keys, err := client.Keys(ctx, "cachesync:*").Result()
	if err != nil {
		return nil, err
	}
	var saved []savedKey
	for _, key := range keys {
		ttl := max(0, client.PTTL(ctx, key).Val())
		if dump := client.Dump(ctx, key).Val(); dump != "" { // else it has just expired
			saved = append(saved, savedKey{key: key, dump: dump, ttl: ttl})
		}
	}
	return saved, nil
}

// resetRedis leaves only the given keys.
func (r *rig) resetRedis(ctx context.Context, keys []savedKey) error {
	// Freeing millions of keys takes longer than the client's usual timeout.
	pipe := r.redis.Client.WithTimeout(time.Minute).Pipeline()
	pipe.FlushAll(ctx)
	for _, saved := range keys {
		pipe.Restore(ctx, saved.key, saved.ttl, saved.dump)
	}
	_, err := pipe.Exec(ctx)
	return err
}
