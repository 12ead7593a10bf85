package integration

import (
	"fmt"
	"testing"
	"time"
)

const nullMarker = "__NULL__"

func TestDeleteMode(t *testing.T) {
	t.Parallel()
	e := newShop(t, 5)
	e.configureProducts("on_change: delete")
	e.start()
	for _, key := range append(productKeys(1, 5), "product:1:lock", "product:count") {
		e.set(key, "opaque", 0)
	}

	e.exec(`UPDATE products SET price = 11 WHERE id = 1;
		UPDATE products SET access_count = 99 WHERE id = 2;
		DELETE FROM products WHERE id = 3;
		BEGIN; UPDATE products SET price = 11 WHERE id = 4; ROLLBACK`)
	e.wait()
	e.now(e.gone(productKeys(1, 3)...), e.neverExpires("product:4", "product:5", "product:1:lock", "product:count"))
}

func TestRefreshMode(t *testing.T) {
	t.Parallel()
	e := newShop(t, 4)
	e.configureProducts("on_change: refresh, " + productColumns)
	e.start()
	e.set("product:1", productJSON(1, "10.00"), 5*time.Hour)
	e.set("product:2", productJSON(2, "10.00"), 0)
	e.set("product:3", productJSON(3, "10.00"), 0)

	e.exec("UPDATE products SET price = 11.5; DELETE FROM products WHERE id = 3; INSERT INTO products (id, name) VALUES (5, 'p5')")
	e.wait()
	e.now(
		e.holdsProducts(1, 2, "11.50"),
		e.expiresIn(4*time.Hour, 5*time.Hour, "product:1"),
		e.neverExpires("product:2"),
		e.gone(productKeys(3, 5)...),
	)
}

func TestWriteMode(t *testing.T) {
	t.Parallel()
	e := newShop(t, 3)
	e.configureProducts("on_change: write, ttl: 3h, jitter: 1h, " + productColumns)
	e.start()

	e.exec(`UPDATE products SET price = 11 WHERE id = 1;
		INSERT INTO products (id, name, price) VALUES (4, 'é "<&>" 缓存', NULL);
		UPDATE products SET price = 11 WHERE id = 2; DELETE FROM products WHERE id = 2;
		BEGIN; UPDATE products SET price = 11 WHERE id = 3; ROLLBACK`)
	e.wait()
	e.now(
		e.holdsProducts(1, 1, "11.00"),
		e.holds("product:4", `{"id":4,"name":"é \"<&>\" 缓存","price":null}`),
		e.expiresIn(3*time.Hour-commandTimeout, 4*time.Hour, "product:1", "product:4"),
		e.gone("product:2", "product:3"),
	)
}

func TestLastChangeToAKeyWins(t *testing.T) {
	t.Parallel()
	e := newShop(t, 2000)
	e.configureProducts("on_change: write, " + productColumns)
	e.start()

	e.exec("UPDATE products SET price = 11; DELETE FROM products")
	e.addProducts(1, 1500)
	for range 5 {
		e.exec("UPDATE products SET price = price + 1")
	}
	e.wait()
	e.now(e.holdsProducts(1, 1500, "15.00"), e.gone(productKeys(1501, 2000)...))
}

func TestHashValues(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"refresh", "write"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			e := newShop(t, 3)
			e.configureProducts("format: hash, on_change: " + mode + ", " + productColumns)
			e.start()
			for id := 1; id <= 3; id++ {
				must(t, e.redis.HSet(e.ctx, fmt.Sprint("product:", id), "id", id, "name", fmt.Sprint("p", id), "price", "10.00").Err())
			}
			must(t, e.redis.Expire(e.ctx, "product:1", 5*time.Hour).Err())

			e.exec("UPDATE products SET price = IF(id = 1, 11, NULL); DELETE FROM products WHERE id = 3; INSERT INTO products (name) VALUES ('p4')")
			e.wait()
			e.now(
				e.holdsHash("product:1", map[string]string{"id": "1", "name": "p1", "price": "11.00"}),
				e.holdsHash("product:2", map[string]string{"id": "2", "name": "p2"}),
				e.gone("product:3"),
			)
			if mode == "refresh" {
				e.now(e.expiresIn(4*time.Hour, 5*time.Hour, "product:1"), e.neverExpires("product:2"), e.gone("product:4"))
			} else {
				e.now(e.expiresIn(50*time.Minute, 70*time.Minute, "product:4"))
			}
		})
	}
}

func TestEveryKeyOfARowOldAndNew(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.exec(`CREATE TABLE members (org INT, id INT, email VARCHAR(50) UNIQUE, team INT, PRIMARY KEY (org, id));
		INSERT INTO members VALUES (1, 23, 'Ann@example.com', 7), (12, 3, 'bob@example.com', 9)`)
	e.configure(`caches:
		- {name: member, table: members, key: "member:{org}:{id}", on_change: write, columns: [id, team]}
		- {name: email, table: members, key: "email:{email|lower}", on_change: write, columns: [org]}
		- {name: team, table: members, key: "team:{team}:members"}`)
	e.start()
	e.exec("UPDATE members SET org = org + 100")
	e.eventually(e.holds("member:101:23", `{"id":23,"team":7}`), e.holds("email:ann@example.com", `{"org":101}`))
	e.exec("UPDATE members SET team = 5 WHERE id = 23")
	e.wait()
	for _, team := range []string{"team:6:members", "team:8:members"} {
		e.set(team, "[]", 0)
	}

	e.exec("UPDATE members SET id = 24, email = 'Anne@example.com', team = 8 WHERE id = 23")
	e.wait()
	e.now(
		e.gone("member:101:23", "email:ann@example.com", "team:8:members"),
		e.holds("member:101:24", `{"id":24,"team":8}`),
		e.holds("email:anne@example.com", `{"org":101}`),
		e.holds("member:112:3", `{"id":3,"team":9}`),
		e.holds("email:bob@example.com", `{"org":112}`),
		e.holds("team:6:members", "[]"),
	)
}

