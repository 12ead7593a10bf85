package integration

import (
	"sync/atomic"
	"testing"
	"time"
)

// A sweep leaves a rowless key under a shared prefix, as it may be somebody else's. This one the binlog has named.
func TestLateFillOfADeletedRowUnderATextKeyIsRemoved(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"by notice", "after a restart", "by timer"} {
		t.Run(how, func(t *testing.T) {
			t.Parallel()
			e := newEnv(t)
			e.exec("CREATE TABLE users (email VARCHAR(50) COLLATE utf8mb4_bin PRIMARY KEY, plan INT); INSERT INTO users VALUES ('ann@example.com', 1)")
			if how == "by timer" {
				e.refuseTracking()
			}
			e.configureUnaudited(`fill_window: 3s
				caches:
				- {name: delete, table: users, key: "delete:{email}"}
				- {name: refresh, table: users, key: "refresh:{email}", on_change: refresh, columns: [plan]}`)
			daemon := e.start()
			keys := []string{"delete:ann@example.com", "refresh:ann@example.com"}
			e.set(keys[0], `{"plan":1}`, 0)
			e.exec("DELETE FROM users")
			e.eventually(e.gone(keys[0]))
			if how == "after a restart" {
				must(t, daemon.Stop())
			}
			for _, key := range append(keys, "delete:lock", "refresh:lock") {
				e.set(key, `{"plan":1}`, 0)
			}
			if how == "after a restart" {
				e.start()
			}
			e.passBy(time.Now().Add(2*promisedSecond), e.gone(keys...))
			e.now(e.neverExpires("delete:lock", "refresh:lock"))
		})
	}
}

func TestLateFillOfBothKeysOfAMovedRowIsRemoved(t *testing.T) {
	t.Parallel()
	e := newShop(t, 1)
	e.configureUnaudited(`caches: [{name: list, table: products, key: "category:{category_id}:products"}]`)
	e.start()
	e.exec("UPDATE products SET category_id = 2")
	e.wait()
	e.set("category:1:products", "[1]", 0)
	e.set("category:2:products", "[]", 0)
	e.withinASecond(e.gone("category:1:products", "category:2:products"))
}

func TestLateFillAfterAChangeWithoutRowEventsIsRepaired(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]string{"truncate": "TRUNCATE products", "cascade": "DELETE FROM categories"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := newShop(t, 1)
			e.exec(`CREATE TABLE categories (id INT PRIMARY KEY); INSERT INTO categories VALUES (1);
				ALTER TABLE products ADD FOREIGN KEY (category_id) REFERENCES categories (id) ON DELETE CASCADE`)
			e.configureUnaudited(cacheInEachMode)
			e.start()
			e.exec(change)
			e.wait()
			e.fillLate(1)
			e.withinASecond(e.gone("delete:1", "deletehash:1", "refresh:1", "write:1", "hash:1"))
		})
	}
}

func TestLateFillAfterDDLIsRepairedForFewMisses(t *testing.T) {
	t.Parallel()
	e := newShop(t, 2)
	e.configureUnaudited(cacheInEachMode)
	e.start()
	e.exec("ALTER TABLE products MODIFY price DECIMAL(10, 3)")
	e.wait()
	e.fillLate(1)
	e.withinASecond(e.rightInEachMode(1, "10.000"))

	var misses atomic.Int32
	e.repeatInBackground(5*time.Millisecond, func() error {
		return e.readAside(e.db, "delete:2", 2, func(value string) error {
			misses.Add(1)
			return e.redis.Set(e.ctx, "delete:2", value, 0).Err()
		})
	})
	time.Sleep(2 * time.Second)
	if got := misses.Load(); got < 1 || got > 4 { // the window's end is still to come
		t.Errorf("%d misses, want 1 to 4", got)
	}
}
