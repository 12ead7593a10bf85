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
//
// With a nil redis, it checks what MySQL alone can tell. The survey that comes with an error may be nil.
func Preflight(ctx context.Context, options Options, mysql *mysqlconn.Server, redis *redisconn.Server) (*cache.Survey, error) {
	var saved *checkpoint.Checkpoint
	if redis != nil {
		var err error
		if saved, err = checkpoint.Load(ctx, redis.Client, options.Name); err != nil {
			return nil, err
		}
	}
	survey, err := takeSurvey(ctx, options, mysql, saved)
	if err != nil {
		return nil, err
	}
	ranBefore := func(c *cache.Bound) bool { return saved != nil && saved.Caches[c.Name].Config == c.Fingerprint() }
	problems := []error{
		mysql.Source.Check(ctx, survey.UsesSchema),
		survey.Problems(ranBefore),
	}
	for _, c := range survey.Caches {
		if c.Bloom != nil && c.Bloom.Store == cache.BF && redis != nil {
			problems = append(problems, checkBF(ctx, c, survey, options.Name, redis))
		}
		if c.Warmup != nil && (c.Problem == nil || !ranBefore(c)) {
			problems = append(problems, checkWarmup(ctx, c, mysql))
		}
	}
	return survey, errors.Join(problems...)
}

func checkWarmup(ctx context.Context, c *cache.Bound, mysql *mysqlconn.Server) error {
	switch err := c.Warmup.Check(ctx, mysql.DB, c.Mappings); {
	case err == nil:
		return nil
	case c.Warmup.Query != "":
		return c.Errorf("warmup.query", "correct the warm-up's query: %w", err)
	default:
		return c.Errorf("warmup", "MySQL rejects the warm-up's order_by or where: %w", err)
	}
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
