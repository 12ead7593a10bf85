package integration

import (
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/internal/testserver"
)

// cacheInEachMode caches products in every on_change mode and both formats. Each is named for its prefix.
const cacheInEachMode = `caches:
	- {name: delete, table: products, key: "delete:{id}"}
	- {name: deletehash, table: products, key: "deletehash:{id}"}
	- {name: refresh, table: products, key: "refresh:{id}", on_change: refresh, columns: [id, name, price]}
	- {name: write, table: products, key: "write:{id}", on_change: write, columns: [id, name, price]}
	- {name: hash, table: products, key: "hash:{id}", on_change: refresh, columns: [price], format: hash}`

// queueLateFills stores a product's first row in each of those caches, by SET, SETEX and HSET.
func (e *env) queueLateFills(pipe redis.Pipeliner, id int) {
	old := productJSON(id, "10.00")
	pipe.Set(e.ctx, fmt.Sprint("delete:", id), old, 0)
	pipe.SetEx(e.ctx, fmt.Sprint("refresh:", id), old, time.Hour)
	pipe.Set(e.ctx, fmt.Sprint("write:", id), old, 0)
	pipe.HSet(e.ctx, fmt.Sprint("deletehash:", id), "price", "10.00")
	pipe.HSet(e.ctx, fmt.Sprint("hash:", id), "price", "10.00")
}

func (e *env) fillLate(id int) {
	e.t.Helper()
	pipe := e.redis.Pipeline()
	e.queueLateFills(pipe, id)
	_, err := pipe.Exec(e.ctx)
	must(e.t, err)
}

// rightInEachMode checks those caches after a fill: the opaque keys are gone, and the others hold the row.
func (e *env) rightInEachMode(id int, price string) check {
	return func() error {
		return errors.Join(
			e.gone(fmt.Sprint("delete:", id), fmt.Sprint("deletehash:", id))(),
			e.holds(fmt.Sprint("refresh:", id), productJSON(id, price))(),
			e.holds(fmt.Sprint("write:", id), productJSON(id, price))(),
			e.holdsHash(fmt.Sprint("hash:", id), map[string]string{"price": price})(),
		)
	}
}

func TestLateFillIsRepairedInEveryMode(t *testing.T) {
	t.Parallel()
	for _, gtid := range []bool{true, false} {
		t.Run(fmt.Sprint("gtid=", gtid), func(t *testing.T) {
			t.Parallel()
			e := newShop(t, 4, onMySQL(sharedMySQL(t, "", gtid)))
			e.configureUnaudited(cacheInEachMode)
			e.start()
			e.fillLate(4) // its row does not change
			e.exec("UPDATE products SET price = 11 WHERE id = 1; DELETE FROM products WHERE id = 2")
			e.addProducts(5, 5)
			e.wait()

			e.fillLate(1)
			e.withinASecond(e.rightInEachMode(1, "11.00"))
			e.now(e.expiresIn(50*time.Minute, time.Hour, "refresh:1"))

			e.fillLate(2)
			e.withinASecond(e.gone("delete:2", "deletehash:2", "refresh:2", "write:2", "hash:2"))

			for _, key := range []string{"delete:5", "deletehash:5", "refresh:5", "write:5", "hash:5"} {
				e.set(key, "__NULL__", 0)
			}
			e.withinASecond(e.rightInEachMode(5, "10.00"))
			e.now(e.neverExpires("delete:4", "deletehash:4"))
		})
	}
}

func TestLateFillIsRepairedAnywhereInTheWindow(t *testing.T) {
	t.Parallel()
	const window = 4 * time.Second
	stalls := []time.Duration{0, 50 * time.Millisecond, time.Second, window / 2, window - 500*time.Millisecond}
	e := newShop(t, len(stalls))
	e.configureUnaudited(fmt.Sprintf("fill_window: %s\n%s", window, cacheInEachMode))
	e.start()
	changed := time.Now()
	e.exec("UPDATE products SET price = 11")
	for i, stall := range stalls {
		time.Sleep(time.Until(changed.Add(stall)))
		e.fillLate(i + 1)
	}
	for i := range stalls {
		e.withinASecond(e.rightInEachMode(i+1, "11.00"))
	}
}

