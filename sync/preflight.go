package sync

import (
	"context"
	"errors"

	"github.com/cachesync/cachesync/internal/mysqlconn"
	"github.com/cachesync/cachesync/internal/redisconn"
	"github.com/cachesync/cachesync/sync/cache"
	"github.com/cachesync/cachesync/sync/checkpoint"
)

// Preflight checks the config against the servers, and writes nothing. Its error joins every problem.
//
// A cache that ran with these very settings, and whose table has since changed under it, is no
// reason to refuse: it falls back to deleting, as it would have had the daemon kept running.
func Preflight(ctx context.Context, options Options, mysql *mysqlconn.Server, redis *redisconn.Server) (*cache.Survey, error) {
	saved, err := checkpoint.Load(ctx, redis.Client, options.Name)
	if err != nil {
		return nil, err
	}
	survey, err := takeSurvey(ctx, options, mysql, saved)
	if err != nil {
		return nil, err
	}
	problems := []error{
		mysql.Source.Check(ctx, survey.UsesSchema),
		survey.Problems(func(c *cache.Bound) bool { return saved != nil && saved.Caches[c.Name].Config == c.Fingerprint() }),
	}
	for _, c := range survey.Caches {
		if c.Warmup != nil && c.Problem == nil {
			if err := c.Warmup.Check(ctx, mysql.DB, c.Mappings); err != nil {
				problems = append(problems, c.Errorf("warmup", "MySQL rejects the warm-up's order_by or where: %w", err))
			}
		}
	}
	return survey, errors.Join(problems...)
}

func takeSurvey(ctx context.Context, options Options, mysql *mysqlconn.Server, saved *checkpoint.Checkpoint) (*cache.Survey, error) {
	prior := cache.Prior{KeyTypes: map[string][]string{}}
	for _, c := range options.Caches {
		if saved != nil && saved.Caches[c.Name].Config == c.Fingerprint() {
			prior.KeyTypes[c.Name] = saved.Caches[c.Name].KeyTypes
		}
	}
	return cache.TakeSurvey(ctx, mysql.Catalog, options.Caches, prior)
}
