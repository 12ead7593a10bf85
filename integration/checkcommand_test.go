package integration

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cachesync/cachesync/internal/harness"
	"github.com/cachesync/cachesync/internal/testserver"
)

func decodeOutput[T any](t testing.TB, output string) (result T) {
	t.Helper()
	if err := json.Unmarshal([]byte(output), &result); err != nil {
		t.Fatalf("%v:\n%s", err, output)
	}
	return result
}

// checkFindings runs check, and returns its messages by level.
func (e *env) checkFindings(code int) map[string]string {
	e.t.Helper()
	type report struct {
		Findings []struct{ Level, Message string }
	}
	messages := map[string]string{}
	for _, finding := range decodeOutput[report](e.t, e.expectExit(code, "check", "--json")).Findings {
		messages[finding.Level] += finding.Message + "\n"
	}
	return messages
}

func daemonPrinted(daemon *harness.Daemon, text string) check {
	return func() error {
		if !strings.Contains(daemon.Log(), text) {
			return fmt.Errorf("%q is missing from:\n%s", text, daemon.Log())
		}
		return nil
	}
}

func TestCheckReportsEveryProblemAtOnce(t *testing.T) {
	t.Parallel()
	server := ownMySQL(t, "--binlog-format=MIXED", "--binlog-row-image=MINIMAL", "--loose-binlog-expire-logs-seconds=600")
	e := newShop(t, 1, onMySQL(server), onRedis(testserver.NewRedis(t, testserver.RedisOptions{Args: []string{"--maxmemory", "64mb"}})))
	e.exec(`CREATE TABLE hidden (id INT PRIMARY KEY, v INT); REVOKE SELECT, REPLICATION SLAVE ON *.* FROM cdc;
		GRANT SELECT ON products TO cdc; GRANT INSERT ON hidden TO cdc`)
	e.configure(`caches:
		- {name: a, table: hidden, key: "a:{id}"}
		- {name: b, table: products, key: "b:{name}", columns: [colour]}
		- {name: c, table: products, key: "c:{id}", columns: [size], warmup: {query: SELECT hits FROM products}}
		- {name: d, table: goods, key: "d:{id}"}`)
	fromMySQL := []string{"binlog_format = 'ROW'", "GRANT REPLICATION SLAVE", "hidden", "{name|lower}", "colour", "size", "hits", "goods"}
	found := e.checkFindings(1)
	expectText(t, found["error"], fromMySQL...)
	expectText(t, found["warning"], "binlog_row_image = 'FULL'", "noeviction", "CONFIG SET maxmemory-policy")
	if server.Version != "5.7" { // which counts retention in whole days
		expectText(t, found["warning"], "SET GLOBAL binlog_expire_logs_seconds")
	}
	e.now(e.nothingWritten)

	e.redisServer.Stop()
	expectText(t, e.expectExit(1, "check"), append(fromMySQL, "redis.url")...)
	e.configure("caches: [")
	e.expectExit(2, "check")
}

func TestCheckJudgesRedisWithoutMySQL(t *testing.T) {
	t.Parallel()
	e := newShop(t, 1)
	must(t, e.redis.Do(e.ctx, "acl", "setuser", "app", "on", ">pw", "~cachesync:*", "&*", "+@all", "-client").Err())
	e.dsn, e.redisURL = strings.Replace(e.dsn, "cdc:cdc", "cdc:wrong", 1), strings.Replace(e.redisURL, "//", "//app:pw@", 1)
	e.configureProducts("")
	found := e.checkFindings(1)
	expectText(t, found["error"], "mysql.dsn", "~product:*")
	expectText(t, found["warning"], "CLIENT TRACKING")
	e.now(e.nothingWritten)
}

func TestWarningsPassCheckAndAreLoggedOnce(t *testing.T) {
	t.Parallel()
	e := newShop(t, 1)
	e.exec(`CREATE TABLE users (id INT PRIMARY KEY, login VARCHAR(9) COLLATE utf8mb4_bin UNIQUE, password TEXT, product_id BIGINT,
		FOREIGN KEY (product_id) REFERENCES products (id) ON DELETE CASCADE)`)
	e.configure(`caches:
		- {name: user, table: users, key: "user:{id}", on_change: refresh, columns: "*"}
		- {name: login, table: users, key: "login:{login|lower}"}
		- {name: list, table: products, key: "category:{category_id}"}`)
	expectText(t, e.checkFindings(0)["warning"], "secret to Redis (password)", "cascade", "{login|exact}", "owns_prefix", "ADD INDEX (`category_id`)")

	daemon := e.start()
	e.eventually(daemonPrinted(daemon, "ADD INDEX"))
	must(t, e.redis.ClientKillByFilter(e.ctx, "type", "normal").Err())
	e.eventually(daemonPrinted(daemon, "retrying"))
	e.wait()
	if count := strings.Count(daemon.Log(), "ADD INDEX"); count != 1 {
		t.Errorf("the warning was logged %d times", count)
	}
}

