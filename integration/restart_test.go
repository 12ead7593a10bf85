package integration

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/cachesync/cachesync/internal/harness"
)

// opaqueAndWritten has a cache that a sweep would empty, beside one that shows each change.
const opaqueAndWritten = `caches:
	- {name: opaque, table: products, key: "opaque:{id}"}
	- {name: product, table: products, key: "product:{id}", on_change: write, columns: [id, name, price]}`

func TestRestartResumesAndKeepsUnchangedKeys(t *testing.T) {
	t.Parallel()
	for _, gtid := range []bool{true, false} {
		for signal, stop := range daemonStops {
			t.Run(fmt.Sprintf("gtid=%t/%s", gtid, signal), func(t *testing.T) {
				t.Parallel()
				e := newShop(t, 4, onMySQL(sharedMySQL(t, "", gtid)))
				e.configure(opaqueAndWritten)
				daemon := e.start()
				for _, key := range harness.Keys("opaque:%d", 1, 4) {
					e.set(key, "opaque", 0)
				}
				e.exec("UPDATE products SET price = 11 WHERE id = 1")
				e.eventually(e.holdsProducts(1, 1, "11.00"), e.gone("opaque:1"))
				must(t, stop(daemon))

				e.exec("UPDATE products SET price = 12 WHERE id <= 2; DELETE FROM products WHERE id = 3")
				e.start()
				e.now(e.holdsProducts(1, 2, "12.00"), e.gone("opaque:2", "opaque:3", "product:3", "product:4"), e.neverExpires("opaque:4"))
			})
		}
	}
}

func TestSIGTERMDuringABacklogLosesNothing(t *testing.T) {
	t.Parallel()
	const count = 20_000
	e := newShop(t, count)
	e.configureProducts("on_change: write, " + productColumns)
	daemon := e.start()

	e.exec("UPDATE products SET price = 11")
	e.eventually(e.holdsProducts(1, 1, "11.00"))
	must(t, daemon.Stop())
	e.start()
	e.now(e.holdsProducts(1, count, "11.00"))
}

func TestCheckpointWaitsForItsWrites(t *testing.T) {
	t.Parallel()
	e := newShop(t, 2)
	e.configureProducts("")
	daemon := e.start()
	e.set("product:1", "opaque", 0)
	e.set("product:2", "opaque", 0)

	// The daemon can still write its checkpoint, but not the key.
	must(t, e.redis.Do(e.ctx, "ACL", "SETUSER", "default", "resetkeys", "~cachesync:*").Err())
	e.exec("UPDATE products SET price = 11 WHERE id = 1")
	if result := e.run("wait", "--timeout", "2s"); result.ExitCode != 1 {
		t.Errorf("wait must time out while the change cannot be applied: %s", result)
	}
	daemon.Kill()
	must(t, e.redis.Do(e.ctx, "ACL", "SETUSER", "default", "allkeys").Err())
	e.now(e.holds("product:1", "opaque"))

	e.start()
	e.now(e.gone("product:1"), e.neverExpires("product:2"))
}

func TestMySQLConnectionIsRetried(t *testing.T) {
	t.Parallel()
	e := newShop(t, 2, onMySQL(ownMySQL(t)))
	e.configure(opaqueAndWritten)
	daemon := e.start()
	e.set("opaque:2", "opaque", 0)

	var dumpThread int
	e.eventually(func() error {
		return e.db.QueryRow("SELECT id FROM information_schema.processlist WHERE command LIKE 'Binlog Dump%'").Scan(&dumpThread)
	})
	e.exec(fmt.Sprint("KILL ", dumpThread))
	e.exec("UPDATE products SET price = 11 WHERE id = 1")
	e.eventually(e.holdsProducts(1, 1, "11.00"))

	e.mysql.Stop()
	e.eventually(answers(daemon, "/readyz", http.StatusServiceUnavailable))
	e.now(answers(daemon, "/healthz", http.StatusOK))
	must(t, e.mysql.Restart(e.ctx))
	e.exec("UPDATE products SET price = 12 WHERE id = 1")
	e.eventually(e.holdsProducts(1, 1, "12.00"), answers(daemon, "/readyz", http.StatusOK))
	e.now(e.neverExpires("opaque:2"))
}

func TestRedisConnectionIsRetried(t *testing.T) {
	t.Parallel()
	e := newShop(t, 2)
	e.configure(opaqueAndWritten)
	daemon := e.start()
	e.set("opaque:2", "opaque", 0)

	for _, kind := range []string{"normal", "pubsub"} {
		must(t, e.redis.ClientKillByFilter(e.ctx, "TYPE", kind).Err())
	}
	e.exec("UPDATE products SET price = 11 WHERE id = 1")
	e.eventually(e.holdsProducts(1, 1, "11.00"))

	e.redisServer.Stop()
	e.exec("UPDATE products SET price = 12 WHERE id = 1")
	e.eventually(answers(daemon, "/readyz", http.StatusServiceUnavailable))
	e.now(answers(daemon, "/healthz", http.StatusOK))
	must(t, e.redisServer.Restart(e.ctx))
	e.eventually(e.holdsProducts(1, 1, "12.00"), answers(daemon, "/readyz", http.StatusOK))
	e.now(e.neverExpires("opaque:2"))
}

func TestFirstStartBesideALiveCacheShortensOpaqueTTLs(t *testing.T) {
	t.Parallel()
	e := newShop(t, 1)
	e.configureProducts("")
	e.set("product:1", "of unknown age", 0)
	e.set("product:1:lock", "not ours", 0)
	e.start()
	e.now(e.expiresIn(time.Second, time.Hour, "product:1"), e.neverExpires("product:1:lock"))
}

// daemonStops are the ways in which a daemon ends, by signal.
var daemonStops = map[string]func(*harness.Daemon) error{
	"SIGTERM": (*harness.Daemon).Stop,
	"SIGKILL": func(d *harness.Daemon) error { d.Kill(); return nil },
}
