package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cachesync/cachesync/internal/harness"
	"github.com/cachesync/cachesync/internal/testserver"
)

func (e *env) writeIDs(text string) {
	e.t.Helper()
	must(e.t, os.WriteFile(filepath.Join(e.app.Dir, "ids.csv"), []byte(text), 0o600))
}

func TestWarmupQueryKeepsItsOrder(t *testing.T) {
	t.Parallel()
	e := newShop(t, 10)
	e.exec("CREATE TABLE sales (product_id INT, at INT); INSERT INTO sales VALUES (1, 1), (2, 2), (7, 9), (7, 8), (NULL, 7), (4, 6), (99, 5), (9, 4)")
	configure := func(query string) {
		e.configureProducts(fmt.Sprintf("%s, warmup: {limit: 4, query: %q}", productColumns, query))
	}
	for query, want := range map[string]string{
		"DELETE FROM sales":                "SELECT",
		"SELECT 1; DELETE FROM sales":      "syntax",
		"SELECT at, product_id FROM sales": "AS id",
		"SELECT 'abc'":                     "not a value of id",
	} {
		configure(query)
		e.expectRefusal("warmup --dry-run", want)
	}
	configure("SELECT at, product_id AS id FROM sales ORDER BY at DESC; ")
	e.start()
	e.now(e.holdsProducts(7, 7, "10.00"), e.holdsProducts(4, 4, "10.00"), e.holdsProducts(9, 9, "10.00"), e.gone("product:1", "product:2", "product:99"))
}

func TestWarmupQueryCannotWrite(t *testing.T) {
	t.Parallel()
	e := newShop(t, 1)
	e.exec(`CREATE FUNCTION bump() RETURNS INT DETERMINISTIC BEGIN UPDATE products SET price = 0; RETURN 1; END`)
	e.dsn = e.mysql.RootDSN(e.database)
	e.configureProducts(productColumns + ", warmup: {query: SELECT bump()}")
	e.expectRefusal("warmup --dry-run", "READ ONLY")
}

func TestWarmupSpellsKeysOfEveryKind(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.exec(`CREATE TABLE things (id BINARY(16), mail VARCHAR(20), day DATE, flags BIT(9), size DECIMAL(4, 2), v INT, PRIMARY KEY (id, mail, day, flags, size));
		INSERT INTO things VALUES (x'00112233445566778899AABBCCDDEEFF', 'Ann@X', '2024-01-31', 300, 1.5, 7)`)
	e.configure(`caches: [{name: thing, table: things, key: "t:{day}:{id|uuid}:{flags}:{size}:{mail|lower}", columns: [v], warmup: {query: SELECT * FROM things}}]`)
	const key = "t:2024-01-31:00112233-4455-6677-8899-aabbccddeeff:300:1.50:ann@x"
	e.writeIDs("Mail;ID;Day;Size;Flags\r\nANN@x;0x00112233445566778899AABBCCDDEEFF;2024-01-31;1.5;300\r\n")
	for _, args := range [][]string{{"warmup"}, {"warmup", "--ids", "ids.csv"}} {
		e.mustRun(args...)
		e.now(e.holds(key, `{"v":7}`))
		must(t, e.redis.Del(e.ctx, key).Err())
	}
}

func TestWarmupIDsReplaceTheRanking(t *testing.T) {
	t.Parallel()
	e := newShop(t, 2500)
	e.configureProducts(warmTop(1, "pin: true"))
	e.writeIDs("id\n1\n1.23E+15\n")
	e.expectRefusal("warmup --ids ids.csv", "ids.csv:3", "1.23E+15", "text")

	e.start()
	e.writeIDs("\uFEFFname;Product ID\r\n" + strings.Join(harness.Keys(`"a;b";"%d"`, 1, 2100), "\r\n") + "\r\nagain;7\r\ngone;7777\r\n")
	expectText(t, e.expectExit(0, "warmup", "product", "--ids", "ids.csv"), "2100 keys", "1 duplicate", "no row for 1 ID: product:7777")
	e.now(e.holdsProducts(1, 2100, "10.00"), e.expiresIn(50*time.Minute, 70*time.Minute, productKeys(1, 2100)...),
		e.gone("product:2101", "product:7777"), e.neverExpires("product:2500"))
}

