package integration

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/cachesync/cachesync/internal/harness"
)

// The tests of failures force one ordering each. Package chaos has the same faults under load.

// cacheOfEachKind has the audit off, which would mend what the daemon had lost.
const cacheOfEachKind = `audit: {rate: 0}
	caches:
	- {name: opaque, table: products, key: "opaque:{id}"}
	- {name: product, table: products, key: "product:{id}", on_change: write, columns: [id, name, price], bloom: {error_rate: 0.001}}
	- {name: hot, table: products, key: "hot:{id}", on_change: refresh, format: hash, columns: [price], warmup: {order_by: id, limit: 10, pin: true}}`

// eachKindCount is enough products for each shard of a Cluster to have keys of each kind.
const eachKindCount = 30

// bystander is an opaque key whose row does not change, so that only a sweep would delete it.
const bystander = "opaque:1000"

func (e *env) startWithBystander() *harness.Daemon {
	e.t.Helper()
	e.configure(cacheOfEachKind)
	daemon := e.start()
	e.set(bystander, "opaque", 0)
	return daemon
}

func (e *env) wasNotSwept() check { return e.neverExpires(bystander) }

// repriceAll caches every product as opaque, and then changes them all.
func (e *env) repriceAll(price string) {
	e.t.Helper()
	for _, key := range harness.Keys("opaque:%d", 1, eachKindCount) {
		e.set(key, "opaque", 0)
	}
	e.exec("UPDATE products SET price = " + price)
}

// eachKindShows checks that all of cacheOfEachKind has followed repriceAll.
func (e *env) eachKindShows(price string) []check {
	checks := []check{e.holdsProducts(1, eachKindCount, price), e.gone(harness.Keys("opaque:%d", 1, eachKindCount)...)}
	for _, key := range harness.Keys("hot:%d", 1, 10) {
		checks = append(checks, e.holdsHash(key, map[string]string{"price": price}), e.neverExpires(key))
	}
	return checks
}

// secondInstallation is another machine's view of the same servers. It has no config yet.
func (e *env) secondInstallation() *env {
	other := *e
	other.app = newApp(e.t)
	return &other
}

// launchStandby starts a second daemon with cacheOfEachKind, and waits until it stands by.
func (e *env) launchStandby() *harness.Daemon {
	e.t.Helper()
	other := e.secondInstallation()
	other.configure(cacheOfEachKind)
	standby := other.launch()
	e.eventually(isUnreadyFor(standby, "standby"))
	return standby
}

func isUnreadyFor(daemon *harness.Daemon, reason string) check {
	return func() error {
		if status, body := daemon.Get("/readyz"); status != http.StatusServiceUnavailable || !strings.Contains(body, reason) {
			return fmt.Errorf("/readyz answers %d %s, want 503 with %q", status, body, reason)
		}
		return nil
	}
}

// useEveryFeature runs each feature once, on a new shop of eachKindCount with cacheOfEachKind.
func (e *env) useEveryFeature() {
	e.t.Helper()
	e.repriceAll("11")
	e.wait()
	e.now(e.eachKindShows("11.00")...)
	e.now(e.filterPasses("product", productKeys(1, eachKindCount)...))
	e.eventually(e.filterRejects("product", absentKeys(200)...))

	for id := 1; id <= 10; id++ { // late fills, and deleted pins
		e.set(fmt.Sprint("product:", id), productJSON(id, "10.00"), 0)
		e.set(fmt.Sprint("opaque:", id), "late", 0)
		must(e.t, e.redis.Del(e.ctx, fmt.Sprint("hot:", id)).Err())
	}
	e.eventually(e.eachKindShows("11.00")...)

	e.exec("SET sql_log_bin = 0; UPDATE products SET price = 12; SET sql_log_bin = 1")
	if result := e.run("verify", "product"); result.ExitCode != 1 {
		e.t.Fatalf("verify must find the drift: %s", result)
	}
	e.run("verify", "product", "--repair")
	e.mustRun("warmup", "hot")
	e.now(e.holdsProducts(1, eachKindCount, "12.00"), e.holdsHash("hot:1", map[string]string{"price": "12.00"}))
	e.mustRun("bloom", "rebuild", "product")
	e.mustRun("unpin")

	e.exec("TRUNCATE products")
	e.wait()
	e.now(e.gone(productKeys(1, eachKindCount)...), e.gone(harness.Keys("hot:%d", 1, 10)...), e.gone(bystander))
}
