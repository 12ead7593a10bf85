package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/internal/harness"
	"github.com/cachesync/cachesync/internal/testserver"
)

// pinnedProducts checks that a range of products is cached at one price, without TTL.
func (e *env) pinnedProducts(first, last int, price string) check {
	return func() error {
		if err := e.holdsProducts(first, last, price)(); err != nil {
			return err
		}
		return e.neverExpires(productKeys(first, last)...)()
	}
}

// releasedProducts checks that a range of products has the default TTL, spread over its jitter.
func (e *env) releasedProducts(first, last int) check {
	return func() error {
		keys := productKeys(first, last)
		if err := e.expiresIn(time.Hour-commandTimeout, 70*time.Minute, keys...)(); err != nil {
			return err
		}
		ttls, err := harness.TTLs(e.ctx, e.redis, keys)
		if err == nil && slices.Max(ttls)-slices.Min(ttls) < 5*time.Minute {
			return fmt.Errorf("the TTLs run only from %s to %s", slices.Min(ttls), slices.Max(ttls))
		}
		return err
	}
}

func TestPinnedKeyComesBack(t *testing.T) {
	t.Parallel()
	harms := [][]any{
		{"del", "product:1"},
		{"set", "product:1", "junk"},
		{"setex", "product:1", 3600, productJSON(1, "10.00")},
		{"set", "product:1", "__NULL__"},
		{"expire", "product:1", 3600},
		{"pexpire", "product:1", 1},
		{"rename", "product:1", "elsewhere"},
		{"eval", "redis.call('del', KEYS[1]) return redis.call('lpush', KEYS[1], 'junk')", 1, "product:1"},
		{"flushall"},
		{"del", "product:1"},
		{"flushdb"},
	}
	for name, c := range map[string]struct {
		onChange string
		tracking bool
	}{"delete": {"delete", true}, "refresh": {"refresh", true}, "write": {"write", true}, "without tracking": {"delete", false}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := newShop(t, 100)
			if !c.tracking {
				e.refuseTracking()
			}
			e.configureUnaudited(productCacheWith("on_change: " + c.onChange + ", " + warmTop(100, "pin: true")))
			e.start()
			for _, harm := range harms {
				must(t, e.redis.Do(e.ctx, harm...).Err())
				e.withinASecond(func() error {
					if err := e.pinnedProducts(1, 100, "10.00")(); err != nil {
						return fmt.Errorf("%v: %w", harm, err)
					}
					return nil
				})
			}
		})
	}
}

func TestPinnedKeyComesBackAfterEviction(t *testing.T) {
	t.Parallel()
	server := testserver.NewRedis(t, testserver.RedisOptions{Args: []string{"--maxmemory-policy", "allkeys-random"}})
	e := newShop(t, 200, onRedis(server))
	e.configureUnaudited(productCacheWith(warmTop(200, "pin: true")))
	e.start()
	pipe := e.redis.Pipeline()
	pipe.ConfigSet(e.ctx, "maxmemory", "8mb")
	for _, key := range harness.Keys("filler:%d", 1, 1000) {
		pipe.Set(e.ctx, key, strings.Repeat("x", 10_000), 0)
	}
	pipe.ConfigSet(e.ctx, "maxmemory", "0")
	left := pipe.Exists(e.ctx, productKeys(1, 200)...)
	_, err := pipe.Exec(e.ctx)
	must(t, err)
	if left.Val() == 200 && e.redis.Exists(e.ctx, harness.Keys("filler:%d", 1, 200)...).Val() == 200 {
		t.Fatal("nothing was evicted")
	}
	e.withinASecond(e.pinnedProducts(1, 200, "10.00"))
}

func TestPinnedKeyComesBackAfterALostTrackingConnection(t *testing.T) {
	t.Parallel()
	e := newShop(t, 2)
	e.configureUnaudited(productCacheWith(warmTop(2, "pin: true")))
	e.start()
	e.cutTracking(func(pipe redis.Pipeliner) {
		pipe.Del(e.ctx, "product:1")
		pipe.Set(e.ctx, "product:2", "junk", time.Hour)
	})
	e.withinASecond(e.pinnedProducts(1, 2, "10.00"))
}

func TestPinnedKeyFollowsItsRowOutAndBack(t *testing.T) {
	t.Parallel()
	e := newShop(t, 2)
	e.configureUnaudited(productCacheWith(warmTop(2, "pin: true")))
	e.start()
	e.exec("DELETE FROM products WHERE id = 1")
	e.wait()
	e.now(e.gone("product:1"))
	e.set("product:1", productJSON(1, "10.00"), 0)
	e.withinASecond(e.gone("product:1"))
	e.addProducts(1, 1)
	e.wait()
	e.now(e.pinnedProducts(1, 2, "10.00"))
}

// An application that commits and then deletes the key must read its own write, however late the stream is.
func TestPinnedKeyNeverComesBackOlderThanItsDelete(t *testing.T) {
	t.Parallel()
	e := newShop(t, 1)
	proxy := e.throughHoldProxy()
	e.configureUnaudited(productCacheWith(warmTop(1, "pin: true")))
	e.start()
	binlog := proxy.holdBinlog()
	for price := 11; price <= 99; price++ {
		e.exec("UPDATE products SET price = ?", price)
	}
	must(t, e.redis.Del(e.ctx, "product:1").Err())
	current := e.missingOr("product:1", productJSON(1, "99.00"))
	e.keepPassing(500*time.Millisecond, current)
	binlog.release()
	e.keepPassing(500*time.Millisecond, current)
	e.withinASecond(e.pinnedProducts(1, 1, "99.00"))
}

