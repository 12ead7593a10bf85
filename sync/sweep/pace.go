package sweep

import (
	"context"

	"golang.org/x/time/rate"

	"github.com/cachesync/cachesync/sync/cache"
	"github.com/cachesync/cachesync/sync/stride"
)

// leastBurst is what the largest SCAN is paced as.
const leastBurst = scanCount / scannedPerKey

// Pace is how fast keys are walked. Walks that share one share its rate.
type Pace struct {
	limit  *rate.Limiter
	stride *stride.Stride
}

// NewPace returns a limit of perSecond keys a second, in bursts of a fifth of that. Zero is no limit.
// steps is nil outside the daemon.
func NewPace(perSecond int, steps *stride.Stride) Pace {
	if perSecond == 0 {
		return Pace{rate.NewLimiter(rate.Inf, cache.MaxBatchKeys), steps}
	}
	return Pace{rate.NewLimiter(rate.Limit(perSecond), max(perSecond/5, leastBurst)), steps}
}

// FewAtATime has no limit, and makes a walk hand over keys as soon as it has a few.
func FewAtATime() Pace { return Pace{limit: rate.NewLimiter(rate.Inf, leastBurst)} }

// Paced visits the given keys in batches that suit the pace and the size of the cache's values.
func Paced(ctx context.Context, c *cache.Bound, keys []string, pace Pace, visit Visit) error {
	for len(keys) > 0 {
		count, err := pace.stride.Next(ctx, c.Lookups(), min(len(keys), pace.limit.Burst()))
		if err == nil {
			err = pace.limit.WaitN(ctx, count)
		}
		if err != nil {
			return err
		}
		if err := visit(ctx, keys[:count:count]); err != nil {
			return err
		}
		keys = keys[count:]
	}
	return nil
}
