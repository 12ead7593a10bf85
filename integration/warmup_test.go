package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cachesync/cachesync/internal/harness"
)

// warmTop is the settings of a product cache that warms the most accessed rows, the highest IDs.
func warmTop(limit int, more string) string {
	return fmt.Sprintf("%s, warmup: {order_by: access_count DESC, limit: %d, %s}", productColumns, limit, more)
}

func TestWarmupAtStartLoadsTheTopRows(t *testing.T) {
	t.Parallel()
	e := newShop(t, 5000)
	e.configureProducts(warmTop(2500, "where: id <= 4000"))
	e.start()
	e.now(
		e.holdsProducts(1501, 4000, "10.00"),
		e.expiresIn(time.Hour-commandTimeout, 70*time.Minute, productKeys(1501, 4000)...),
		e.gone(productKeys(1, 1500)...),
		e.gone(productKeys(4001, 5000)...),
	)
}

func TestWarmupSpreadsTTLsEvenly(t *testing.T) {
	t.Parallel()
	const count, ttl, jitter = 5000, 10 * time.Hour, 100 * time.Hour
	e := newShop(t, count)
	e.configureProducts(fmt.Sprintf("ttl: %s, jitter: %s, %s", ttl, jitter, warmTop(count, "")))
	e.mustRun("warmup")
	e.now(e.expiresIn(ttl-commandTimeout, ttl+jitter, productKeys(1, count)...))

	ttls, err := harness.TTLs(e.ctx, e.redis, productKeys(1, count))
	must(t, err)
	var tenths [10]int
	for _, got := range ttls {
		tenths[min((got-ttl)/(jitter/10), 9)]++
	}
	for _, keys := range tenths {
		if keys < 400 || keys > 600 {
			t.Fatalf("keys in each tenth of the jitter: %v, want about 500", tenths)
		}
	}
}

func TestWarmupRenewsButNeverShortens(t *testing.T) {
	t.Parallel()
	for _, withDaemon := range []bool{true, false} {
		t.Run(fmt.Sprint("daemon=", withDaemon), func(t *testing.T) {
			t.Parallel()
			e := newShop(t, 5)
			e.configureProducts(warmTop(5, ""))
			if daemon := e.start(); !withDaemon {
				must(t, daemon.Stop())
			}
			e.set("product:1", productJSON(1, "10.00"), 5*time.Minute)
			e.set("product:2", productJSON(2, "9.00"), 9*time.Hour)
			e.set("product:3", productJSON(3, "10.00"), 0)
			e.set("product:4", nullMarker, 5*time.Minute)
			must(t, e.redis.Del(e.ctx, "product:5").Err())

			e.mustRun("warmup", "product")
			e.now(
				e.holdsProducts(1, 5, "10.00"),
				e.expiresIn(time.Hour-commandTimeout, 70*time.Minute, "product:1", "product:4", "product:5"),
				e.expiresIn(8*time.Hour, 9*time.Hour, "product:2"),
				e.neverExpires("product:3"),
			)
		})
	}
}

func TestPinnedKeyIsRefreshedAndNeverExpires(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"delete", "refresh", "write"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			e := newShop(t, 10)
			e.configureProducts("on_change: " + mode + ", " + warmTop(3, "pin: true"))
			e.set("product:9", productJSON(9, "10.00"), time.Hour)
			e.start()
			e.now(e.holdsProducts(8, 10, "10.00"), e.neverExpires(productKeys(8, 10)...), e.gone("product:7"))

			e.exec("UPDATE products SET price = 11; DELETE FROM products WHERE id = 8")
			e.wait()
			e.now(e.holdsProducts(9, 10, "11.00"), e.neverExpires("product:9", "product:10"), e.gone("product:8"))
		})
	}
}

func TestWarmupTakesOnlyTheNamedCaches(t *testing.T) {
	t.Parallel()
	e := newShop(t, 1)
	e.configure(`caches:
		- {name: a, table: products, key: "a:{id}", format: hash, columns: [name], warmup: {order_by: id, limit: 1}}
		- {name: b, table: products, key: "b:{id}", columns: [name], warmup: {order_by: id, limit: 1}}
		- {name: c, table: products, key: "c:{id}"}`)
	e.mustRun("warmup", "a")
	e.now(e.holdsHash("a:1", map[string]string{"name": "p1"}), e.expiresIn(time.Minute, 70*time.Minute, "a:1"), e.gone("b:1"))
	e.mustRun("warmup")
	e.now(e.holds("b:1", `{"name":"p1"}`), e.gone("c:1"))
}

func TestWarmupFlagsOverrideTheConfig(t *testing.T) {
	t.Parallel()
	e := newShop(t, 200)
	e.configureProducts(warmTop(200, ""))
	result := e.mustRun("warmup", "--limit", "123", "--ttl", "24h")
	e.now(e.expiresIn(23*time.Hour, 28*time.Hour, productKeys(78, 200)...), e.gone(productKeys(1, 77)...))
	expectText(t, result.Stdout, "product", "123")
	if strings.ContainsAny(result.Stdout+result.Stderr, "\r\x1b") {
		t.Errorf("terminal controls went to a pipe: %q", result)
	}
}

func TestWarmupRateSlowsItDown(t *testing.T) {
	t.Parallel()
	e := newShop(t, 600)
	e.configureProducts(warmTop(600, ""))
	started := time.Now()
	e.mustRun("warmup", "--rate", "200")
	if took := time.Since(started); took < 2*time.Second { // allows for a burst of one second's rows
		t.Errorf("600 rows at 200 a second took only %s", took)
	}
	e.now(e.holdsProducts(1, 600, "10.00"))
}

func TestWarmupDryRunWritesNothing(t *testing.T) {
	t.Parallel()
	e := newShop(t, 123)
	e.configureProducts(warmTop(200, "pin: true"))
	expectText(t, e.mustRun("warmup", "--dry-run").Stdout, "product", "123")
	e.now(e.nothingWritten)
}
