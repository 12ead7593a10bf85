package integration

import (
	"fmt"
	"testing"

	"golang.org/x/sync/errgroup"
)

// The filter passes IDs just ahead of AUTO_INCREMENT on purpose, so absent ones are taken far beyond.
const farID = 1_000_000_000

func absentKeys(count int) []string { return productKeys(2*farID+1, 2*farID+count) }

func TestFilterHoldsItsErrorRate(t *testing.T) {
	t.Parallel()
	const rows, probes, errorRate = 50_000, 1_000_000, 0.001
	e := newShop(t, rows)
	e.configureProducts(fmt.Sprintf("bloom: {error_rate: %g}", errorRate))
	e.start()
	e.now(e.filterPasses("product", productKeys(1, rows)...))

	rejected, err := e.app.Rejected(e.ctx, "product", absentKeys(probes))
	must(t, err)
	passed := probes - len(rejected)
	t.Logf("%d of %d absent keys passed", passed, probes)
	if limit := int(1.1 * errorRate * probes); passed > limit { // three standard deviations
		t.Errorf("%d absent keys passed, want at most %d", passed, limit)
	}
}

func TestBloomTestPrintsALineForEachArgument(t *testing.T) {
	t.Parallel()
	e := newShop(t, 10)
	e.configureProducts("bloom: {error_rate: 0.000001}")
	e.start()
	got := e.mustRun("bloom", "test", "product", "product:7654321", "product:7").Stdout
	if want := "absent product:7654321\nmaybe product:7\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestBloomTestPassesAllWithoutAFilter(t *testing.T) {
	t.Parallel()
	e := newShop(t, 10)
	e.configureProducts("bloom: {error_rate: 0.001}")
	e.now(e.filterPasses("product", absentKeys(100)...))
}

func TestFilterGainsInsertedAndChangedKeys(t *testing.T) {
	t.Parallel()
	e := newShop(t, 0)
	e.configureProducts("bloom: {error_rate: 0.001}")
	e.start()
	inserted, changed := productKeys(farID+1, farID+100), productKeys(farID/2+1, farID/2+100)
	e.now(e.filterRejects("product", inserted...), e.filterRejects("product", changed...))

	e.addProducts(farID+1, farID+100)
	e.wait()
	e.now(e.filterPasses("product", inserted...))
	e.exec("UPDATE products SET id = id - ?", farID/2)
	e.wait()
	e.now(e.filterPasses("product", changed...), e.filterRejects("product", absentKeys(1000)...))
}

func TestFirstBuildLeavesNoGapToTheStream(t *testing.T) {
	t.Parallel()
	e := newShop(t, 20_000)
	e.configureProducts("bloom: {error_rate: 0.001}")

	// Negative IDs land behind the build's scan and are never passed ahead of time.
	ready, lowest := make(chan struct{}), 0
	var writer errgroup.Group
	writer.Go(func() error {
		for {
			lowest--
			if _, err := e.db.ExecContext(e.ctx, "INSERT INTO products (id, name) VALUES (?, 'new')", lowest); err != nil {
				return err
			}
			select {
			case <-ready:
				return nil
			default:
			}
		}
	})
	e.start()
	close(ready)
	must(t, writer.Wait())
	e.wait()
	e.eventually(e.filterRejects("product", absentKeys(1000)...))
	e.now(e.filterPasses("product", productKeys(lowest, -1)...))
}

// A row that never reached the binlog tells a filter that was kept from one that was built anew.
func TestFilterIsReusedAfterARestartUntilRebuilt(t *testing.T) {
	t.Parallel()
	e := newShop(t, 1000)
	e.configureProducts("bloom: {error_rate: 0.000001}")
	must(t, e.start().Stop())

	e.exec("INSERT INTO products (id, name) VALUES (-1, 'logged')")
	e.exec("SET sql_log_bin = 0; INSERT INTO products (id, name) VALUES (-2, 'unlogged'); SET sql_log_bin = 1")
	e.start()
	e.now(e.filterRejects("product", "product:-2"), e.filterPasses("product", append(productKeys(1, 1000), "product:-1")...))

	e.mustRun("bloom", "rebuild", "product")
	e.now(e.filterPasses("product", "product:-2"), e.filterRejects("product", absentKeys(1000)...))
}

func TestRebuildShedsDeletedRows(t *testing.T) {
	t.Parallel()
	for _, withDaemon := range []bool{true, false} {
		t.Run(fmt.Sprint("daemon=", withDaemon), func(t *testing.T) {
			t.Parallel()
			e := newShop(t, 2000)
			e.configureProducts("bloom: {error_rate: 0.001}")
			if daemon := e.start(); !withDaemon {
				must(t, daemon.Stop())
			}
			e.exec("DELETE FROM products WHERE id <= 100")
			e.mustRun("bloom", "rebuild", "product")
			if !withDaemon {
				e.start()
			}
			e.now(e.filterRejects("product", productKeys(1, 100)...), e.filterPasses("product", productKeys(101, 2000)...))
		})
	}
}
