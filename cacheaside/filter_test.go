package cacheaside

import (
	"testing"

	"github.com/cachesync/cachesync/internal/harness"
)

func TestFilterCostsNoRoundTripAndLeavesNoKeys(t *testing.T) {
	t.Parallel()
	ctx, client := t.Context(), newRedis(t)
	publishFilter(t, client, key)
	client.Set(ctx, key, "one", 0)
	c, trips, keysBefore := open(t, client, options{Filter: "product"}), countTrips(client), client.DBSize(ctx).Val()
	hit := func() { expect(t, c, key, noLoad, "one") }
	absent := func() { expectError(t, c, "p:absent", noLoad, ErrNotFound) }

	absent() // before the layout is known
	equal(t, "an absent key", trips.during(absent), "1 trips, 4 commands")
	for range calmHits {
		hit()
	}
	equal(t, "a hit among hits", trips.during(hit), "1 trips, 1 commands")
	absent() // asked with the lock
	equal(t, "the next absent key", trips.during(absent), "1 trips, 4 commands")

	equal(t, "keys", client.DBSize(ctx).Val(), keysBefore)
	equal(t, "stats", c.Stats(), Stats{Hits: calmHits + 1, Rejected: 4, Misses: 2})
}

func TestCachedValueWinsOverTheFilter(t *testing.T) {
	t.Parallel()
	client := newRedis(t)
	publishFilter(t, client)
	c := open(t, client, options{Filter: "product"})
	expectError(t, c, key, noLoad, ErrNotFound)
	client.Set(t.Context(), key, "one", 0)
	expect(t, c, key, noLoad, "one")
}

func TestMissingFilterPassesAll(t *testing.T) {
	t.Parallel()
	c := open(t, newRedis(t), options{Filter: "product"})
	for _, key := range harness.Keys("p:%d", 1, 3) {
		expect(t, c, key, row(key), key)
	}
}

func TestInvalidateAdmitsANewKeyForEveryReader(t *testing.T) {
	t.Parallel()
	client := newRedis(t)
	publishFilter(t, client)
	reader, writer := open(t, client, options{Filter: "product", LocalPrefix: "p:"}), open(t, client, options{Filter: "product"})
	expectError(t, reader, key, noLoad, ErrNotFound)
	must(t, writer.Invalidate(t.Context(), key))
	publishFilter(t, client) // a build that has not heard of the row
	expectError(t, reader, "p:learns-of-the-build", noRow, ErrNotFound)
	expectError(t, reader, "p:absent", noLoad, ErrNotFound)
	expect(t, reader, key, row("new"), "new")
}