func TestLateFillBeforeItsEventIsRepaired(t *testing.T) {
	t.Parallel()
	e := newShop(t, 1)
	proxy := e.throughHoldProxy()
	e.configureUnaudited(cacheInEachMode)
	e.start()
	binlog := proxy.holdBinlog()
	e.exec("UPDATE products SET price = 11")
	e.fillLate(1)
	binlog.release()
	e.withinASecond(e.rightInEachMode(1, "11.00"))
}

// The repair is itself a reader between its SELECT and its SET.
func TestRepairNeverOverwritesALaterChange(t *testing.T) {
	t.Parallel()
	e := newShop(t, 1)
	proxy := e.throughHoldProxy()
	e.configureUnaudited(productCacheWith("on_change: refresh, " + productColumns))
	e.start()
	e.exec("UPDATE products SET price = 11")
	e.wait()
	lookup := proxy.holdRows(rowLookupText)
	e.set("product:1", productJSON(1, "10.00"), 0)
	lookup.await()
	e.exec("UPDATE products SET price = 12")
	e.eventually(e.holdsProducts(1, 1, "12.00"))
	lookup.release()
	e.keepPassing(500*time.Millisecond, e.holdsProducts(1, 1, "12.00"))
}

func TestOverwriteOfAGoodFillIsRepaired(t *testing.T) {
	t.Parallel()
	e := newShop(t, 1)
	e.configureUnaudited(cacheInEachMode)
	e.start()
	e.exec("UPDATE products SET price = 11")
	e.wait()
	fresh := productJSON(1, "11.00")
	e.set("delete:1", fresh, 0)
	e.withinASecond(e.gone("delete:1"))
	for range 2 {
		e.set("delete:1", fresh, 0)
		e.set("refresh:1", fresh, 0)
		e.keepPassing(700*time.Millisecond, e.holds("delete:1", fresh))
		e.set("delete:1", productJSON(1, "10.00"), 0)
		e.set("refresh:1", productJSON(1, "10.00"), 0)
		e.withinASecond(e.gone("delete:1"), e.holds("refresh:1", fresh))
	}
}

func TestStaleAnswerToTheSecondDeleteGoesAtTheWindowsEnd(t *testing.T) {
	t.Parallel()
	const window = 3 * time.Second
	e := newShop(t, 1)
	e.configureUnaudited(fmt.Sprintf("fill_window: %s\n%s", window, productCacheWith("")))
	e.start()
	e.set("product:1", "old", 0)
	e.exec("UPDATE products SET price = 11")
	e.eventually(e.gone("product:1"))
	end := time.Now().Add(window)
	e.set("product:1", "old", 0)
	e.withinASecond(e.gone("product:1"))
	e.set("product:1", "old", 0)
	e.passBy(end.Add(promisedSecond), e.gone("product:1"))

	time.Sleep(time.Until(end.Add(time.Second)))
	e.set("product:1", "new", 0)
	e.keepPassing(700*time.Millisecond, e.holds("product:1", "new"))
}

func TestReaderOfALaggingReplicaIsRightByTheWindowsEnd(t *testing.T) {
	t.Parallel()
	const window, lag = 5 * time.Second, 2 * time.Second
	source := testserver.NewMySQL(t, testserver.MySQLOptions{GTID: true})
	replica, err := source.StartReplica(t.Context())
	must(t, err)
	t.Cleanup(replica.Close)
	e := newShop(t, 1, onMySQL(source))
	e.configureUnaudited(fmt.Sprintf("fill_window: %s\n%s", window, cacheInEachMode))
	e.start()
	must(t, replica.CatchUp(e.ctx, source))
	must(t, replica.StopReplicating(e.ctx))

	end := time.Now().Add(window)
	e.exec("UPDATE products SET price = 11")
	e.keepReadingAside(replica.Root, "delete:1", 1)
	e.keepReadingAside(replica.Root, "refresh:1", 1)
	time.Sleep(lag)
	e.eventually(e.holds("delete:1", productJSON(1, "10.00")))
	must(t, replica.ReplicateFrom(e.ctx, source))
	e.passBy(end.Add(promisedSecond), e.holds("delete:1", productJSON(1, "11.00")), e.holds("refresh:1", productJSON(1, "11.00")))
}

