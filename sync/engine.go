// Package sync keeps Redis true to MySQL.
//
// An Engine waits for the lease and then runs a session, which holds every connection and all
// state. When any connection fails the session ends, and the next starts from the checkpoint in
// Redis: a restart, a failover and a dropped link all take that one path.
//
// In a session everything that writes a cache key passes one queue (queue.go). The stream feeds it
// (follower.go, changes.go). So do rows read by SELECT (load.go) for repairs, sweeps and warm-up,
// each only once the stream has caught up with that SELECT.
package sync

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/rs/zerolog"

	"github.com/cachesync/cachesync/binlog"
	"github.com/cachesync/cachesync/internal/mysqlconn"
	"github.com/cachesync/cachesync/internal/pause"
	"github.com/cachesync/cachesync/internal/redisconn"
	"github.com/cachesync/cachesync/schema"
	"github.com/cachesync/cachesync/sync/cache"
	"github.com/cachesync/cachesync/sync/checkpoint"
	"github.com/cachesync/cachesync/sync/lease"
	"github.com/cachesync/cachesync/sync/pins"
	"github.com/cachesync/cachesync/sync/writer"
)

const (
	// startupGrace is how long a server that does not answer at start is waited for.
	startupGrace = 5 * time.Second
	standbyPoll  = 100 * time.Millisecond
)

// Options is what an engine needs from the config.
type Options struct {
	Name       string
	MySQL      mysqlconn.Options
	Redis      redisconn.Options
	FillWindow time.Duration
	SweepRate  int  // keys a second; 0 is unpaced
	AuditRate  int  // keys a second; 0 turns the audit off
	FullStride bool // background work does not give way to live changes
	Caches     []*cache.Config
}

// Engine is the daemon, less its HTTP server. It holds what outlives a session.
type Engine struct {
	Options
	log zerolog.Logger
	// standIn marks an engine that leads only to serve a command. It follows the stream, and
	// leaves sweeps, builds and the like owed in the checkpoint.
	standIn  bool
	id       string
	records  []*record // by cache
	rankings []*ranking

	accepted bool  // the config has passed its checks, so that errors are now retried
	history  bool  // a checkpoint has existed, so that lacking one is a loss, not a first start
	lost     error // why the last session's position cannot be resumed
	unpinned atomic.Bool
	provedAt atomic.Pointer[time.Time] // all that was committed by then is in Redis

	mu       sync.Mutex
	role     Role
	problem  error
	conflict error
	session  *session
	sweeps   []SweepRecord
}

// New returns an engine that has not connected yet.
func New(options Options, log zerolog.Logger) *Engine {
	e := &Engine{Options: options, log: log, id: rand.Text(), role: Connecting}
	e.provedAt.Store(new(time.Now()))
	for range options.Caches {
		e.records = append(e.records, &record{})
		e.rankings = append(e.rankings, &ranking{})
	}
	return e
}

// refusal is an error that retrying will not mend.
type refusal struct{ error }

func (r refusal) Unwrap() error { return r.error }

// errPromoted restarts an attempt whose connections have aged on standby.
var errPromoted = errors.New("took over the lease")

// Run works until ctx ends, then drains and returns nil. It returns an error only if it cannot
// start, and has written nothing then, or if it finds that it must not go on.
func (e *Engine) Run(ctx context.Context) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if !e.standIn {
		go e.reportLag(ctx)
	}
	started, pauses := time.Now(), newBackoff()
	var loggedAt time.Time
	for {
		began := time.Now()
		err := e.attempt(ctx)
		switch {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, errPromoted):
			continue
		case e.isFatal(err, time.Since(started)):
			return err
		}
		if time.Since(began) > 2*pauses.MaxInterval {
			pauses.Reset()
		}
		if last := e.setRole(Connecting, err); last == nil || last.Error() != err.Error() || time.Since(loggedAt) > time.Minute {
			e.log.Warn().Err(err).Msg("interrupted; retrying")
			loggedAt = time.Now()
		}
		if pause.For(ctx, pauses.NextBackOff()) != nil {
			return nil
		}
	}
}

func newBackoff() *backoff.ExponentialBackOff {
	return &backoff.ExponentialBackOff{InitialInterval: 25 * time.Millisecond, RandomizationFactor: 0.2, Multiplier: 2, MaxInterval: time.Second}
}