func TestPinnedKeyMakesNoLoop(t *testing.T) {
	t.Parallel()
	for _, format := range []string{"json", "hash"} {
		t.Run(format, func(t *testing.T) {
			t.Parallel()
			e := newShop(t, 1)
			e.configureUnaudited(productCacheWith("format: " + format + ", " + warmTop(1, "pin: true")))
			daemon := e.start()
			began := time.Now()
			stop := e.repeatInBackground(time.Millisecond, func() error { return e.redis.Set(e.ctx, "product:1", "mine", time.Hour).Err() })
			time.Sleep(1500 * time.Millisecond)
			stop()
			e.withinASecond(e.neverExpires("product:1"))
			e.exec("UPDATE products SET price = 11") // the daemon's own write must not set it off either
			e.wait()
			time.Sleep(500 * time.Millisecond)

			reads, err := seriesValue(daemon, "rows_read_total")
			must(t, err)
			if limit := 10*time.Since(began).Seconds() + 5; reads > limit {
				t.Errorf("the row was read %g times, want at most %.0f", reads, limit)
			}
			e.keepPassing(700*time.Millisecond, seriesBetween(daemon, "rows_read_total", reads, reads+1))
		})
	}
}

func TestPinnedSetSurvivesARestartAndIsRerankedOnItsInterval(t *testing.T) {
	t.Parallel()
	e := newShop(t, 90)
	e.configureUnaudited(productCacheWith(warmTop(30, "pin: true, interval: 300ms")))
	daemon := e.start()
	e.now(e.pinnedProducts(61, 90, "10.00"))

	e.exec("UPDATE products SET access_count = 1000 WHERE id <= 30")
	e.withinASecond(e.pinnedProducts(1, 30, "10.00"), e.releasedProducts(61, 90))
	must(t, e.redis.Del(e.ctx, "product:61").Err())
	e.keepPassing(500*time.Millisecond, e.gone("product:61"))

	// Only a set that survived can tell the next daemon which keys to release.
	daemon.Kill()
	e.exec("UPDATE products SET access_count = 2000 WHERE id BETWEEN 31 AND 60")
	e.start()
	e.now(e.pinnedProducts(31, 60, "10.00"), e.releasedProducts(1, 30))
}

func TestPinnedKeysGetATTLWhenTheConfigDropsThem(t *testing.T) {
	t.Parallel()
	for name, caches := range map[string]string{
		"cache removed":    `caches: [{name: other, table: products, key: "other:{id}"}]`,
		"template changed": `caches: [{name: product, table: products, key: "v2:{id}", ` + warmTop(30, "pin: true") + `}]`,
		"pin turned off":   productCacheWith(warmTop(30, "")),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := newShop(t, 30)
			e.configureUnaudited(productCacheWith(warmTop(30, "pin: true")))
			must(t, e.start().Stop())
			e.configureUnaudited(caches)
			e.start()
			e.now(e.releasedProducts(1, 30))
		})
	}
}

func TestUnpinReleasesEveryKey(t *testing.T) {
	t.Parallel()
	eachDaemonPresence(t, func(t *testing.T, withDaemon bool) {
		e := newShop(t, 30)
		e.configureUnaudited(productCacheWith(warmTop(30, "pin: true, interval: 200ms")))
		if daemon := e.start(); !withDaemon {
			must(t, daemon.Stop())
		}
		if got := e.mustRun("unpin").Stdout; !strings.Contains(got, "30") {
			t.Errorf("unpin printed %q, want the count", got)
		}
		e.keepPassing(time.Second, e.releasedProducts(1, 30))
		e.mustRun("warmup")
		e.now(e.pinnedProducts(1, 30, "10.00"))
	})
}

func TestFlushHasWarmupFiltersAndThePinnedSetRedone(t *testing.T) {
	t.Parallel()
	for _, tracking := range []bool{true, false} {
		t.Run(fmt.Sprint("tracking=", tracking), func(t *testing.T) {
			t.Parallel()
			e := newShop(t, 100)
			if !tracking {
				e.refuseTracking()
			}
			e.configureUnaudited(`caches:
				- {name: product, table: products, key: "product:{id}", bloom: {}, ` + warmTop(30, "pin: true") + `}
				- {name: warm, table: products, key: "warm:{id}", ` + warmTop(100, "") + `}`)
			daemon := e.start()
			for range 2 {
				must(t, e.redis.FlushAll(e.ctx).Err())
				e.now(e.filterPasses("product", productKeys(1, 100)...))
				e.withinASecond(e.pinnedProducts(71, 100, "10.00"))
				e.eventually(e.expiresIn(time.Minute, 70*time.Minute, harness.Keys("warm:%d", 1, 100)...), e.filterRejects("product", absentKeys(100)...))
				e.now(e.filterPasses("product", productKeys(1, 100)...))
			}
			must(t, daemon.Stop())
			e.mustRun("unpin")
			e.now(e.releasedProducts(71, 100))
		})
	}
}
