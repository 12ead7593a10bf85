package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/internal/harness"
	"github.com/cachesync/cachesync/internal/load"
	"github.com/cachesync/cachesync/internal/testserver"
)

const (
	database = "chaos" // also the config's name
	// The load is light, so that many setups fit on a small machine.
	loadRows   = 2000
	loadRate   = 150
	maxStall   = 300 * time.Millisecond
	fillWindow = maxStall + 2*time.Second
)

// The audit is off, as it would mend what the daemon had lost.
const config = `
mysql: {dsn: "cdc:cdc@tcp(%s)/` + database + `", failover: [%q]}
redis: {url: %q, mode: %s}
fill_window: %s
audit: {rate: 0}
caches:
  - %s
  - {name: probe, table: probes, key: "probe:{id}", on_change: write, format: hash, columns: [version], warmup: {order_by: id, pin: true, interval: 24h}}
`

// rig is one setup's servers, daemons and load.
type rig struct {
	setup
	random *rand.Rand

	mysql *mysqlPair

	redis     redis.UniversalClient // as the application has it
	single    *testserver.Redis     // one of these three is set
	sentinel  *testserver.Sentinel
	cluster   *testserver.Cluster
	promoted  *testserver.Redis // by the fault at hand, if it is a failover
	redisLink *testserver.Link  // the daemons' way to single

	daemons [2]*daemon
	load    *load.Load

	tidying []func(context.Context) error
	closers []func()
}

// runRig stops at the first failure, and returns the faults that it has not tried.
func runRig(ctx context.Context, s setup, seed uint64, faults []kind, results *report) (left []kind, err error) {
	r := &rig{setup: s, random: rand.New(rand.NewPCG(seed, 1))}
	defer r.close()
	if err := r.start(ctx, seed); err != nil {
		return nil, fmt.Errorf("starting: %w%s", err, r.logs())
	}
	for i, fault := range faults {
		result, err := r.survive(ctx, fault)
		if err != nil {
			return faults[i+1:], fmt.Errorf("%s: %w%s", fault.name, err, r.logs())
		}
		results.add(s, fault, result)
	}
	return nil, nil
}

func (r *rig) start(ctx context.Context, seed uint64) (err error) {
	r.mysql = &mysqlPair{}
	r.closers = append(r.closers, r.mysql.close)
	if err := r.mysql.start(ctx); err != nil {
		return err
	}
	url, err := r.startRedis(ctx)
	if err != nil {
		return err
	}
	r.load, err = load.Create(ctx, load.Options{
		DB: r.mysql.app, Redis: r.redis, Name: database, Seed: seed,
		Rows: loadRows, Rate: loadRate, ReadsPerChange: 1, StallShare: 0.2, MaxStall: maxStall,
	})
	if err != nil {
		return err
	}
	r.closers = append(r.closers, r.load.Close)
	if err := r.mysql.exec(ctx, "CREATE TABLE probes (id INT PRIMARY KEY, version BIGINT NOT NULL); "+
		"INSERT INTO probes SELECT n, 0 FROM "+harness.Sequence(1, probeCount)); err != nil {
		return err
	}
	err = r.startDaemons(ctx, fmt.Sprintf(config, r.mysql.links[0].Addr, r.mysql.links[1].Addr, url, r.mode, fillWindow, load.Cache(r.onChange)))
	if err != nil {
		return err
	}
	running, stop := context.WithCancel(ctx)
	r.closers = append(r.closers, stop)
	go r.load.Run(running)
	return nil
}

// startRedis returns the daemons' URL.
func (r *rig) startRedis(ctx context.Context) (url string, err error) {
	switch r.mode {
	case sentinel:
		if r.sentinel, err = testserver.StartSentinel(ctx, testserver.RedisOptions{}); err != nil {
			return "", err
		}
		r.redis, r.closers = r.sentinel.Client, append(r.closers, r.sentinel.Close)
		return r.sentinel.URL(), nil
	case cluster:
		if r.cluster, err = testserver.StartCluster(ctx, testserver.ClusterOptions{Replicas: true}); err != nil {
			return "", err
		}
		r.redis, r.closers = r.cluster.Client, append(r.closers, r.cluster.Close)
		return r.cluster.URL(), nil
	}
	if r.single, err = testserver.StartRedis(ctx, testserver.RedisOptions{}); err != nil {
		return "", err
	}
	r.redis, r.closers = r.single.Client, append(r.closers, r.single.Close)
	if r.redisLink, err = testserver.StartLink(ctx, r.single.Addr); err != nil {
		return "", err
	}
	r.closers = append(r.closers, r.redisLink.Close)
	return "redis://" + r.redisLink.Addr, nil
}

func (r *rig) close() {
	for _, closer := range slices.Backward(r.closers) {
		closer()
	}
}

// afterwards keeps a step until the daemon has recovered, which it must do without it.
func (r *rig) afterwards(step func(context.Context) error) { r.tidying = append(r.tidying, step) }

func (r *rig) tidy(ctx context.Context) (err error) {
	for _, step := range r.tidying {
		err = errors.Join(err, step(ctx))
	}
	r.tidying, r.promoted = nil, nil
	return err
}

// linger lets the load run for a seeded time, from 0.3 s to longest.
func (r *rig) linger(longest time.Duration) {
	const shortest = 300 * time.Millisecond
	time.Sleep(shortest + time.Duration(r.random.Int64N(int64(longest-shortest))))
}

func (r *rig) lingerBriefly() { r.linger(700 * time.Millisecond) }

// patiently repeats check until it passes, for harness.Patience at most. Its pauses spare the daemons' CPU.
func patiently(ctx context.Context, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, harness.Patience)
	defer cancel()
	pause := time.Duration(0)
	return harness.Poll(ctx, func() error {
		time.Sleep(pause)
		pause = min(pause+5*time.Millisecond, 100*time.Millisecond)
		return check()
	})
}
