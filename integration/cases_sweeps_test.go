package integration

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cachesync/cachesync/internal/harness"
)

// newSweptShop caches count products as opaque values, under a daemon that sweeps rate keys a second.
// A second cache, mirror, is fed by a table of its own.
func newSweptShop(t *testing.T, count, rate int) (*env, *harness.Daemon) {
	e := newShop(t, 0)
	e.exec("CREATE TABLE mirrored (id INT PRIMARY KEY)")
	e.addProducts(1, count)
	const caches = `caches: [{name: product, table: products, key: "product:{id}"},
		  {name: mirror, table: mirrored, key: "mirror:{id}", on_change: write, columns: [id]}]`
	e.configure(caseSettings + caches)
	must(t, e.start().Stop())
	// The guard repairs, at its own pace, any fill whose notice comes after a change. These send none.
	e.fillOpaque(productKeys(1, count))
	e.configure(caseSettings + fmt.Sprintf("sweep: {rate: %d}\n", rate) + caches)
	return e, e.start()
}

// fillOpaque caches those of the keys that are missing, and returns how many those were.
func (e *env) fillOpaque(keys []string) (misses int) {
	e.t.Helper()
	values, err := harness.Values(e.ctx, e.redis, keys)
	must(e.t, err)
	pipe := e.redis.Pipeline()
	for i, value := range values {
		if value == "" {
			pipe.Set(e.ctx, keys[i], "opaque", time.Hour)
			misses++
		}
	}
	_, err = pipe.Exec(e.ctx)
	must(e.t, err)
	return misses
}

func (e *env) countCachedProducts() int {
	e.t.Helper()
	keys, err := e.redis.Keys(e.ctx, "product:*").Result()
	must(e.t, err)
	return len(keys)
}

func TestSweepIsPacedAndLetsTheStreamPass(t *testing.T) {
	t.Parallel()
	const count, rate = 3000, 100
	e, _ := newSweptShop(t, count, rate)
	began := time.Now()
	e.exec("TRUNCATE products; INSERT INTO mirrored VALUES (1)")
	e.eventually(e.holds("mirror:1", `{"id":1}`))

	var swept int
	e.eventually(func() error {
		if swept = count - e.countCachedProducts(); swept < rate {
			return fmt.Errorf("only %d keys are swept", swept)
		}
		return nil
	})
	if allowed := rate * (time.Since(began).Seconds() + 0.2); float64(swept) > allowed {
		t.Errorf("%d keys are swept, and the rate allows %.0f", swept, allowed)
	}
	e.exec("INSERT INTO mirrored VALUES (2)")
	e.eventually(e.holds("mirror:2", `{"id":2}`))
	if e.countCachedProducts() == 0 {
		t.Error("the stream waited for the sweep to end")
	}
}

func TestSweepSurvivesARestart(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*harness.Daemon) error{
		"stop": (*harness.Daemon).Stop,
		"kill": func(d *harness.Daemon) error { d.Kill(); return nil },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const count = 2000
			e, daemon := newSweptShop(t, count, 50)
			e.exec("TRUNCATE products")
			// Once the checkpoint has left the statement and its fill window behind, only it knows of the sweep.
			e.eventually(func() error {
				if left := e.countCachedProducts(); left > count-150 {
					return fmt.Errorf("%d keys are left", left)
				}
				return nil
			})
			must(t, end(daemon))
			if e.countCachedProducts() == 0 {
				t.Fatal("the sweep ended before the daemon did")
			}
			e.configure(caseSettings + `caches: [{name: product, table: products, key: "product:{id}"}]`)
			e.start()
			e.now(e.gone(productKeys(1, count)...))
		})
	}
}

func TestSteadyCascadesLeaveTheCacheFull(t *testing.T) {
	t.Parallel()
	for _, action := range []struct{ name, onDelete string }{{"deleted", "CASCADE"}, {"changed", "SET NULL"}} {
		t.Run(action.name, func(t *testing.T) {
			t.Parallel()
			const count, rounds = 300, 10
			e := newShop(t, count)
			e.exec(`UPDATE products SET category_id = id;
				CREATE TABLE categories (id INT PRIMARY KEY); INSERT INTO categories SELECT id FROM products;
				ALTER TABLE products ADD FOREIGN KEY (category_id) REFERENCES categories (id) ON DELETE ` + action.onDelete)
			e.configure(`audit: {rate: 0}` + "\n" + `caches: [{name: product, table: products, key: "product:{id}"}]`)
			e.start()
			e.fillOpaque(productKeys(1, count))

			bystanders, misses := productKeys(rounds+1, count), 0
			for id := 1; id <= rounds; id++ {
				e.exec("DELETE FROM categories WHERE id = ?", id)
				e.wait()
				e.now(e.gone(productKeys(id, id)...))
				misses += e.fillOpaque(bystanders)
			}
			// The first cascade that changes rows costs each key its sweep, and the guard's distrust of the next fill.
			if allowed := map[string]int{"deleted": 0, "changed": 2 * len(bystanders)}[action.name]; misses > allowed {
				t.Errorf("%d cascades cost %d other keys %d misses, want at most %d", rounds, len(bystanders), misses, allowed)
			}
		})
	}
}

func TestReplicaThatLogsNoUpdatesIsRefused(t *testing.T) {
	t.Parallel()
	e := newShop(t, 0, onMySQL(ownMySQL(t)))
	replica, err := e.mysql.StartReplica(e.ctx, "--log-slave-updates=OFF")
	must(t, err)
	t.Cleanup(replica.Close)
	must(t, replica.CatchUp(e.ctx, e.mysql))
	e.dsn = replica.DSN(e.database)
	e.configureProducts("on_change: delete")
	if result := e.run("run"); result.ExitCode != 2 || !strings.Contains(result.Stderr, "_updates=ON") {
		t.Errorf("got %s", result)
	}
}