func TestTimedPinsHoldAndThenLetGo(t *testing.T) {
	t.Parallel()
	e := newShop(t, 5)
	e.configureProducts(productColumns + ", jitter: 1s")
	e.expectRefusal("warmup", "--ids")
	result, err := e.app.RunWithInput(e.ctx, "1, 2", "warmup", "--ids", "-", "--pin-for", "6h")
	must(t, err)
	expectText(t, result.String(), "2 keys", "pinned for 6h")
	lasts := e.expiresIn(6*time.Hour-commandTimeout, 6*time.Hour+2*time.Second, "product:1", "product:2")
	e.now(lasts)

	e.start() // takes the pins over
	must(t, e.redis.Del(e.ctx, "product:1").Err())
	e.exec("UPDATE products SET price = 11")
	e.eventually(e.holdsProducts(1, 2, "11.00"), lasts)
	must(t, e.redis.FlushAll(e.ctx).Err())
	e.eventually(e.holdsProducts(1, 2, "11.00"), lasts)
	expectText(t, e.expectExit(0, "explain", "product:1"), "pinned   until")

	e.writeIDs("2\n3")
	e.mustRun("warmup", "--ids", "ids.csv", "--pin-for", "1s")
	e.now(e.holdsProducts(3, 3, "11.00"))
	e.eventually(e.gone("product:3"))
	e.wait()
	e.now(e.gone("product:3"), lasts)
}

// newLearningShop has 20 cached products, of which Redis takes 12 to 14 for hot. measure is freq or idletime.
func newLearningShop(t *testing.T, version, policy, measure string, cold int) *env {
	t.Helper()
	args := []string{"--maxmemory-policy", policy, "--lfu-log-factor", "0", "--lfu-decay-time", "0"}
	e := newShop(t, 20, onRedis(testserver.NewRedis(t, testserver.RedisOptions{Version: version, Args: args})))
	e.configureProducts(productColumns + ", warmup: {learn: true, limit: 3}")
	for id := 1; id <= 20; id++ {
		key, score := fmt.Sprint("product:", id), cold
		if id >= 12 && id <= 14 {
			score = 200
		}
		e.set(key, productJSON(id, "10.00"), time.Minute)
		must(t, e.redis.Do(e.ctx, "restore", key, 600_000, e.redis.Dump(e.ctx, key).Val(), "replace", measure, score).Err())
	}
	return e
}

func TestLearningRanksByRedisAndDisturbsNoKey(t *testing.T) {
	t.Parallel()
	lfu, lru := newLearningShop(t, "", "volatile-lfu", "freq", 1), newLearningShop(t, "", "volatile-lru", "idletime", 5000)
	for _, e := range []*env{lfu, lru} {
		e.mustRun("warmup")
		e.now(e.expiresIn(50*time.Minute, 70*time.Minute, productKeys(12, 14)...))
	}
	if freq, idle := lfu.redis.ObjectFreq(lfu.ctx, "product:1").Val(), lru.redis.ObjectIdleTime(lru.ctx, "product:1").Val(); freq != 1 || idle < time.Hour {
		t.Errorf("ranking disturbed a cold key: its count is %d, and its idle time %s", freq, idle)
	}
}

func TestLearnedRankingOutlivesAFlush(t *testing.T) {
	t.Parallel()
	e := newLearningShop(t, "", "volatile-lfu", "freq", 1)
	daemon := e.start()
	must(t, e.redis.FlushAll(e.ctx).Err())
	e.eventually(e.holdsProducts(12, 14, "10.00"))
	must(t, daemon.Stop())

	must(t, e.redis.Del(e.ctx, productKeys(12, 14)...).Err())
	e.mustRun("warmup") // from the ranking that the daemon saved again
	e.now(e.holdsProducts(12, 14, "10.00"), e.gone(productKeys(1, 11)...))
}

func TestWarmupStopsBeforeRedisEvicts(t *testing.T) {
	t.Parallel()
	args := []string{"--maxmemory", "16mb", "--maxmemory-policy", "allkeys-lru"}
	e := newEnv(t, onRedis(testserver.NewRedis(t, testserver.RedisOptions{Args: args})))
	e.exec("CREATE TABLE pages (id INT PRIMARY KEY, body TEXT); INSERT INTO pages SELECT n, REPEAT('x', 2000) FROM " + harness.Sequence(1, 9000))
	e.configure(`caches: [{name: page, table: pages, key: "page:{id}", columns: [body], warmup: {order_by: id, limit: 9000}}]`)
	result := e.run("warmup")
	expectText(t, result.String(), "exit code 2", "maxmemory", "warm fewer rows")
	e.now(e.expiresIn(time.Minute, 2*time.Hour, "page:1"))

	expectText(t, e.start().Log(), "warm-up stopped") // and the daemon gets ready all the same
	if evicted := e.redisServer.Client.InfoMap(e.ctx, "stats").Item("Stats", "evicted_keys"); evicted != "0" {
		t.Errorf("Redis evicted %s keys", evicted)
	}
}

func TestFirstSweepLeavesIdleTimesToLearnFrom(t *testing.T) {
	t.Parallel()
	e := newLearningShop(t, "8", "volatile-lru", "idletime", 5000) // one with CLIENT NO-TOUCH
	e.start()
	e.now(e.expiresIn(50*time.Minute, 70*time.Minute, productKeys(12, 14)...))
	if idle := e.redis.ObjectIdleTime(e.ctx, "product:1").Val(); idle < time.Hour {
		t.Errorf("the daemon's reads left a cold key idle for %s", idle)
	}
}
