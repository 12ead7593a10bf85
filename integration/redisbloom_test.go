package integration

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/cachesync/cachesync/internal/testserver"
)

const bfSettings = `bloom: {store: bf, key: product_ids, member: "{id}"}`

func newBFShop(t *testing.T, count int) *env {
	t.Helper()
	e := newShop(t, count, onRedis(testserver.NewRedis(t, testserver.RedisOptions{Version: "kvrocks"})))
	e.configureProducts(bfSettings)
	return e
}

// bfPasses counts the IDs that a bare BF.MEXISTS lets through.
func (e *env) bfPasses(first, last int) (int, error) {
	var members []any
	for id := first; id <= last; id++ {
		members = append(members, strconv.Itoa(id))
	}
	found, err := e.redis.BFMExists(e.ctx, "product_ids", members...).Result()
	return len(slices.DeleteFunc(found, func(passes bool) bool { return !passes })), err
}

func (e *env) bfHolds(first, last int) check {
	return func() error {
		if passes, err := e.bfPasses(first, last); err != nil || passes != last-first+1 {
			return errors.Join(fmt.Errorf("%d of the IDs %d to %d pass BF.EXISTS", passes, first, last), err)
		}
		return nil
	}
}

func TestBFStoreServesBareReaders(t *testing.T) {
	t.Parallel()
	e := newBFShop(t, 3000)
	daemon := e.start()
	e.now(e.bfHolds(1, 3000), e.bfHolds(3001, 4000), e.filterPasses("product", productKeys(1, 3000)...),
		e.filterRejects("product", productKeys(900_001, 901_000)...))
	if passes, err := e.bfPasses(900_001, 910_000); err != nil || passes > 20 {
		t.Errorf("%d of 10,000 absent IDs pass (%v)", passes, err)
	}

	e.exec("INSERT INTO products (id, name) VALUES (500000, 'far'); UPDATE products SET id = 700000 WHERE id = 1")
	e.wait()
	e.now(e.bfHolds(500_000, 500_000), e.bfHolds(700_000, 700_000))
	e.mustRun("verify")

	must(t, daemon.Stop())
	e.now(e.filterPasses("product", productKeys(900_001, 900_100)...))
	e.exec("INSERT INTO products (id, name) VALUES (600000, 'while down')")
	if daemon = e.start(); strings.Contains(daemon.Log(), "filter built") {
		t.Error("the filter was built again after a restart")
	}
	e.now(e.bfHolds(600_000, 600_000), e.filterRejects("product", productKeys(900_001, 900_100)...))
}

func TestBFBuildsSwapInWhole(t *testing.T) {
	t.Parallel()
	e := newBFShop(t, 2000)
	e.start()
	done := make(chan struct{})
	var reader sync.WaitGroup
	reader.Go(func() {
		for {
			select {
			case <-done:
				return
			default:
			}
			if err := e.bfHolds(1901, 2000)(); err != nil {
				t.Error(err)
				return
			}
		}
	})
	defer reader.Wait()
	defer close(done)

	e.exec("DELETE FROM products WHERE id <= 50")
	e.mustRun("bloom", "rebuild", "product")
	e.now(e.filterRejects("product", productKeys(1, 50)...))
	e.addProducts(2001, 30_000) // more than it has room for
	e.wait()
	e.now(e.bfHolds(51, 30_000))
	if passes, err := e.bfPasses(900_001, 910_000); err != nil || passes > 20 {
		t.Errorf("after growing, %d of 10,000 absent IDs pass (%v)", passes, err)
	}
}

func TestLostBFIsRebuiltAndNeverRecreatedByAnAdd(t *testing.T) {
	t.Parallel()
	e := newBFShop(t, 1000)
	e.exec("CREATE TABLE marks (id INT PRIMARY KEY)")
	e.configure(`caches:
		- {name: product, table: products, key: "product:{id}", ` + bfSettings + `}
		- {name: mark, table: marks, key: "mark:{id}", on_change: write, columns: [id]}`)
	daemon := e.start()

	// The lock holds up the rebuild, while the insert's event is handled.
	conn, err := e.db.Conn(e.ctx)
	must(t, err)
	defer func() { _ = conn.Close() }()
	_, err = conn.ExecContext(e.ctx, "LOCK TABLES products WRITE")
	must(t, err)
	must(t, e.redis.Del(e.ctx, "product_ids").Err())
	_, err = conn.ExecContext(e.ctx, "INSERT INTO products (id, name) VALUES (500000, 'far')")
	must(t, err)
	e.exec("INSERT INTO marks VALUES (1)")
	e.eventually(e.holds("mark:1", `{"id":1}`))
	e.now(e.gone("product_ids"), e.filterPasses("product", productKeys(1, 100)...))

	// An application's own add makes a filter of one member, which the fail-open check does not trust.
	must(t, e.redis.BFAdd(e.ctx, "product_ids", "7").Err())
	e.now(e.filterPasses("product", productKeys(1, 100)...))

	_, err = conn.ExecContext(e.ctx, "UNLOCK TABLES")
	must(t, err)
	e.eventually(e.bfHolds(1, 1000), e.bfHolds(500_000, 500_000), e.filterRejects("product", productKeys(900_001, 900_100)...),
		answers(daemon, "/readyz", http.StatusOK))
}

func TestBFStoreIsRefusedWhereItCannotWork(t *testing.T) {
	t.Parallel()
	refused := func(e *env, want string) {
		t.Helper()
		if result := e.run("run"); result.ExitCode != 2 || !strings.Contains(result.Stderr, want) {
			t.Errorf("want exit 2 and %q, got %s", want, result)
		}
	}
	taken := newBFShop(t, 1)
	taken.set("product_ids", "somebody's", 0)
	refused(taken, "not a Bloom filter")
	taken.now(taken.holds("product_ids", "somebody's"))

	plain := newShop(t, 1)
	plain.configureProducts(bfSettings)
	refused(plain, "RedisBloom")
	plain.configureProducts(`bloom: {store: bf, member: "{name}"}`)
	refused(plain, "placeholders")
}
