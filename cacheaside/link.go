package cacheaside

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/sony/gobreaker/v2"
)

const (
	redisFailures = 5
	redisPause    = 500 * time.Millisecond
)

var errCallerLeft = errors.New("the caller gave up")

// link is the way to Redis. Its breaker spares callers the wait for a server that is down.
// Errors are left in the commands.
type link struct {
	client   redis.UniversalClient
	timeouts timeouts
	breaker  *gobreaker.TwoStepCircuitBreaker[struct{}]
	lastSeen atomic.Int64 // the uptime of the last answer
	failures *atomic.Uint64
}

func newLink(client redis.UniversalClient, timeout time.Duration, logger *slog.Logger, failures *atomic.Uint64) *link {
	l := &link{client: client, timeouts: timeouts{span: timeout}, failures: failures}
	l.breaker = gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
		Name:    "redis",
		Timeout: redisPause,
		// Failures come in runs when just one shard is down. That must not send all keys to the database.
		ReadyToTrip: func(counts gobreaker.Counts) bool {
			return counts.ConsecutiveFailures >= redisFailures && uptime()-time.Duration(l.lastSeen.Load()) > 2*timeout
		},
		IsExcluded:    func(err error) bool { return errors.Is(err, errCallerLeft) },
		OnStateChange: logBreaker(logger),
	})
	return l
}

func (l *link) get(ctx context.Context, key string) *redis.StringCmd {
	cmd := redis.NewStringCmd(ctx, "get", key)
	l.send(ctx, []redis.Cmder{cmd}, func(ctx context.Context) error { return l.client.Process(ctx, cmd) })
	return cmd
}

// pipeline sends what queue adds, if anything, in one round trip.
func (l *link) pipeline(ctx context.Context, queue func(redis.Pipeliner)) {
	pipe := l.client.Pipeline()
	if queue(pipe); pipe.Len() > 0 {
		l.send(ctx, pipe.Cmds(), func(ctx context.Context) error {
			_, err := pipe.Exec(ctx)
			return err
		})
	}
}

func (l *link) send(ctx context.Context, cmds []redis.Cmder, run func(context.Context) error) {
	report, err := l.breaker.Allow()
	if err != nil {
		l.failures.Add(1)
		for _, cmd := range cmds {
			cmd.SetErr(err)
		}
		return
	}
	limited, cancel := l.timeouts.limit(ctx)
	defer cancel()
	if err = run(limited); !succeeded(err) {
		l.failures.Add(1)
	}
	switch {
	case succeeded(err) || slices.ContainsFunc(cmds, wasAnswered):
		l.lastSeen.Store(int64(uptime()))
		report(nil)
	case errors.Is(ctx.Err(), context.Canceled):
		report(errCallerLeft)
	default:
		report(err)
	}
}

func succeeded(err error) bool { return err == nil || errors.Is(err, redis.Nil) }

// wasAnswered is true of a refusal too: a server that is out of memory still serves hits.
func wasAnswered(cmd redis.Cmder) bool {
	_, refused := errors.AsType[redis.Error](cmd.Err())
	return cmd.Err() == nil || refused
}

var started = time.Now()

// uptime is a monotonic clock that costs half of time.Now.
func uptime() time.Duration { return time.Since(started) }
