package integration

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/cachesync/cachesync/internal/slot"
	"github.com/cachesync/cachesync/internal/testserver"
	"github.com/cachesync/cachesync/sync/checkpoint"
	"github.com/cachesync/cachesync/sync/lease"
)

func newClusterShop(t *testing.T, options testserver.ClusterOptions) (*env, *testserver.Cluster) {
	t.Helper()
	cluster := testserver.NewCluster(t, options)
	return newShop(t, eachKindCount, onTopology("cluster", cluster.URL(), cluster.Client)), cluster
}

func TestEveryFeatureOnSentinelWithTLSAndTheSmallestACL(t *testing.T) {
	t.Parallel()
	certs := newCertificates(t)
	sentinel := testserver.NewSentinel(t, testserver.RedisOptions{TLS: certs})
	e := newShop(t, eachKindCount, onTopology("sentinel", sentinel.URL(), sentinel.Client))
	e.redisTLS = certs
	e.useDocumentedACL(sentinel.Nodes...)
	e.grant("on >acl-secret -@all "+e.inManual(sentinelACL), sentinel.Sentinels...)
	sentinel.Sentinels[0].Kill() // the URL's first
	e.startWithBystander()
	e.useEveryFeature()
	e.expectNothingDenied(sentinel.Nodes...)
}

func TestEveryFeatureOnClusterWithTLSAndTheSmallestACL(t *testing.T) {
	t.Parallel()
	certs := newCertificates(t)
	e, cluster := newClusterShop(t, testserver.ClusterOptions{TLS: certs})
	e.redisTLS = certs
	e.useDocumentedACL(cluster.Nodes...)
	e.startWithBystander()
	for _, node := range cluster.Nodes {
		if len(node.Client.Keys(e.ctx, "cachesync:*:bloom:*}").Val()) == 0 {
			t.Errorf("the shard at %s has no segment of the filter", node.Addr)
		}
	}
	e.useEveryFeature()
	e.expectNothingDenied(cluster.Nodes...)
}

func TestHalfMovedSlotsTakeChangesAndAreSwept(t *testing.T) {
	t.Parallel()
	e, cluster := newClusterShop(t, testserver.ClusterOptions{})
	daemon := e.startWithBystander()
	e.repriceAll("11")
	e.wait()
	added, err := cluster.AddShard(e.ctx)
	must(t, err)

	migrations := map[int]*testserver.Migration{}
	for _, key := range []string{"product:1", "opaque:1", "hot:1", lease.Key(e.database), checkpoint.Key(e.database)} {
		migrations[slot.Of(key)], err = cluster.BeginMigration(e.ctx, slot.Of(key), added)
		must(t, err)
	}
	e.repriceAll("12")
	e.eventually(e.eachKindShows("12.00")...)
	e.wait()
	for _, migration := range migrations {
		must(t, migration.MoveKeys(e.ctx))
	}
	e.repriceAll("13")
	e.eventually(e.eachKindShows("13.00")...)
	e.now(e.wasNotSwept())
	if strings.Contains(daemon.Log(), "script") {
		t.Error("a script failed in a migrating slot")
	}

	// The new shard has keys now, but no slot.
	e.exec("TRUNCATE products")
	e.wait()
	e.now(e.gone(productKeys(1, eachKindCount)...), e.gone("hot:1"))
}

func TestOneShardIsRewoundThoughItWasTheOnlyOneInTheURL(t *testing.T) {
	t.Parallel()
	e, cluster := newClusterShop(t, testserver.ClusterOptions{Replicas: true})
	// Not the shard of the main checkpoint, whose loss would show without the copies.
	master, replica, err := cluster.Shard(e.ctx, (slot.Of(checkpoint.Key(e.database))+slot.Count/2)%slot.Count)
	must(t, err)
	e.redisURL = "redis://" + master.Addr
	e.configure("fill_window: 100ms\n" + cacheOfEachKind)
	e.start()
	e.set(bystander, "opaque", 0)
	e.repriceAll("11")
	e.wait()
	e.eventually(func() error {
		if copies, err := master.Client.Wait(e.ctx, 1, 0).Result(); copies != 1 {
			return fmt.Errorf("the replica is not in step: %w", err)
		}
		return nil
	})

	must(t, replica.FallBehind(e.ctx))
	e.exec("UPDATE products SET price = 12")
	e.wait()
	e.awaitTwoCheckpoints()
	e.eventually(func() error { // or else the recheck of the window would mend the loss
		saved, err := checkpoint.Load(e.ctx, e.redis, e.database)
		if err == nil && len(saved.Trail) > 0 {
			return errors.New("the change is still within the fill window")
		}
		return err
	})
	master.Kill()
	must(t, replica.AwaitMaster(e.ctx))
	e.eventually(func() error { cluster.Client.ReloadState(e.ctx); return e.holdsProducts(1, eachKindCount, "12.00")() })
	e.eventually(e.eachKindShows("12.00")...)
	e.now(e.wasNotSwept())
}

// awaitTwoCheckpoints returns once the checkpoint is past all that was applied before the call.
func (e *env) awaitTwoCheckpoints() {
	e.t.Helper()
	seen := map[string]bool{}
	e.eventually(func() error {
		if seen[e.redis.Get(e.ctx, checkpoint.Key(e.database)).Val()] = true; len(seen) < 3 {
			return fmt.Errorf("only %d checkpoints were seen", len(seen))
		}
		return nil
	})
}
