package sync

import (
	"context"
	"errors"

	"github.com/cachesync/cachesync/bloomstore"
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
		if c.Bloom != nil && c.Bloom.Store == cache.BF {
			problems = append(problems, checkBF(ctx, c, survey, options.Name, redis))
		}
		if c.Warmup != nil && c.Problem == nil {
			if err := c.Warmup.Check(ctx, mysql.DB, c.Mappings); err != nil {
				problems = append(problems, c.Errorf("warmup", "MySQL rejects the warm-up's order_by or where: %w", err))
			}
		}
	}
	return survey, errors.Join(problems...)
}

func checkBF(ctx context.Context, c *cache.Bound, survey *cache.Survey, name string, server *redisconn.Server) error {
	key := c.BFKeys(name).Key
	for _, other := range survey.Caches {
		if other.Fits(key) || other != c && other.Bloom != nil && other.Bloom.Store == cache.BF && other.BFKeys(name).Key == key {
			return c.Errorf("bloom.key", "%q is also used by cache %q: choose another key for the filter", key, other.Name)
		}
	}
	switch err := server.Client.BFExists(ctx, key, bloomstore.BFComplete).Err(); {
	case bloomstore.IsWrongType(err):
		return c.Errorf("bloom.key", "%q holds something that is not a Bloom filter: choose another key, or delete it", key)
	case redisconn.Refused(err) && !redisconn.Unavailable(err):
		return c.Errorf("bloom.store", "this Redis does not take BF commands (%w): load RedisBloom, or remove store: bf", err)
	default:
		return err
	}
}

func takeSurvey(ctx context.Context, options Options, mysql *mysqlconn.Server, saved *checkpoint.Checkpoint) (*cache.Survey, error) {
	prior := cache.Prior{KeyTypes: map[string]cache.KeyTypes{}}
	for _, c := range options.Caches {
		if saved != nil && saved.Caches[c.Name].Config == c.Fingerprint() {
			prior.KeyTypes[c.Name] = saved.Caches[c.Name].KeyTypes
		}
	}
	return cache.TakeSurvey(ctx, mysql.Catalog, options.Caches, prior)
}