func TestGuardCostsAContinuousReaderFewMisses(t *testing.T) {
	t.Parallel()
	const window = 5 * time.Second
	e := newShop(t, 3)
	e.configureUnaudited(fmt.Sprintf("fill_window: %s\n%s", window, cacheInEachMode))
	e.start()

	set := func(key, value string) error { return e.redis.Set(e.ctx, key, value, 0).Err() }
	hsetThenExpire := func(key, value string) error {
		return errors.Join(e.redis.HSet(e.ctx, key, "row", value).Err(), e.redis.Expire(e.ctx, key, time.Hour).Err())
	}
	stampedHash := func(key, value string) error {
		return hsetThenExpire(key, value+strconv.FormatInt(time.Now().UnixNano(), 10))
	}
	readers := []struct {
		key     string
		fill    func(key, value string) error
		allowed int32 // with delete: the change's own miss, and 4 more
		misses  atomic.Int32
	}{
		{key: "refresh:1", fill: set, allowed: 0},
		{key: "write:1", fill: set, allowed: 0},
		{key: "delete:1", fill: set, allowed: 5},
		{key: "delete:2", fill: hsetThenExpire, allowed: 5},
		{key: "delete:3", fill: stampedHash, allowed: 5},
	}
	for i := range readers {
		r := &readers[i]
		must(t, r.fill(r.key, productJSON(1, "10.00")))
		e.repeatInBackground(5*time.Millisecond, func() error {
			return e.readAside(e.db, r.key, 1, func(value string) error {
				r.misses.Add(1)
				return r.fill(r.key, value)
			})
		})
	}
	e.exec("UPDATE products SET price = 11")
	time.Sleep(window + time.Second)
	for i := range readers {
		r := &readers[i]
		if t.Logf("%s: %d misses", r.key, r.misses.Load()); r.misses.Load() > r.allowed {
			t.Errorf("%s missed %d times, want at most %d", r.key, r.misses.Load(), r.allowed)
		}
	}
	e.eventually(e.holds("delete:1", productJSON(1, "11.00")), e.holds("refresh:1", productJSON(1, "11.00")))
}

// So many prefixes are tracked as a few shorter ones or, if they start differently, as every key.
func TestLateFillIsRepairedAmongManyCaches(t *testing.T) {
	t.Parallel()
	const starts = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	for name, shared := range map[string]string{"alike": "part", "unlike": ""} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := newShop(t, 1)
			config, keys := "caches:", []string(nil)
			for i, start := range starts {
				config += fmt.Sprintf("\n- {name: c%d, table: products, key: \"%s%c:{id}\"}", i, shared, start)
				keys = append(keys, fmt.Sprintf("%s%c:1", shared, start))
			}
			e.configureUnaudited(config)
			e.start()
			if tracked := e.redisServer.Client.InfoMap(e.ctx, "stats").Item("Stats", "tracking_total_prefixes"); tracked != "1" && tracked != "2" {
				t.Errorf("Redis tracks %s prefixes", tracked)
			}
			e.exec("UPDATE products SET price = 11")
			e.wait()

			foreign := shared + "-counter:1"
			for _, key := range append(keys, foreign) {
				e.set(key, "stale", 0)
			}
			e.withinASecond(e.gone(keys...))
			e.now(e.holds(foreign, "stale"))
		})
	}
}
