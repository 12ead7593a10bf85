package integration

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cachesync/cachesync/bloomstore"
	"github.com/cachesync/cachesync/internal/harness"
	"github.com/cachesync/cachesync/internal/testserver"
	"github.com/cachesync/cachesync/sync/checkpoint"
	"github.com/cachesync/cachesync/sync/lease"
	"github.com/cachesync/cachesync/sync/pins"
)

func TestLosingAnyOwnKeyLeavesNothingStale(t *testing.T) {
	t.Parallel()
	e := newShop(t, eachKindCount)
	daemon := e.startWithBystander()
	filter := bloomstore.Keys{Name: e.database, Cache: "product"}
	for i, key := range []string{lease.Key(e.database), checkpoint.Key(e.database), pins.Key(e.database), filter.Trust(0), filter.Segment(0)} {
		must(t, e.redis.Del(e.ctx, key).Err())
		e.addProducts(farID+i, farID+i) // its bits recreate a lost segment, nearly empty
		e.eventually(e.holdsProducts(farID+i, farID+i, "10.00"))
		e.now(e.filterPasses("product", append(productKeys(1, eachKindCount), productKeys(farID, farID+i)...)...))
		e.eventually(func() error {
			if e.redis.Exists(e.ctx, key).Val() == 0 {
				return fmt.Errorf("%s is not back", key)
			}
			return nil
		})
	}
	e.eventually(e.filterRejects("product", absentKeys(200)...), e.wasNotSwept())

	must(t, daemon.Stop())
	must(t, e.redis.Del(e.ctx, checkpoint.Key(e.database)).Err())
	e.repriceAll("11")
	e.start()
	e.now(e.gone(harness.Keys("opaque:%d", 1, eachKindCount)...), e.holdsHash("hot:1", map[string]string{"price": "11.00"}))
}

func TestFullRedisTakesDeletesAndANewLeader(t *testing.T) {
	t.Parallel()
	e := newShop(t, eachKindCount)
	leader := e.startWithBystander()
	standby := e.launchStandby()
	e.repriceAll("11")
	e.wait()

	must(t, e.redis.ConfigSet(e.ctx, "maxmemory", "1").Err())
	e.exec("UPDATE products SET price = 12 WHERE id <= 10")
	e.wait()
	e.now(e.gone(productKeys(1, 10)...), e.gone("hot:1"))
	must(t, leader.Stop())
	e.exec("UPDATE products SET price = 12 WHERE id BETWEEN 11 AND 20")
	e.eventually(e.gone(productKeys(11, 20)...))
	standby.Kill()
	e.exec("UPDATE products SET price = 12")
	e.addProducts(farID, farID)
	daemon := e.launch()
	e.eventually(e.gone(productKeys(1, eachKindCount)...))
	e.mustRun("unpin")
	e.now(e.filterPasses("product", productKeys(farID, farID)...))

	must(t, e.redis.ConfigSet(e.ctx, "maxmemory", "0").Err())
	e.mustRun("warmup", "hot")
	e.eventually(seriesBetween(daemon, "tracking", 1, 1), e.holdsHash("hot:1", map[string]string{"price": "12.00"}), answers(daemon, "/readyz", http.StatusOK), e.filterRejects("product", absentKeys(200)...))
	e.now(e.filterPasses("product", productKeys(farID, farID)...), e.wasNotSwept())
}

func TestKeysOfTheWrongTypeAreReplaced(t *testing.T) {
	t.Parallel()
	e := newShop(t, eachKindCount)
	e.startWithBystander()
	segment := bloomstore.Keys{Name: e.database, Cache: "product"}.Segment(0)
	for _, key := range []string{"product:5", "hot:5", segment} {
		must(t, e.redis.Eval(e.ctx, "redis.call('DEL', KEYS[1]) return redis.call('RPUSH', KEYS[1], 'x')", []string{key}).Err())
	}
	e.addProducts(farID, farID)
	e.repriceAll("11")
	e.eventually(append(e.eachKindShows("11.00"), e.filterRejects("product", absentKeys(200)...))...)
	e.now(e.filterPasses("product", productKeys(farID, farID)...))
}