func TestCheckSaysWhichValueOptionsMatchTheApplication(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.exec(`CREATE TABLE items (id INT PRIMARY KEY, name TEXT, unit_price DECIMAL(6, 2), in_stock TINYINT(1), seen DATETIME, stock INT, note TEXT);
		INSERT INTO items VALUES (1, 'Oak table', 19.90, 1, '2024-01-31 12:00:00', 7, 'private')`)
	e.dsn += "?time_zone=%27%2B00%3A00%27"
	const cached = `{"id": 1, "title": "Oak table", "unitPrice": 19.9, "inStock": true, "seen": "2024-01-31T12:00:00.000Z", "stock": 7}`
	e.set("item:1", cached, time.Hour)
	e.set("item:2", "nil", time.Hour)
	const head = `caches: [{name: item, table: items, key: "item:{id}", on_change: refresh, `
	e.configure(head + "columns: [id, name, unit_price, in_stock, seen, note]}]")
	warnings := e.checkFindings(0)["warning"]
	expectText(t, warnings, `"item:1"`, `"unitPrice"`, "rename: {name: title}", "field_case: camel", "decimals: number", "tinyint1: boolean",
		"times: rfc3339", "add stock to columns", "remove note from columns", `null_marker: "nil"`)
	expectNoText(t, warnings, "Oak", "private")
	e.now(e.holds("item:1", cached))

	e.configure(head + `columns: [id, name, unit_price, in_stock, seen, stock], rename: {name: title}, field_case: camel,
		decimals: number, tinyint1: boolean, times: rfc3339, null_marker: nil}]`)
	if found := e.checkFindings(0); found["warning"] != "" || !strings.Contains(found["ok"], "what cachesync would write") {
		t.Errorf("after following the advice: %v", found)
	}

	e.exec("INSERT INTO items (id) VALUES (3), (4); UPDATE items SET stock = 8 WHERE id = 1")
	e.set("item:3", `O:4:"Item":0:{}`, time.Hour)
	must(t, e.redis.HSet(e.ctx, "item:4", "id", 4).Err())
	expectText(t, e.checkFindings(0)["warning"], `field "stock" differs`, "on_change: delete", "format: hash")
}

func TestDryRunFollowsTheBinlogAndWritesNothing(t *testing.T) {
	t.Parallel()
	e := newShop(t, 3)
	e.configureProducts("on_change: write, columns: [colour]")
	e.expectRefusal("run --dry-run", "colour")

	e.configureProducts("on_change: write, bloom: true, " + warmTop(2, "pin: true"))
	daemon, err := e.app.Launch("--dry-run")
	must(t, err)
	t.Cleanup(daemon.Kill)
	e.eventually(daemonPrinted(daemon, "following"))
	expectText(t, daemon.Log(), "product:{id}", "write every changed row", "Bloom filter", "2 keys, pinned")
	e.exec("UPDATE products SET price = 11 WHERE id = 1; DELETE FROM products WHERE id = 2")
	e.eventually(daemonPrinted(daemon, "would write product:1"), daemonPrinted(daemon, "would delete product:2"))
	e.exec("TRUNCATE products")
	e.eventually(daemonPrinted(daemon, "would sweep product"))
	must(t, daemon.Stop())
	e.now(daemon.Fault, e.nothingWritten)
}

func TestCheckCoversEveryShard(t *testing.T) {
	t.Parallel()
	cluster := testserver.NewCluster(t, testserver.ClusterOptions{})
	e := newShop(t, 30, onTopology("cluster", cluster.URL(), cluster.Client))
	e.configureProducts(productColumns)
	for id := 1; id <= 30; id++ {
		e.set(fmt.Sprint("product:", id), productJSON(id, "10.00"), time.Hour)
	}
	if found := e.checkFindings(0); found["warning"] != "" || !strings.Contains(found["ok"], "sampled values (30)") {
		t.Errorf("%v", found)
	}
}

func TestCheckRefusesARedisReplica(t *testing.T) {
	t.Parallel()
	e := newShop(t, 1)
	must(t, e.redisServer.Follow(e.ctx, testserver.NewRedis(t, testserver.RedisOptions{})))
	e.configureProducts("")
	expectText(t, e.checkFindings(1)["error"], "read-only replica")
}
