package cacheaside

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/internal/harness"
)

type product struct {
	ID    int    `json:"id"`
	Name  string `json:"name"`
	Price string `json:"price"`
}

func TestValuesArePlainJSON(t *testing.T) {
	t.Parallel()
	ctx, client := t.Context(), newRedis(t)
	c := openTyped(t, client, Options[product]{})
	load := func(context.Context) (product, error) { return product{1, "a<b", "9.90"}, nil }

	_, err := c.Get(ctx, key, load)
	must(t, err)
	equal(t, "stored", client.Get(ctx, key).Val(), `{"id":1,"name":"a<b","price":"9.90"}`)
	equal(t, "keys", client.DBSize(ctx).Val(), 1)

	client.Set(ctx, key, `{"id": 1, "name": "theirs"}`, 0)
	got, err := c.Get(ctx, key, load)
	must(t, err)
	equal(t, "another application's value", got, product{ID: 1, Name: "theirs"})
	equal(t, "stats", c.Stats(), Stats{Hits: 1, Misses: 1, Loads: 1})

	client.Set(ctx, key, "<html>", 0)
	client.HSet(ctx, "p:2", "id", 2)
	for key, want := range map[string]string{key: "one format", "p:2": "format: json"} {
		if _, err := c.Get(ctx, key, load); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error about %s", key, err, want)
		}
	}
	equal(t, "the foreign value", client.Get(ctx, key).Val(), "<html>")
}

func TestAbsentRowsGetANullMarker(t *testing.T) {
	t.Parallel()
	ctx, client := t.Context(), newRedis(t)
	c := open(t, client, options{Grace: time.Hour})
	for key, cause := range map[string]error{"p:1": ErrNotFound, "p:2": fmt.Errorf("scan: %w", sql.ErrNoRows)} {
		expectError(t, c, key, failing(cause), ErrNotFound)
		expectError(t, c, key, noLoad, ErrNotFound)
		equal(t, "stored", client.Get(ctx, key).Val(), "__NULL__")
		if ttl := client.PTTL(ctx, key).Val(); ttl < 30*time.Second || ttl > time.Minute {
			t.Errorf("the marker lives %s", ttl)
		}
	}
	equal(t, "stats", c.Stats(), Stats{NullHits: 2, Misses: 2, Loads: 2})

	if _, err := c.Get(ctx, "p:3", row("__NULL__")); err == nil || !strings.Contains(err.Error(), "NullMarker") {
		t.Errorf("a value that is the marker gave %v", err)
	}
	equal(t, "keys", client.DBSize(ctx).Val(), 2)
}

func TestInvalidKeysReachNothing(t *testing.T) {
	t.Parallel()
	client := newRedis(t)
	c, trips := open(t, client, options{Valid: func(key string) bool { return key != "p:-1" }}), countTrips(client)
	equal(t, "traffic", trips.during(func() { expectError(t, c, "p:-1", noLoad, ErrInvalidKey) }), "0 trips, 0 commands")
	expect(t, c, key, row("one"), "one")
	equal(t, "invalid", c.Stats().Invalid, 1)
}

func TestTTLsAreSpreadOverTheJitter(t *testing.T) {
	t.Parallel()
	client, keys := newRedis(t), harness.Keys("p:%d", 1, 600)
	_, err := open(t, client, options{TTL: 60 * time.Hour}).GetMany(t.Context(), keys, echo)
	must(t, err)
	ttls, err := harness.TTLs(t.Context(), client, keys)
	must(t, err)
	perHour := map[int]int{}
	for _, ttl := range ttls {
		perHour[min(int((ttl+harness.Patience).Hours()), 69)]++
	}
	equal(t, "hours", fmt.Sprint(slices.Sorted(maps.Keys(perHour))), "[60 61 62 63 64 65 66 67 68 69]")
	if most := slices.Max(slices.Collect(maps.Values(perHour))); most > 120 || slices.Max(ttls) > 70*time.Hour {
		t.Errorf("keys per hour: %v; the longest TTL is %s", perHour, slices.Max(ttls))
	}
}