func (e *Engine) isFatal(err error, sinceStart time.Duration) bool {
	if _, ok := errors.AsType[refusal](err); ok || errors.Is(err, checkpoint.ErrNewerFormat) || errors.Is(err, pins.ErrNewerFormat) {
		return true
	}
	if e.accepted {
		return e.standIn && sinceStart > startupGrace && redisconn.Refused(err) && !redisconn.Unavailable(err)
	}
	passing := []error{schema.ErrLocked, checkpoint.ErrRewound, lease.ErrLost, writer.ErrMastersChanged}
	if redisconn.Unavailable(err) || slices.ContainsFunc(passing, func(target error) bool { return errors.Is(err, target) }) {
		return e.standIn && sinceStart > startupGrace
	}
	_, network := errors.AsType[net.Error](err)
	return !network && !errors.Is(err, io.EOF) && !mysqlconn.Dropped(err) || sinceStart > startupGrace
}

// attempt connects, waits for the lease and leads, until something fails.
func (e *Engine) attempt(ctx context.Context) error {
	redis, err := redisconn.Connect(ctx, e.Redis)
	if err != nil {
		return err
	}
	defer redis.Close()
	mysql, err := mysqlconn.Connect(ctx, e.MySQL)
	if err != nil {
		return err
	}
	defer mysql.Close()
	var checked *cache.Survey
	if !e.accepted {
		if checked, err = Preflight(ctx, e.Options, mysql, redis); err != nil {
			return err
		}
	}

	self := e.holder(mysql.Source.Instance())
	held := lease.New(redis.Client, e.Name, self)
	if err := e.awaitLease(ctx, held, self); err != nil {
		return err
	}
	defer func() {
		if ctx.Err() != nil || !e.accepted {
			release(ctx, held)
		}
	}()
	err = e.lead(ctx, mysql, redis, held, checked)
	if errors.Is(err, binlog.ErrPositionLost) {
		e.lost = err
	}
	return err
}

func release(ctx context.Context, held *lease.Lease) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_ = held.Release(ctx) // else it runs out
}

func (e *Engine) holder(instance string) lease.Holder {
	host, _ := os.Hostname() // only for messages
	caches := map[string]any{}
	for _, c := range e.Caches {
		caches[c.Name] = []any{c.Fingerprint(), c.Bloom != nil, c.Pins()}
	}
	return lease.Holder{
		ID: e.id, Host: host, PID: os.Getpid(), Command: e.standIn, Caches: cache.Digest(caches),
		Source: lease.Source{Addresses: e.MySQL.Addresses(), Instance: instance, Database: e.MySQL.DSN.DBName},
	}
}

// awaitLease returns nil if the lease is ours at once, and errPromoted after standing by for it.
func (e *Engine) awaitLease(ctx context.Context, held *lease.Lease, self lease.Holder) error {
	var behind lease.Rival
	for waited := false; ; waited = true {
		rival, err := held.Take(ctx)
		if err != nil {
			return err
		}
		if rival == nil {
			e.setConflict(nil)
			if waited {
				e.provedAt.Store(new(time.Now())) // the lag until now was the last leader's
				return errPromoted
			}
			return nil
		}
		if rival.ID != behind.ID || rival.Alive != behind.Alive {
			if err := e.standBehind(*rival, self); err != nil {
				return err
			}
			behind = *rival
		}
		if err := pause.For(ctx, standbyPoll); err != nil {
			return err
		}
	}
}

// standBehind checks that a live leader has the same job. A dead one's lease just runs out.
func (e *Engine) standBehind(rival lease.Rival, self lease.Holder) error {
	e.accepted = true
	_ = e.setRole(Standby, nil) // nothing is logged about the problem before
	e.history = e.history || !rival.Command && sameSource(rival.Source, self.Source)
	var conflict error
	if rival.Alive && !rival.Command {
		if !sameSource(rival.Source, self.Source) {
			return refusal{fmt.Errorf("the name %q is held by %s, which follows another source (%s/%s): give this config a `name` of its own",
				e.Name, rival.Holder, rival.Source.Addresses[0], rival.Source.Database)}
		}
		if rival.Caches != self.Caches && !e.standIn {
			conflict = fmt.Errorf("the name %q is held by %s, which has other caches, so this config's are not kept in sync: "+
				"stop that process, or give this config a `name` of its own", e.Name, rival.Holder)
			e.log.Error().Msg(conflict.Error())
		} else {
			e.log.Info().Stringer("leader", rival.Holder).Msg("standing by")
		}
	}
	e.setConflict(conflict)
	return nil
}

func sameSource(a, b lease.Source) bool {
	sharesAddress := slices.ContainsFunc(a.Addresses, func(addr string) bool {
		return slices.Contains(b.Addresses, addr)
	})
	return len(a.Addresses) == 0 || a.Database == b.Database && (sharesAddress || a.Instance == b.Instance)
}
