package integration

import "testing"

// A build pages through the table by primary key. A row that moves from a later page to one that
// was already read keeps its cache key, so nothing but its event can put it into the new filter.
func TestFilterBuildKeepsARowWhosePrimaryKeyMovesBehindTheScan(t *testing.T) {
	t.Parallel()
	const rows = 21_000 // more than a page
	e := newShop(t, rows)
	proxy := e.throughHoldProxy()
	e.configureUnaudited(`caches: [{name: product, table: products, key: "product:{access_count}", ` + strictFilter + `}]`)
	e.start()

	firstPage := proxy.holdRows("WHERE TRUE ORDER BY `id`")
	finish := e.beginCommand("bloom", "rebuild", "product")
	firstPage.await()
	e.exec("UPDATE products SET id = -1 WHERE id = ?", rows)
	firstPage.release()
	finish()
	e.now(e.filterIsTrusted(), e.readerRejects(0, productKeys(rows, rows)...))
}
