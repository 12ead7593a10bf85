package check

import (
	"context"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/internal/redisconn"
	"github.com/cachesync/cachesync/sync/cache"
	"github.com/cachesync/cachesync/sync/lease"
)

// eachMaster gives each check a connection of its own, which takes any state with it when it closes.
func (c *checker) eachMaster(ctx context.Context, checks ...func(ctx context.Context, addr string, master *redis.Client)) {
	topology, err := c.redis.Topology(ctx)
	c.add(Error, err)
	for _, addr := range topology.Masters {
		for _, check := range checks {
			master := c.redis.Pinned(addr, nil)
			check(ctx, addr, master)
			_ = master.Close()
		}
	}
}

func (c *checker) checkMemory(ctx context.Context, addr string, master *redis.Client) {
	info := master.InfoMap(ctx, "memory")
	policy, limited := info.Item("Memory", "maxmemory_policy"), info.Item("Memory", "maxmemory") != "0"
	keepsKeys := slices.ContainsFunc(c.options.Caches, func(config *cache.Config) bool { return config.Pins() || config.Bloom != nil })
	const remedy = "run CONFIG SET maxmemory-policy volatile-lfu, and put it in the server's configuration"
	switch {
	case policy == "":
		c.addf(OK, "Redis answers at %s, and does not tell its eviction policy", addr)
	case policy == "noeviction" && limited:
		c.addf(Warning, "Redis at %s has maxmemory-policy noeviction, so once full it refuses fills and the daemon's checkpoint: %s", addr, remedy)
	case strings.HasPrefix(policy, "allkeys") && (limited || keepsKeys):
		c.addf(Warning, "Redis at %s has maxmemory-policy %s, so it can evict pinned keys, filters and the checkpoint, "+
			"which must then be restored from MySQL: if the applications give their keys TTLs, %s", addr, policy, remedy)
	case limited:
		c.addf(OK, "Redis answers at %s, and evicts only keys with a TTL (%s)", addr, policy)
	default:
		c.addf(OK, "Redis answers at %s, and has no maxmemory, so it evicts nothing", addr)
	}
}

// checkPermissions queues commands in a transaction that never runs: Redis judges them as it queues them.
func (c *checker) checkPermissions(ctx context.Context, addr string, master *redis.Client) {
	if err := master.Do(ctx, "multi").Err(); err != nil {
		if redis.HasErrorPrefix(err, "NOPERM") {
			c.addf(Error, "Redis at %s refuses MULTI: run ACL SETUSER with +@transaction for the user in redis.url", addr)
		}
		return
	}
	own := lease.Key(c.options.Name) + ":check"
	type probe struct {
		rule    string
		command []any
	}
	probes := []probe{
		{"+set ~" + cache.OwnPrefix + "*", []any{"set", own, "", "xx"}},
		{"+eval", []any{"eval", "return 0", 0}},
		{"+scan", []any{"scan", 0}},
		{"+publish &" + cache.OwnPrefix + "*", []any{"publish", own, ""}},
	}
	for _, config := range c.options.Caches {
		prefix := config.Spec.Key.Prefix()
		probes = append(probes, probe{"+unlink ~" + prefix + "*", []any{"unlink", prefix + own}})
	}
	for _, p := range probes {
		switch err := master.Do(ctx, p.command...).Err(); {
		case redis.IsReadOnlyError(err):
			c.addf(Error, "Redis at %s is a read-only replica: put its master in redis.url", addr)
		case redisconn.Refused(err) && (redis.HasErrorPrefix(err, "NOPERM") || strings.Contains(err.Error(), "unknown command")):
			c.addf(Error, "Redis at %s refuses %s (%w): run ACL SETUSER with %s for the user in redis.url", addr, p.command[0], err, p.rule)
		}
	}
}

func (c *checker) checkTracking(ctx context.Context, addr string, master *redis.Client) {
	const cost = "so a late fill can stay until fill_window ends"
	if c.options.Redis.NoTracking {
		c.addf(Warning, "redis.tracking is false, %s: remove that setting unless a proxy needs it", cost)
	} else if err := master.Do(ctx, "client", "tracking", "on", "bcast", "prefix", lease.Key(c.options.Name)).Err(); err != nil {
		c.addf(Warning, "Redis at %s refuses CLIENT TRACKING (%w), %s: connect to Redis 6 or later without a proxy, as a user with +client", addr, err, cost)
	}
}
