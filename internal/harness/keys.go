package harness

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
)

// Keys formats the IDs from first to last, as in Keys("product:%d", 1, 100).
func Keys(format string, first, last int) []string {
	keys := make([]string, 0, last-first+1)
	for id := first; id <= last; id++ {
		keys = append(keys, fmt.Sprintf(format, id))
	}
	return keys
}

// TTLs returns each key's time to live: -1 for none, and -2 for a missing key.
func TTLs(ctx context.Context, client redis.Cmdable, keys []string) ([]time.Duration, error) {
	return askEach(ctx, client, keys, redis.Pipeliner.PTTL)
}

// Values returns each key's string, or "" for a missing key. Unlike MGET, it works on Cluster.
func Values(ctx context.Context, client redis.Cmdable, keys []string) ([]string, error) {
	return askEach(ctx, client, keys, redis.Pipeliner.Get)
}

type reply[T any] interface{ Result() (T, error) }

func askEach[T any, R reply[T]](ctx context.Context, client redis.Cmdable, keys []string,
	ask func(redis.Pipeliner, context.Context, string) R) ([]T, error) {
	pipe := client.Pipeline()
	replies := make([]R, len(keys))
	for i, key := range keys {
		replies[i] = ask(pipe, ctx, key)
	}
	_, err := pipe.Exec(ctx)
	answers := make([]T, len(keys))
	for i := 0; i < len(keys) && (err == nil || errors.Is(err, redis.Nil)); i++ {
		answers[i], err = replies[i].Result()
	}
	if err != nil && !errors.Is(err, redis.Nil) {
		return nil, err
	}
	return answers, nil
}

// Sequence is a subquery whose column n runs from first to last, on every supported server.
func Sequence(first, last int) string {
	const digits = "(SELECT 0 AS d UNION ALL SELECT 1 UNION ALL SELECT 2 UNION ALL SELECT 3 UNION ALL SELECT 4 " +
		"UNION ALL SELECT 5 UNION ALL SELECT 6 UNION ALL SELECT 7 UNION ALL SELECT 8 UNION ALL SELECT 9)"
	sum, tables := fmt.Sprint(first, " + d1.d"), digits+" d1"
	for weight := 10; weight <= last-first; weight *= 10 {
		sum += fmt.Sprintf(" + %d * d%[1]d.d", weight)
		tables += fmt.Sprintf(", %s d%d", digits, weight)
	}
	return fmt.Sprintf("(SELECT %s AS n FROM %s WHERE %[1]s <= %[3]d) seq", sum, tables, last)
}
