package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cachesync/cachesync/internal/harness"
)

// expectVerify runs verify, and checks its exit code and that it prints each text.
func (e *env) expectVerify(args []string, exitCode int, texts ...string) {
	e.t.Helper()
	result := e.run(append([]string{"verify"}, args...)...)
	if result.ExitCode != exitCode {
		e.t.Fatalf("verify %v: want exit code %d, got %s", args, exitCode, result)
	}
	for _, text := range texts {
		if !strings.Contains(result.Stdout, text) {
			e.t.Fatalf("verify %v: want %q, got %s", args, text, result)
		}
	}
}

func TestVerifyReportsAndRepairsDrift(t *testing.T) {
	t.Parallel()
	eachDaemonPresence(t, func(t *testing.T, withDaemon bool) {
		e := newShop(t, 10)
		e.configureUnaudited(productCacheWith("on_change: refresh, " + strictFilter + ", " + warmTop(3, "pin: true")))
		if daemon := e.start(); !withDaemon {
			must(t, daemon.Stop())
		}
		e.set("product:1", productJSON(1, "9.00"), 0)
		e.set("product:2", "__NULL__", 0)
		e.set("product:3", productJSON(3, "10.00"), 0)
		e.set("product:98", "__NULL__", 0)
		e.set("product:99", productJSON(99, "10.00"), 0)
		e.set("product:1:lock", "not ours", 0)
		drift := []string{"product:1: stale value", "product:2: wrong null marker", "product:99: stale value: the row is gone"}
		if withDaemon {
			e.execUnlogged(insertNegativeProduct + "; UPDATE products SET price = 11 WHERE id = 10")
			drift = append(drift, "product:-1: row rejected by the filter", "product:10: stale value", "5 drifted")
		} else {
			must(t, e.redis.Del(e.ctx, "product:10").Err())
			must(t, e.redis.Expire(e.ctx, "product:9", time.Hour).Err())
			drift = append(drift, "product:10: missing pinned key", "product:9: pinned key has a TTL", "5 drifted")
		}

		e.expectVerify(nil, 1, drift...)
		e.now(e.holds("product:1", productJSON(1, "9.00")))
		e.expectVerify([]string{"--repair"}, 0, drift...)
		e.expectVerify(nil, 0, "no drift")
		e.now(e.holdsProducts(1, 3, "10.00"), e.gone("product:99"), e.neverExpires("product:9", "product:10", "product:98", "product:1:lock"),
			e.readerRejects(0, "product:-1"))
	})
}

func TestVerifyComparesJSONByMeaning(t *testing.T) {
	t.Parallel()
	e := newShop(t, 3)
	e.configureUnaudited(productCacheWith("on_change: refresh, " + productColumns))
	e.set("product:1", `{ "price": "10.00", "name": "p1", "id": 1 }`, 0)
	e.set("product:2", `{"id":2,"name":"\u00702","price":"10.00"}`, 0)
	e.expectVerify(nil, 0, "2 right")
	e.set("product:3", `{ "price": "10.01", "name": "p3", "id": 3 }`, 0)
	e.expectVerify(nil, 1, "product:3: stale value", "1 drifted")
}

func TestVerifySaysWhatItCannotJudgeAndLeavesIt(t *testing.T) {
	t.Parallel()
	e := newShop(t, 2)
	e.configureUnaudited(productCacheWith(""))
	e.set("product:1", "opaque", 0)
	e.expectVerify(nil, 0, "cannot judge 1 key")
	e.set("product:2", "__NULL__", 0)
	e.set("product:3", "opaque", 0)
	e.expectVerify([]string{"--repair"}, 0, "product:2: wrong null marker", "product:3: stale value", "cannot judge 1 key")
	e.now(e.holds("product:1", "opaque"), e.neverExpires("product:1"), e.gone("product:2", "product:3"))
}

func TestVerifySamples(t *testing.T) {
	t.Parallel()
	e := newShop(t, 500)
	e.configureUnaudited(productCacheWith(warmTop(500, "")))
	e.mustRun("warmup")
	e.expectVerify([]string{"product", "--sample", "50"}, 0, " 50 right")
	e.expectVerify([]string{"product"}, 0, " 500 right")
}

func TestVerifyRaisesNoAlarmUnderLiveWrites(t *testing.T) {
	t.Parallel()
	e := newShop(t, 200)
	proxy := e.throughHoldProxy()
	e.configureUnaudited(productCacheWith("on_change: write, " + strictFilter + ", " + warmTop(100, "pin: true")))
	e.start()

	// Every key is stale when verify first looks.
	binlog := proxy.holdBinlog()
	e.exec("UPDATE products SET price = 11")
	rows := proxy.holdRows(rowLookupText)
	finish := e.beginCommand("verify")
	rows.await()
	rows.release()
	time.Sleep(2 * time.Second) // longer than its rechecks take
	binlog.release()
	finish()

	id := 0
	e.repeatInBackground(2*time.Millisecond, func() error {
		id--
		_, err := e.db.ExecContext(e.ctx, fmt.Sprintf("UPDATE products SET price = price + 1 WHERE id MOD 10 = %d; "+
			"INSERT INTO products (id, name) VALUES (%d, 'new'); DELETE FROM products WHERE id = %[2]d + 5 AND id < 0", -id%10, id))
		return err
	})
	e.expectVerify(nil, 0, "no drift")
}

func TestAuditFindsUnloggedWritesPinnedKeysFirst(t *testing.T) {
	t.Parallel()
	e := newShop(t, 10)
	e.configureProducts("on_change: refresh, " + strictFilter + ", " + warmTop(2, "pin: true, interval: 1h"))
	daemon := e.start()
	for id := 1; id <= 8; id++ {
		e.set(fmt.Sprint("product:", id), productJSON(id, "10.00"), 0)
	}
	e.execUnlogged("UPDATE products SET price = 11 WHERE id IN (1, 10); " + insertNegativeProduct)
	e.eventually(e.pinnedProducts(10, 10, "11.00"))
	e.now(e.holdsProducts(1, 1, "10.00"))
	e.eventually(e.holdsProducts(1, 1, "11.00"), e.readerRejects(0, "product:-1"),
		seriesBetween(daemon, "audit_drifted_total", 3, 3), seriesBetween(daemon, "audit_right_ratio", 0.7, 0.95))
}

func TestWaitGivesReadYourWritesOrTimesOut(t *testing.T) {
	t.Parallel()
	e := newShop(t, 2000)
	proxy := e.throughHoldProxy()
	e.configureUnaudited(productCacheWith("on_change: write, " + strictFilter + ", " + productColumns))
	expectTimeout := func(reason string) {
		t.Helper()
		if result := e.run("wait", "--timeout", "500ms"); result.ExitCode != 1 || !strings.Contains(result.Stderr, reason) {
			t.Fatalf("want exit code 1 and %q, got %s", reason, result)
		}
	}
	expectTimeout("no daemon")
	e.start()

	binlog := proxy.holdBinlog()
	e.exec("UPDATE products SET price = 11; " + insertNegativeProduct)
	expectTimeout("behind")
	finish := e.beginCommand("wait", "--timeout", harness.Patience.String())
	binlog.release()
	finish()
	e.now(e.holdsProducts(1, 2000, "11.00"), e.readerRejects(0, "product:-1"))

	sweep := proxy.holdRows(rowLookupText)
	e.exec("TRUNCATE products")
	sweep.await()
	expectTimeout("sweeping")
	sweep.release()
	e.wait()
	e.now(e.gone(productKeys(1, 2000)...))
}
