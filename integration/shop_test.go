package integration

import (
	"fmt"
	"testing"

	"github.com/cachesync/cachesync/internal/harness"
)

// newShop is newEnv with a products table of IDs 1 to count. Product n is named pn, costs 10.00,
// is in category n mod 10, and has had n accesses.
func newShop(t testing.TB, count int, options ...envOption) *env {
	t.Helper()
	e := newEnv(t, options...)
	e.exec(`CREATE TABLE products (
		id BIGINT AUTO_INCREMENT PRIMARY KEY, name VARCHAR(100) NOT NULL, price DECIMAL(10, 2) DEFAULT 10,
		category_id INT, access_count INT NOT NULL DEFAULT 0)`)
	if count > 0 {
		e.addProducts(1, count)
	}
	return e
}

func (e *env) addProducts(first, last int) {
	e.t.Helper()
	e.exec("INSERT INTO products SELECT n, CONCAT('p', n), 10, n MOD 10, n FROM " + harness.Sequence(first, last) + " ORDER BY n")
}

// configureProducts configures one cache, product, under product:{id}. Settings are more entries
// of its YAML mapping, separated by commas.
func (e *env) configureProducts(settings string) {
	e.t.Helper()
	e.configure(`caches: [{name: product, table: products, key: "product:{id}", ` + settings + `}]`)
}

// productColumns is the setting under which a product's value is productJSON.
const productColumns = "columns: [id, name, price]"

func productJSON(id int, price string) string {
	return fmt.Sprintf(`{"id":%d,"name":"p%[1]d","price":%q}`, id, price)
}

func productKeys(first, last int) []string { return harness.Keys("product:%d", first, last) }

// holdsProducts checks the values of a range of products that all have one price.
func (e *env) holdsProducts(first, last int, price string) check {
	return func() error {
		keys := productKeys(first, last)
		values, err := harness.Values(e.ctx, e.redis, keys)
		for i, value := range values {
			if want := productJSON(first+i, price); value != want {
				return fmt.Errorf("%s holds %q, want %s", keys[i], value, want)
			}
		}
		return err
	}
}