// echo is a batch load in which each row is its key.
func echo(_ context.Context, keys []string) (map[string]string, error) {
	rows := map[string]string{}
	for _, key := range keys {
		rows[key] = key
	}
	return rows, nil
}

func TestGetManyLoadsOnlyWhatIsMissing(t *testing.T) {
	t.Parallel()
	ctx, client := t.Context(), newRedis(t)
	publishFilter(t, client, "p:new", "p:deleted")
	client.MSet(ctx, "p:cached", "cached", "p:null", "__NULL__")
	c := open(t, client, options{Filter: "product", Valid: func(key string) bool { return key != "bad" }})
	keys := []string{"p:cached", "p:new", "bad", "p:null", "p:new", "p:deleted", "p:absent"}

	var asked []string
	get := func() {
		got, err := c.GetMany(ctx, keys, func(_ context.Context, keys []string) (map[string]string, error) {
			asked = append(asked, keys...)
			return map[string]string{"p:new": "new", "p:unasked": "extra"}, nil
		})
		must(t, err)
		equal(t, "values", fmt.Sprint(got), "map[p:cached:cached p:new:new]")
	}
	get()
	equal(t, "second traffic", countTrips(client).during(get), "1 trips, 20 commands")
	equal(t, "loaded", fmt.Sprint(asked), "[p:new p:deleted]")
	equal(t, "keys left", client.Exists(ctx, "p:absent", "p:unasked").Val(), 0)
}

func TestGetManyReturnsWhatItHasWithAnError(t *testing.T) {
	t.Parallel()
	client := newRedis(t)
	client.Set(t.Context(), key, "one", 0)
	got, err := open(t, client, options{}).GetMany(t.Context(), []string{key, "p:2"},
		func(context.Context, []string) (map[string]string, error) { return nil, sql.ErrConnDone })
	is(t, err, sql.ErrConnDone)
	equal(t, "values", fmt.Sprint(got), "map[p:1:one]")
}

func TestGetManyLoadsItsOwnKeysBeforeItWaits(t *testing.T) {
	t.Parallel()
	ctx, client := t.Context(), newRedis(t)
	finish := stall(t, open(t, client, options{}), key, "theirs")
	answer := make(chan string)
	c := open(t, client, options{})
	go func() { answer <- fmt.Sprint(c.GetMany(ctx, []string{key, "p:2"}, echo)) }()
	until(t, "the free key is stored", func() bool { return client.Exists(ctx, "p:2").Val() == 1 })
	finish()
	equal(t, "answer", <-answer, "map[p:1:theirs p:2:p:2] <nil>")
}

func TestNewNamesEveryProblem(t *testing.T) {
	t.Parallel()
	replicas := redis.NewClusterClient(&redis.ClusterOptions{RouteRandomly: true})
	defer replicas.Close()
	_, err := New(replicas, options{Filter: "product:{id}", TTL: 3600, Grace: -time.Second, LoadsPerSecond: -1, Encode: encodeJSON[string]})
	for _, want := range []string{"Name is empty", "Filter is", "TTL is 3.6µs", "Grace is -1s", "LoadsPerSecond", "Decode", "replicas"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q is not in: %v", want, err)
		}
	}
}

func TestCloseCancelsLoads(t *testing.T) {
	t.Parallel()
	client := newRedis(t)
	c := open(t, client, options{LocalPrefix: "p:", LoadTimeout: time.Hour})
	expectError(t, c, key, func(ctx context.Context) (string, error) {
		c.Close()
		<-ctx.Done()
		return "", ctx.Err()
	}, context.Canceled)
	expectError(t, c, key, noLoad, ErrClosed)
	equal(t, "keys", client.DBSize(t.Context()).Val(), 0)
	until(t, "the tracking connection is gone", func() bool { return len(client.PubSubChannels(t.Context(), "*").Val()) == 0 })
}

func TestUsersDoNotBuildTheDaemon(t *testing.T) {
	t.Parallel()
	output, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").Output()
	must(t, err)
	for _, unwanted := range []string{"mysql", "cachesync/binlog", "cachesync/schema", "cachesync/sync", "redisconn", "zerolog"} {
		if strings.Contains(string(output), unwanted) {
			t.Errorf("cacheaside depends on %s", unwanted)
		}
	}
}
