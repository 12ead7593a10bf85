package ownlookups

import (
	"fmt"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/internal/testserver"
)

func TestCountsWhatRedisCounts(t *testing.T) {
	ctx, client := t.Context(), testserver.NewRedis(t, testserver.RedisOptions{}).Client
	hitsBefore, missesBefore := Hits(), Misses()
	Watch(client)
	client.Set(ctx, "text", "value", time.Hour)
	client.HSet(ctx, "hash", "field", "value")
	pipe := client.Pipeline()
	for _, reader := range []redis.Cmdable{client, pipe} {
		for _, key := range []string{"text", "hash", "missing"} {
			reader.Get(ctx, key)
			reader.GetRange(ctx, key, 0, 8)
			reader.HGetAll(ctx, key)
			reader.PTTL(ctx, key)
		}
		reader.Scan(ctx, 0, "", 10)
	}
	_, _ = pipe.Exec(ctx) // some replies are errors on purpose

	stats := client.InfoMap(ctx, "stats").Val()["Stats"]
	got, want := fmt.Sprint(Hits()-hitsBefore, Misses()-missesBefore), stats["keyspace_hits"]+" "+stats["keyspace_misses"]
	if got != want {
		t.Errorf("counted hits and misses %s, and Redis %s", got, want)
	}
}
