package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/cachesync/cachesync/internal/harness"
)

const (
	errorRate  = 0.001
	withFilter = "bloom: {error_rate: 0.001}"
	// Absent IDs lie far beyond the next auto-increment ones, which the filter passes on purpose.
	firstAbsentID = 1_000_000_000

	warmSeconds, jitterSeconds = 3, 10
	outageSeconds, outageRate  = 5, 200
	clients                    = 16
)

var scenarios = []scenario{
	{"penetration", "500 distinct absent IDs", "at most 2", withFilter, absentIDs(500, 1, 2)},
	{"penetration", "100,000 distinct absent IDs", "at most 200", withFilter, absentIDs(100_000, 1, 2*errorRate*100_000)},
	{"penetration", "The same absent ID twice, with no filter", "1", "", absentIDs(1, 2, 1)},
	{"stampede", "1,000 callers in 4 processes as a hot key expires", "1", withFilter, stampede(1)},
	{"stampede", "The same, with the key pinned", "0", withFilter + ", warmup: {order_by: id, limit: 10, pin: true}", stampede(0)},
	{
		"avalanche", "10,000 keys warmed together, then expiring", fmt.Sprint("at most ", 2*productCount/jitterSeconds, " in a second"),
		fmt.Sprintf("%s, ttl: %ds, jitter: %ds, warmup: {order_by: id, limit: %d}", withFilter, warmSeconds, jitterSeconds, productCount), avalanche,
	},
	{"outage", "Redis down under load", fmt.Sprint("at most ", outageRate, " in a second"), withFilter, outage},
}

// absentIDs asks for some absent IDs, some times over.
func absentIDs(count, times, limit int) func(context.Context, *stage) (outcome, error) {
	return func(ctx context.Context, s *stage) (outcome, error) {
		app, err := openShop(s.setting)
		if err != nil {
			return outcome{}, err
		}
		defer app.close()
		queries, err := s.queriesDuring(ctx, func() (err error) {
			for round := 0; round < times && err == nil; round++ {
				var asked atomic.Int64
				err = together(clients, func() error {
					for n := int(asked.Add(1)); n <= count; n = int(asked.Add(1)) {
						if err := app.view(ctx, firstAbsentID+n); err != nil {
							return err
						}
					}
					return nil
				})
			}
			return err
		})
		return outcome{fmt.Sprint(queries), queries <= limit && app.fallbacks.Load() == 0}, err
	}
}

func avalanche(ctx context.Context, s *stage) (outcome, error) {
	s.LoadsPerSecond = 1_000_000 // so that only the jitter spreads the load
	app, err := openShop(s.setting)
	if err != nil {
		return outcome{}, err
	}
	defer app.close()
	if !s.Cachesync { // else the daemon has just warmed them
		if err := warmPlainly(ctx, app.redis); err != nil {
			return outcome{}, err
		}
	}
	most, total, err := s.busiestSecond(ctx, func() error { return app.viewAsTheyExpire(ctx) })
	return outcome{fmt.Sprintf("%d in the busiest second, of %d", most, total), most <= 2*productCount/jitterSeconds && total >= productCount}, err
}

// viewAsTheyExpire views each product as soon as its key is gone, as heavy traffic would.
func (s *shop) viewAsTheyExpire(ctx context.Context) error {
	var views errgroup.Group
	views.SetLimit(clients)
	keys := harness.Keys("product:%d", 1, productCount)
	for viewed := map[int]bool{}; len(viewed) < productCount; time.Sleep(50 * time.Millisecond) {
		values, err := s.redis.MGet(ctx, keys...).Result()
		if err != nil {
			return errors.Join(err, views.Wait())
		}
		for i, value := range values {
			if id := i + 1; value == nil && !viewed[id] {
				viewed[id] = true
				views.Go(func() error { return s.view(ctx, id) })
			}
		}
	}
	return views.Wait()
}

func warmPlainly(ctx context.Context, client *redis.Client) error {
	_, err := client.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		for id := 1; id <= productCount; id++ {
			pipe.Set(ctx, keyOf(id), fmt.Sprintf(`{"id":%d}`, id), warmSeconds*time.Second)
		}
		return nil
	})
	return err
}

func outage(ctx context.Context, s *stage) (outcome, error) {
	s.LoadsPerSecond = outageRate
	app, err := openShop(s.setting)
	if err != nil {
		return outcome{}, err
	}
	defer app.close()
	most, _, err := s.busiestSecond(ctx, func() error {
		s.redis.Kill()
		return app.browse(ctx, outageSeconds*time.Second)
	})
	text, fallbacks := fmt.Sprint(most, " in the busiest second"), app.fallbacks.Load()
	if s.Cachesync {
		text += fmt.Sprintf("; %d callers got the fallback", fallbacks)
	}
	return outcome{text, most <= outageRate && fallbacks > 0}, err
}

// browse has many clients view one product after another for a time.
func (s *shop) browse(ctx context.Context, span time.Duration) error {
	var views atomic.Int64
	began := time.Now()
	return together(10*clients, func() error {
		for time.Since(began) < span {
			if err := s.view(ctx, 1+int(views.Add(1))%productCount); err != nil {
				return err
			}
		}
		return nil
	})
}

func together(count int, fn func() error) error {
	var group errgroup.Group
	for range count {
		group.Go(fn)
	}
	return group.Wait()
}
