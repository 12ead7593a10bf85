package cacheaside

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/sony/gobreaker/v2"
	"golang.org/x/time/rate"
)

var errRateLimit = fmt.Errorf("%w: more than LoadsPerSecond were asked for", ErrOverloaded)

// gate is the rate limit and the circuit breaker in front of the database.
type gate struct {
	limiter        *rate.Limiter
	breaker        *gobreaker.TwoStepCircuitBreaker[struct{}]
	queue, timeout time.Duration
}

func newGate[T any](o *Options[T]) *gate {
	// A full burst and a second's refill together make the limit.
	burst := max(o.LoadsPerSecond/10, 1)
	return &gate{
		limiter: rate.NewLimiter(rate.Limit(max(o.LoadsPerSecond-burst, 1)), burst),
		queue:   o.LoadQueue, timeout: o.LoadTimeout,
		breaker: gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
			Name:          "database",
			Timeout:       o.BreakerPause,
			ReadyToTrip:   func(counts gobreaker.Counts) bool { return int(counts.ConsecutiveFailures) >= o.BreakerFailures },
			IsExcluded:    func(err error) bool { return errors.Is(err, ErrOverloaded) || errors.Is(err, context.Canceled) },
			OnStateChange: logBreaker(o.Logger),
		}),
	}
}

func logBreaker(logger *slog.Logger) func(name string, from, to gobreaker.State) {
	return func(name string, from, to gobreaker.State) {
		if from == gobreaker.StateClosed {
			logger.Warn("cacheaside: breaker opened after repeated failures", "server", name)
		} else if to == gobreaker.StateClosed {
			logger.Info("cacheaside: breaker closed", "server", name)
		}
	}
}

// pass runs load in its turn, or returns ErrOverloaded. A panic becomes an error, since a shared
// load runs on a goroutine where none of its callers could recover.
func (g *gate) pass(ctx context.Context, load func(context.Context) error) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	report, err := g.breaker.Allow()
	if err != nil {
		return fmt.Errorf("%w: the last loads failed: %w", ErrOverloaded, err)
	}
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("cacheaside: the load panicked: %v\n%s", cause, debug.Stack())
		}
		report(err)
	}()
	if !g.awaitTurn(ctx) {
		return errors.Join(ctx.Err(), errRateLimit)
	}
	ctx, cancel := context.WithTimeout(ctx, g.timeout)
	defer cancel()
	return load(ctx)
}

// awaitTurn fails at once if the turn would come too late.
func (g *gate) awaitTurn(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, g.queue)
	defer cancel()
	return g.limiter.Wait(ctx) == nil
}
