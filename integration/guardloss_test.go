package integration

import (
	"fmt"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/internal/harness"
)

func TestLateFillIsRepairedAcrossARestart(t *testing.T) {
	t.Parallel()
	for _, gtid := range []bool{true, false} {
		for signal, stop := range daemonStops {
			t.Run(fmt.Sprintf("gtid=%t/%s", gtid, signal), func(t *testing.T) {
				t.Parallel()
				e := newShop(t, 3, onMySQL(sharedMySQL(t, "", gtid)))
				e.configureUnaudited(cacheInEachMode)
				daemon := e.start()
				e.fillLate(3) // its row does not change
				e.exec("UPDATE products SET price = 12 WHERE id <= 2; UPDATE products SET price = 11 WHERE id <= 2")
				e.wait()
				time.Sleep(500 * time.Millisecond) // for the checkpoint to pass the changes
				must(t, stop(daemon))

				e.fillLate(1)
				e.start()
				e.withinASecond(e.rightInEachMode(1, "11.00"))
				e.fillLate(2)
				e.withinASecond(e.rightInEachMode(2, "11.00"), e.neverExpires("delete:3"))
			})
		}
	}
}

func TestLateFillIsRepairedByARestartAfterTheWindow(t *testing.T) {
	t.Parallel()
	const window = 2 * time.Second
	e := newShop(t, 1)
	e.configureUnaudited(fmt.Sprintf("fill_window: %s\n%s", window, cacheInEachMode))
	daemon := e.start()
	e.exec("UPDATE products SET price = 11")
	must(t, daemon.Stop())
	e.fillLate(1)
	time.Sleep(window + 1500*time.Millisecond)
	e.start()
	e.withinASecond(e.rightInEachMode(1, "11.00"))
}

func TestLateFillIsRepairedAcrossALostTrackingConnection(t *testing.T) {
	t.Parallel()
	e := newShop(t, 2)
	e.configureUnaudited(cacheInEachMode)
	e.start()
	e.exec("UPDATE products SET price = 11")
	e.wait()
	time.Sleep(500 * time.Millisecond) // for the checkpoint to pass the change
	e.cutTracking(func(pipe redis.Pipeliner) { e.queueLateFills(pipe, 1) })
	e.withinASecond(e.rightInEachMode(1, "11.00"))
	e.fillLate(2)
	e.withinASecond(e.rightInEachMode(2, "11.00"))
}

func TestLateFillIsRepairedByTimerWhereTrackingIsRefused(t *testing.T) {
	t.Parallel()
	const window = 6 * time.Second
	e := newShop(t, 2)
	e.refuseTracking()
	e.configureUnaudited(fmt.Sprintf("fill_window: %s\n%s", window, cacheInEachMode))
	e.now(seriesBetween(e.start(), "tracking", 0, 0))
	changed := time.Now()
	e.exec("UPDATE products SET price = 11")
	e.eventually(e.holds("write:1", productJSON(1, "11.00")))
	e.fillLate(1)
	e.withinASecond(e.rightInEachMode(1, "11.00"))

	time.Sleep(time.Until(changed.Add(window - time.Second)))
	e.fillLate(2)
	e.passBy(changed.Add(window+promisedSecond), e.rightInEachMode(2, "11.00"))
}

func TestMoreLateFillsThanTheGuardCanFollowAreAllRemoved(t *testing.T) {
	t.Parallel()
	const followed, rows, window = 150_000, 160_000, 10 * time.Second
	e := newEnv(t, onMySQL(ownMySQL(t))) // the other tests' daemons need not read all this
	e.exec("CREATE TABLE products (id INT PRIMARY KEY)")
	e.configureUnaudited(fmt.Sprintf("fill_window: %s\n%s", window, productCacheWith("")))
	daemon := e.start()
	keys := productKeys(1, rows)
	var markers []any
	for _, key := range keys {
		markers = append(markers, key, "__NULL__")
	}
	e.exec("INSERT INTO products SELECT n FROM " + harness.Sequence(1, rows) + " ORDER BY n")
	e.wait()
	must(t, e.redis.MSet(e.ctx, markers...).Err())
	e.eventually(seriesBetween(daemon, "guard_suspects", followed, followed))
	e.passBy(time.Now().Add(window+harness.Patience), func() error {
		if size := e.redis.DBSize(e.ctx).Val(); size > 100 {
			return fmt.Errorf("%d keys are left", size)
		}
		return e.gone(keys...)()
	})
}