func TestListKeys(t *testing.T) {
	t.Parallel()
	e := newShop(t, 6)
	e.configure(`caches: [{name: list, table: products, key: "category:{category_id}"}]`)
	e.start()
	changed := []string{"category:1", "category:2", "category:3", "category:4", "category:5", "category:9"}
	for _, key := range append(changed, "category:6") {
		must(t, e.redis.RPush(e.ctx, key, "any type of value").Err())
	}

	e.exec(`UPDATE products SET category_id = 2 WHERE id = 1;
		UPDATE products SET name = 'new' WHERE id = 3;
		UPDATE products SET category_id = NULL WHERE id = 4;
		DELETE FROM products WHERE id = 5;
		INSERT INTO products (name, category_id) VALUES ('listed', 9), ('unlisted', NULL)`)
	e.wait()
	e.now(e.gone(changed...), e.neverExpires("category:6"))
}

func TestUpdateOfAnUnlistedColumnIsSkipped(t *testing.T) {
	t.Parallel()
	e := newShop(t, 3)
	e.configure(`caches:
		- {name: listed, table: products, key: "listed:{id}", columns: [id, name, price]}
		- {name: opaque, table: products, key: "opaque:{id}"}`)
	e.start()
	for id := 1; id <= 2; id++ {
		e.set(fmt.Sprint("listed:", id), productJSON(id, "10.00"), 0)
		e.set(fmt.Sprint("opaque:", id), "opaque", 0)
	}

	e.exec("UPDATE products SET access_count = 99 WHERE id = 1; UPDATE products SET price = 11 WHERE id = 2")
	e.wait()
	e.now(e.holds("listed:1", productJSON(1, "10.00")), e.gone("opaque:1", "listed:2", "opaque:2"))
}

func TestInsertClearsNullMarkers(t *testing.T) {
	t.Parallel()
	e := newShop(t, 0)
	e.configure(`caches:
		- {name: a, table: products, key: "deleted:{id}"}
		- {name: b, table: products, key: "refreshed:{id}", on_change: refresh, columns: [id]}
		- {name: c, table: products, key: "written:{id}", on_change: write, columns: [id]}
		- {name: d, table: products, key: "refreshed-hash:{id}", on_change: refresh, format: hash, columns: [id]}
		- {name: e, table: products, key: "written-hash:{id}", on_change: write, format: hash, columns: [id]}
		- {name: f, table: products, key: "custom:{id}", on_change: refresh, columns: [id], null_marker: nothing}
		- {name: g, table: products, key: "category:{category_id}"}`)
	e.start()
	for _, key := range []string{"deleted:1", "refreshed:1", "written:1", "refreshed-hash:1", "written-hash:1", "category:1", "refreshed:2"} {
		e.set(key, nullMarker, time.Hour)
	}
	e.set("custom:1", "nothing", time.Hour)

	e.addProducts(1, 1)
	e.wait()
	const asJSON = `{"id":1}`
	asHash := map[string]string{"id": "1"}
	e.now(
		e.gone("deleted:1", "category:1"),
		e.holds("written:1", asJSON),
		e.holdsHash("written-hash:1", asHash),
		either(e.gone("refreshed:1"), e.holds("refreshed:1", asJSON)),
		either(e.gone("custom:1"), e.holds("custom:1", asJSON)),
		either(e.gone("refreshed-hash:1"), e.holdsHash("refreshed-hash:1", asHash)),
		e.holds("refreshed:2", nullMarker),
	)
}

func either(first, second check) check {
	return func() error {
		if first() == nil {
			return nil
		}
		return second()
	}
}

func TestOtherTablesChangeNothing(t *testing.T) {
	t.Parallel()
	e, neighbour := newShop(t, 1), newShop(t, 1)
	e.exec("CREATE TABLE products_log LIKE products")
	e.configureProducts("")
	e.start()
	e.set("product:1", "opaque", 0)

	neighbour.exec("UPDATE products SET price = 11")
	e.exec("INSERT INTO products_log SELECT * FROM products")
	e.wait()
	e.now(e.neverExpires("product:1"))
}

func TestBinlogAndSelectGiveTheSameBytes(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.exec(`CREATE TABLE t (id BIGINT UNSIGNED PRIMARY KEY, amount DECIMAL(8, 3), ratio DOUBLE, day DATE, moment DATETIME(3),
		size ENUM('s', 'm'), tags SET('a', 'b'), latin VARCHAR(9) CHARACTER SET latin1, raw VARBINARY(4), nothing INT)`)
	e.configure(`caches: [{name: t, table: t, key: "t:{id}", on_change: write, columns: "*", warmup: {order_by: id, limit: 1}}]`)
	daemon := e.start()
	const key = "t:18446744073709551615"
	const value = `{"id":18446744073709551615,"amount":"-1.500","ratio":0.25,"day":"2024-02-29","moment":"2024-02-29 01:02:03.040",` +
		`"size":"m","tags":"a,b","latin":"€","raw":"AP8=","nothing":null}`

	e.exec(`INSERT INTO t VALUES (18446744073709551615, -1.5, 0.25, '2024-02-29', '2024-02-29 01:02:03.04', 'm', 'b,a', '€', x'00FF', NULL)`)
	e.eventually(e.holds(key, value))

	must(t, daemon.Stop())
	must(t, e.redis.FlushAll(e.ctx).Err())
	e.mustRun("warmup")
	e.now(e.holds(key, value))
}