// As when a managed service fails over, and its name leads to the old master for a while.
func TestReplicaBehindTheAddressIsWaitedOut(t *testing.T) {
	t.Parallel()
	e := newShop(t, eachKindCount)
	replica := testserver.NewRedis(t, testserver.RedisOptions{})
	must(t, replica.Follow(e.ctx, e.redisServer))
	link := testserver.NewLink(t, replica.Addr)
	e.redisURL = "redis://" + link.Addr
	e.configure(cacheOfEachKind)
	daemon := e.launch()
	e.eventually(isUnreadyFor(daemon, "READONLY"))
	must(t, link.LeadTo(e.redisServer.Addr))
	e.eventually(answers(daemon, "/readyz", http.StatusOK))

	must(t, link.LeadTo(replica.Addr))
	e.repriceAll("11")
	e.eventually(isUnreadyFor(daemon, "READONLY"))
	must(t, link.LeadTo(e.redisServer.Addr))
	e.eventually(e.eachKindShows("11.00")...)
}

// A renewal that waits in a stalled Redis's socket must not vouch for the filter when it lands.
func TestTrustDoesNotOutliveAStall(t *testing.T) {
	t.Parallel()
	e := newShop(t, eachKindCount)
	daemon := e.startWithBystander()
	e.eventually(e.filterRejects("product", absentKeys(200)...))
	e.redisServer.Signal(syscall.SIGSTOP)
	time.Sleep(1500 * time.Millisecond) // for a renewal to be sent
	daemon.Kill()
	e.addProducts(farID, farID)
	time.Sleep(bloomstore.TrustLease)
	e.redisServer.Signal(syscall.SIGCONT)
	e.now(e.filterPasses("product", productKeys(farID, farID)...))
}

func TestMemoryIsBoundedWhileRedisStalls(t *testing.T) {
	t.Parallel()
	expectBoundedMemoryInAStall(t, 300)
}

// expectBoundedMemoryInAStall updates rows of 1 MB while Redis takes no write for 10 s.
func expectBoundedMemoryInAStall(t *testing.T, rows int) {
	const rowBytes, limit = 1 << 20, 100 << 20
	e := newEnv(t, onMySQL(ownMySQL(t, "--binlog-row-image=MINIMAL"))) // which halves what MySQL must write
	e.exec("CREATE TABLE pages (id INT PRIMARY KEY, body MEDIUMTEXT); INSERT INTO pages SELECT n, '' FROM " + harness.Sequence(1, rows))
	e.configure(`audit: {rate: 0}
		caches: [{name: page, table: pages, key: "page:{id}", on_change: write, format: hash, columns: [body]}]`)
	daemon := e.start()
	before := memoryEverTaken(t, daemon)

	stall := time.Now().Add(10 * time.Second)
	must(t, e.redis.Do(e.ctx, "CLIENT", "PAUSE", time.Hour.Milliseconds(), "WRITE").Err())
	e.exec("UPDATE pages SET body = REPEAT('x', ?)", rowBytes)
	e.eventually(isUnreadyFor(daemon, "behind"))
	time.Sleep(time.Until(stall))
	must(t, e.redis.Do(e.ctx, "CLIENT", "UNPAUSE").Err())

	e.mustRun("wait", "--timeout", commandTimeout.String())
	for _, key := range harness.Keys("page:%d", 1, rows) {
		if length, err := e.redis.Do(e.ctx, "HSTRLEN", key, "body").Int(); length != rowBytes {
			t.Fatal(errors.Join(fmt.Errorf("%s has %d bytes", key, length), err))
		}
	}
	grown := memoryEverTaken(t, daemon) - before
	t.Logf("the daemon grew by %d MB", grown>>20)
	if grown > limit {
		t.Errorf("the daemon grew by %d MB for %d MB of rows", grown>>20, rows)
	}
	if !strings.Contains(daemon.Log(), "behind") {
		t.Error("the log does not say that the daemon was behind")
	}
}

// memoryEverTaken is what the Go runtime has had from the system. It never falls, and leaves out the race detector's.
func memoryEverTaken(t *testing.T, daemon *harness.Daemon) int {
	t.Helper()
	_, metrics := daemon.Get("/metrics")
	_, line, _ := strings.Cut(metrics, "\ngo_memstats_sys_bytes ")
	var bytes float64
	_, err := fmt.Sscan(line, &bytes)
	must(t, err)
	return int(bytes)
}
