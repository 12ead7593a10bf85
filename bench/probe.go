package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"
)

// probes holds the rows whose changes are timed.
var probes = itemLike("probe", 1, 1, idColumn)

// traffic is one-row transactions on a fixed schedule, each on a probe of its own.
type traffic struct {
	commits     int
	interval    time.Duration
	connections int
}

// probe returns the sorted delays from sending each COMMIT until Redis reports a write of its key.
// The clock starts before the COMMIT, since the key can be written before MySQL answers.
func (r *rig) probe(ctx context.Context, t traffic) ([]time.Duration, error) {
	r.mysql.latest = nil
	notices, stop, err := r.watchProbes(ctx)
	if err != nil {
		return nil, err
	}
	defer stop()

	sent, seen := make([]time.Time, t.commits), make([]time.Time, t.commits)
	group, ctx := errgroup.WithContext(ctx)
	defer context.AfterFunc(ctx, stop)()
	group.Go(func() error { return noteWrites(ctx, notices, seen) })
	start := time.Now().Add(50 * time.Millisecond) // once all have connected
	for first := range t.connections {
		group.Go(func() error { return r.commitProbes(ctx, t, start, first, sent) })
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	delays := make([]time.Duration, t.commits)
	for i := range delays {
		if delays[i] = seen[i].Sub(sent[i]); delays[i] < 0 {
			return nil, fmt.Errorf("probe %d was written before its commit", i+1)
		}
	}
	slices.Sort(delays)
	return delays, nil
}

// commitProbes does one connection's share of the traffic.
func (r *rig) commitProbes(ctx context.Context, t traffic, start time.Time, first int, sent []time.Time) error {
	db, err := r.mysql.connect("autocommit=0")
	if err != nil {
		return err
	}
	defer db.Close()
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	for i := first; i < t.commits; i += t.connections {
		time.Sleep(time.Until(start.Add(time.Duration(i) * t.interval)))
		if _, err := conn.ExecContext(ctx, probes.updateStatement(i+1, i+1)); err != nil {
			return err
		}
		sent[i] = time.Now()
		if _, err := conn.ExecContext(ctx, "COMMIT"); err != nil {
			return err
		}
	}
	return nil
}

// watchProbes has Redis push the names of the probes' keys as they are written. Unlike polling or
// keyspace events, that costs little, and next to nothing for other keys.
func (r *rig) watchProbes(ctx context.Context) (notices *redis.PubSub, stop func(), err error) {
	client := redis.NewClient(&redis.Options{Addr: r.redis.nodes[0].Addr, Protocol: 2, OnConnect: func(ctx context.Context, conn *redis.Conn) error {
		self, err := conn.ClientID(ctx).Result()
		if err != nil {
			return err
		}
		return conn.Do(ctx, "CLIENT", "TRACKING", "ON", "REDIRECT", self, "BCAST", "PREFIX", probes.name+":").Err()
	}})
	notices = client.Subscribe(ctx, "__redis__:invalidate")
	stop = func() { _, _ = notices.Close(), client.Close() }
	if _, err := notices.Receive(ctx); err != nil {
		stop()
		return nil, nil, err
	}
	return notices, stop, nil
}

// noteWrites records when each probe's key is first written, until all are.
func noteWrites(ctx context.Context, notices *redis.PubSub, seen []time.Time) error {
	for missing := len(seen); missing > 0; {
		notice, err := notices.ReceiveMessage(ctx)
		if err != nil {
			return fmt.Errorf("with %d probes still to be written: %w", missing, err)
		}
		now := time.Now()
		for _, key := range notice.PayloadSlice {
			id, err := strconv.Atoi(strings.TrimPrefix(key, probes.name+":"))
			if err != nil || id < 1 || id > len(seen) {
				return fmt.Errorf("%s was written, though its row has not changed", key)
			}
			if seen[id-1].IsZero() {
				seen[id-1] = now
				missing--
			}
		}
	}
	return nil
}
