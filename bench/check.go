package main

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/internal/harness"
)

const (
	checkedInFull = 200_000 // beyond so many rows, a sample is compared
	checkBatch    = 100
	sampleBatches = 200
)

// span is some of a table's rows, by number.
type span struct {
	table
	first, last int
}

func (s span) count() int { return s.last - s.first + 1 }

// checked returns all of the span in batches, or else both its ends and a seeded sample.
func (s span) checked() iter.Seq2[int, int] {
	if s.count() <= checkedInFull {
		return ranges(s.first, s.last, checkBatch)
	}
	return func(yield func(first, last int) bool) {
		random := rand.New(rand.NewPCG(1, 1))
		starts := []int{s.first, s.last - checkBatch + 1}
		for range sampleBatches {
			starts = append(starts, s.first+random.IntN(s.count()-checkBatch))
		}
		for _, first := range starts {
			if !yield(first, first+checkBatch-1) {
				return
			}
		}
	}
}

// eachBatch calls fn with the keys and rows of each batch that is checked.
func (r *rig) eachBatch(ctx context.Context, s span, fn func(keys []string, rows [][]string) error) error {
	for first, last := range s.checked() {
		var keys []string
		var rows [][]string
		err := r.mysql.eachRow(ctx, s.selectStatement(first, last), func(row []string) error {
			keys, rows = append(keys, s.keyOf(row)), append(rows, slices.Clone(row))
			return nil
		})
		if err != nil {
			return err
		}
		if len(rows) != last-first+1 {
			return fmt.Errorf("%s lacks some of its rows %d to %d", s.name, first, last)
		}
		if err := fn(keys, rows); err != nil {
			return err
		}
	}
	return nil
}

func (r *rig) checkCount(ctx context.Context, pattern string, want int) error {
	count, err := r.redis.countKeys(ctx, pattern)
	if err == nil && count != want {
		return fmt.Errorf("%d keys match %s, not %d", count, pattern, want)
	}
	return err
}

// checkCached makes sure that the span's rows, and no others of its table, are cached with every
// column right. writer is the contender that wrote them.
func (r *rig) checkCached(ctx context.Context, s span, writer string) error {
	if err := r.checkCount(ctx, s.name+":*", s.count()); err != nil {
		return err
	}
	return r.checkValues(ctx, s, writer)
}

func (r *rig) checkValues(ctx context.Context, s span, writer string) error {
	return r.eachBatch(ctx, s, func(keys []string, rows [][]string) error {
		values, err := r.readFields(ctx, s.table, keys)
		if err != nil {
			return err
		}
		for i, row := range rows {
			if !s.holds(values[i], row, writer) {
				return fmt.Errorf("%s: the row %.200q is cached as %.200q", keys[i], row, values[i])
			}
		}
		return nil
	})
}

// readFields returns each key's fields as text. A missing key, or one that is not JSON, has none.
func (r *rig) readFields(ctx context.Context, t table, keys []string) ([]map[string]string, error) {
	fields := make([]map[string]string, len(keys))
	if t.hash {
		pipe := r.redis.Pipeline()
		for _, key := range keys {
			pipe.HGetAll(ctx, key)
		}
		replies, err := pipe.Exec(ctx)
		for i, reply := range replies {
			fields[i] = reply.(*redis.MapStringStringCmd).Val()
		}
		return fields, err
	}
	values, err := harness.Values(ctx, r.redis, keys)
	for i, value := range values {
		var object map[string]json.RawMessage
		_ = json.Unmarshal([]byte(value), &object)
		fields[i] = map[string]string{}
		for name, raw := range object {
			fields[i][name] = strings.Trim(string(raw), `"`) // No table's text needs escapes.
		}
	}
	return fields, err
}

func (t table) holds(fields map[string]string, row []string, writer string) bool {
	for i, c := range t.columns {
		got, want := fields[c.name], row[i]
		switch {
		case c.kind == "JSON" && writer == baselineName: // It writes JSON as a string.
			got = strings.ReplaceAll(got, `\"`, `"`)
		case c.kind == "MEDIUMTEXT" && writer == baselineName: // It takes TEXT for binary.
			want = base64.StdEncoding.EncodeToString([]byte(want))
		}
		if c.kind == "JSON" {
			got, want = strings.ReplaceAll(got, " ", ""), strings.ReplaceAll(want, " ", "")
		}
		if got != want {
			return false
		}
	}
	return len(fields) == len(row)
}

// checkFilter makes sure that a running daemon's filter passes the span's rows, and is in force.
func (r *rig) checkFilter(ctx context.Context, s span) error {
	var present []string
	err := r.eachBatch(ctx, s, func(keys []string, _ [][]string) error {
		present = append(present, keys...)
		return nil
	})
	if err != nil {
		return err
	}
	const farID = 1 << 40
	absent := harness.Keys(s.name+":%d", farID, farID+checkBatch)
	rejected, err := r.app.Rejected(ctx, s.name, slices.Concat(present, absent))
	switch {
	case err != nil:
		return err
	case len(rejected) == 0:
		return errors.New("the filter passes every key")
	case !slices.Contains(absent, rejected[0]):
		return fmt.Errorf("the filter rejects %s, whose row exists", rejected[0])
	}
	return nil
}
