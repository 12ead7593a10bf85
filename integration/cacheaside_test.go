package integration

import (
	"context"
	"fmt"
	"syscall"
	"testing"

	"github.com/cachesync/cachesync/cacheaside"
	"github.com/cachesync/cachesync/internal/harness"
)

type asideProduct struct {
	ID    int    `json:"id"`
	Name  string `json:"name"`
	Price string `json:"price"`
}

// asideReader reads a shop's products through package cacheaside.
type asideReader struct {
	*env
	*cacheaside.Cache[asideProduct]
}

func (e *env) newAsideReader(options cacheaside.Options[asideProduct]) asideReader {
	e.t.Helper()
	options.Name, options.RedisTimeout, options.LoadTimeout = e.database, harness.Patience, commandTimeout
	cache, err := cacheaside.New(e.redis, options)
	must(e.t, err)
	e.t.Cleanup(cache.Close)
	return asideReader{e, cache}
}

// price returns a product's price, or the error's text. afterSelect runs between a SELECT and its fill.
func (r asideReader) price(id int, afterSelect func()) string {
	product, err := r.Get(r.ctx, fmt.Sprint("product:", id), func(ctx context.Context) (p asideProduct, err error) {
		defer afterSelect()
		err = r.db.QueryRowContext(ctx, "SELECT id, name, price FROM products WHERE id = ?", id).Scan(&p.ID, &p.Name, &p.Price)
		return p, err
	})
	if err != nil {
		return err.Error()
	}
	return product.Price
}

func (r asideReader) reads(id int, want string) check {
	return func() error {
		if got := r.price(id, func() {}); got != want {
			return fmt.Errorf("product %d: got %s, want %s", id, got, want)
		}
		return nil
	}
}

func TestDaemonRefusesTheReadersLateFill(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"delete", "refresh"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			e := newShop(t, 10)
			e.configureProducts("on_change: " + mode + ", " + productColumns)
			e.start()
			r := e.newAsideReader(cacheaside.Options[asideProduct]{})

			selected, changed, done := make(chan struct{}), make(chan struct{}), make(chan struct{})
			go func() {
				defer close(done)
				r.price(1, func() {
					close(selected)
					select {
					case <-changed:
					case <-e.ctx.Done():
					}
				})
			}()
			<-selected
			e.wait() // the daemon has had time to hear of its first lock
			e.exec("UPDATE products SET price = 11 WHERE id = 1")
			e.wait()
			close(changed)
			<-done
			if stats := r.Stats(); stats.RefusedFills != 1 {
				t.Errorf("the fill was not refused: %+v", stats)
			}
			e.now(r.reads(1, "11.00"))
		})
	}
}

func TestReaderFollowsTheDaemonAndItsOwnWrites(t *testing.T) {
	t.Parallel()
	notFound := cacheaside.ErrNotFound.Error()
	e := newShop(t, 10)
	e.configureProducts("on_change: refresh, bloom: {error_rate: 0.000001}, warmup: {order_by: id, limit: 5}, " + productColumns)
	daemon := e.start()
	r := e.newAsideReader(cacheaside.Options[asideProduct]{Filter: "product", LocalPrefix: "product:"})

	e.eventually(func() error {
		if err := r.reads(1, "10.00")(); err != nil || r.Stats().LocalHits > 0 {
			return err
		}
		return fmt.Errorf("no local hit: %+v", r.Stats())
	})
	e.exec("UPDATE products SET price = 11 WHERE id = 1")
	e.eventually(r.reads(1, "11.00"))
	e.now(r.reads(farID, notFound))
	if stats := r.Stats(); stats.Loads != 0 || stats.Rejected != 1 {
		t.Errorf("the daemon's values and filter did not spare every load: %+v", stats)
	}

	daemon.Signal(syscall.SIGSTOP) // its filter stays trusted for a while
	e.exec("UPDATE products SET price = 12 WHERE id = 1")
	e.addProducts(farID, farID)
	must(t, r.Invalidate(e.ctx, "product:1", fmt.Sprint("product:", farID)))
	e.now(r.reads(1, "12.00"), r.reads(farID, "10.00"), e.filterPasses("product", fmt.Sprint("product:", farID)))
}
