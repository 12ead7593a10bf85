package sync

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	// fullAt is the share of maxmemory at which a warm-up stops.
	fullAt = 0.95
	// keyOverhead is about what Redis spends on a key besides its name and value.
	keyOverhead = 100
	// roomFactor covers the allocator's rounding, Redis's buffers and the other batches in flight.
	roomFactor = 6
)

// checkRoom stops a warm-up whose next bytes could make Redis evict. With evictingIsFine it
// goes on where Redis is evicting anyway, as a cache that lives at its limit always is.
func (s *session) checkRoom(ctx context.Context, bytes int, evictingIsFine bool) error {
	if unlimited := s.unlimitedAt.Load(); bytes == 0 || unlimited != nil && time.Since(*unlimited) < heartbeat {
		return nil
	}
	var mu sync.Mutex
	var full error
	limited := false
	check := func(ctx context.Context, master *redis.Client) error {
		memory := master.Info(ctx, "memory").Val() // where INFO is refused, there is nothing to go by
		used, limit := infoNumber(memory, "used_memory"), infoNumber(memory, "maxmemory")
		over := limit > 0 && float64(used+roomFactor*bytes/len(s.writer.Masters())) > fullAt*float64(limit)
		if over && evictingIsFine {
			over = infoNumber(master.Info(ctx, "stats").Val(), "evicted_keys") == 0
		}
		mu.Lock()
		defer mu.Unlock()
		if limited = limited || limit > 0; over {
			full = fmt.Errorf("%w: it uses %.1f of its %.1f MiB (maxmemory), and more rows could make it evict keys; "+
				"warm fewer rows, or give it more memory", errNoRoom, float64(used)/(1<<20), float64(limit)/(1<<20))
		}
		return nil
	}
	if cluster, ok := s.redis.Client.(*redis.ClusterClient); ok {
		if err := cluster.ForEachMaster(ctx, check); err != nil {
			return err
		}
	} else if err := check(ctx, s.redis.Client.(*redis.Client)); err != nil {
		return err
	}
	if !limited {
		s.unlimitedAt.Store(new(time.Now()))
	}
	return full
}

func infoNumber(info, field string) int {
	_, rest, _ := strings.Cut(info, "\n"+field+":")
	text, _, _ := strings.Cut(rest, "\r")
	number, _ := strconv.Atoi(text) // 0 if it is not there
	return number
}
