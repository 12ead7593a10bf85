package integration

import (
	"fmt"
	"os"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/cachesync/cachesync/internal/testserver"
)

// commitInvisibly returns once a statement is in the binlog, a second before SELECT can see it.
// The returned function waits for that.
func (e *env) commitInvisibly(statement string) (awaitVisible func()) {
	e.t.Helper()
	e.exec("SET GLOBAL binlog_group_commit_sync_delay = 1000000")
	e.t.Cleanup(func() {
		_, err := e.mysql.Root.Exec("SET GLOBAL binlog_group_commit_sync_delay = 0")
		must(e.t, err)
	})
	logSize := func() int64 {
		info, err := os.Stat(e.mysql.Dir + "/data/binlog.000001")
		must(e.t, err)
		return info.Size()
	}
	before := logSize()
	var commit errgroup.Group
	commit.Go(func() error {
		_, err := e.db.ExecContext(e.ctx, statement)
		return err
	})
	e.eventually(func() error {
		if logSize() == before {
			return fmt.Errorf("%s is not in the binlog", statement)
		}
		return nil
	})
	return func() {
		e.t.Helper()
		must(e.t, commit.Wait())
	}
}

// The scenarios take turns on one server, since the delay is a global setting.
func TestEventThatArrivesBeforeItsCommitIsVisible(t *testing.T) {
	t.Parallel()
	for _, gtid := range []bool{true, false} {
		t.Run(fmt.Sprint("gtid=", gtid), func(t *testing.T) {
			t.Parallel()
			options := testserver.MySQLOptions{GTID: gtid, Args: []string{"--sync-binlog=0"}}
			if os.Getenv("CACHESYNC_TEST_MYSQL") == "mariadb" { // which has no such delay
				options.Version = "8.4"
			}
			server := testserver.NewMySQL(t, options)
			for name, scenario := range map[string]func(*env){
				"fill":                     fillsWhileInvisible,
				"fill at the window's end": lastFillAfterAnInvisibleCommit,
				"pinned key":               pinnedKeyDeletedWhileInvisible,
				"warm-up with a daemon":    func(e *env) { warmupWhileInvisible(e, true) },
				"warm-up without a daemon": func(e *env) { warmupWhileInvisible(e, false) },
				"filter rebuild":           filterRebuildWhileInvisible,
				"first start":              firstStartWhileInvisible,
			} {
				t.Run(name, func(t *testing.T) { scenario(newShop(t, 2, onMySQL(server))) })
			}
		})
	}
}

func fillsWhileInvisible(e *env) {
	e.configureUnaudited(cacheInEachMode)
	e.start()
	awaitVisible := e.commitInvisibly("UPDATE products SET price = 11")
	e.eventually(e.holds("write:1", productJSON(1, "11.00")))
	e.fillLate(1)
	e.keepReadingAside(e.db, "delete:2", 2)
	e.keepReadingAside(e.db, "refresh:2", 2)
	awaitVisible()
	e.passBy(time.Now().Add(promisedSecond+time.Second), // without GTIDs the delay is waited out twice
		e.rightInEachMode(1, "11.00"), e.holds("delete:2", productJSON(2, "11.00")), e.holds("refresh:2", productJSON(2, "11.00")))
}

// A reader can select the old row until the commit is visible, and stall for the whole window from then.
func lastFillAfterAnInvisibleCommit(e *env) {
	const window = 2 * time.Second
	e.configureUnaudited(fmt.Sprintf("fill_window: %s\n%s", window, cacheInEachMode))
	e.start()
	e.commitInvisibly("UPDATE products SET price = 11")()
	time.Sleep(window - 400*time.Millisecond)
	e.fillLate(1)
	e.withinASecond(e.rightInEachMode(1, "11.00"))
}

func pinnedKeyDeletedWhileInvisible(e *env) {
	e.configureUnaudited(productCacheWith(warmTop(2, "pin: true")))
	e.start()
	awaitVisible := e.commitInvisibly("UPDATE products SET price = 11")
	e.eventually(e.holdsProducts(1, 2, "11.00"))
	must(e.t, e.redis.Del(e.ctx, "product:1").Err())
	awaitVisible()
	e.withinASecond(e.neverExpires("product:1"))
	e.now(e.holdsProducts(1, 2, "11.00"))
}

func warmupWhileInvisible(e *env, withDaemon bool) {
	e.configureUnaudited(productCacheWith(warmTop(2, "")))
	if withDaemon {
		e.start()
	}
	awaitVisible := e.commitInvisibly("BEGIN; UPDATE products SET price = 11 WHERE id = 1; DELETE FROM products WHERE id = 2; COMMIT")
	e.mustRun("warmup")
	awaitVisible()
	e.now(e.holdsProducts(1, 1, "11.00"), e.gone("product:2"))
}

const insertNegativeProduct = "INSERT INTO products (id, name) VALUES (-1, 'new')"

func filterRebuildWhileInvisible(e *env) {
	e.configureUnaudited(productCacheWith("bloom: {error_rate: 0.000001}"))
	e.start()
	awaitVisible := e.commitInvisibly(insertNegativeProduct)
	e.eventually(e.filterPasses("product", "product:-1"))
	e.mustRun("bloom", "rebuild", "product")
	awaitVisible()
	e.now(e.filterPasses("product", "product:-1"), e.filterRejects("product", "product:-2"))
}

func firstStartWhileInvisible(e *env) {
	e.configureUnaudited(productCacheWith("bloom: {error_rate: 0.000001}, " + warmTop(2, "pin: true")))
	awaitVisible := e.commitInvisibly("BEGIN; UPDATE products SET price = 11; " + insertNegativeProduct + "; COMMIT")
	e.start()
	awaitVisible()
	e.now(e.holdsProducts(1, 2, "11.00"), e.filterPasses("product", "product:-1"), e.filterRejects("product", "product:-2"))
}
