package warmup

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
)

func collectNumbered(t *testing.T, count, size int) *Keys {
	t.Helper()
	keys, err := Collect(func(add func([]byte) error) (err error) {
		for i := 0; i < count && err == nil; i++ {
			err = add(fmt.Appendf(nil, "%0*d", size, i))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = keys.Close() })
	return keys
}

func TestLongRankingSpillsAndFeedsEveryKeyOnce(t *testing.T) {
	const count, size, batch = 10_000, 1000, 300
	keys := collectNumbered(t, count, size)
	if keys.tail.Len() > memoryLimit {
		t.Errorf("%d bytes are held in memory", keys.tail.Len())
	}
	var mu sync.Mutex
	fed := map[string]int{}
	err := keys.Feed(t.Context(), 0, batch, func(_ context.Context, keys []string) error {
		mu.Lock()
		defer mu.Unlock()
		for _, key := range keys {
			fed[key]++
		}
		if len(keys) > batch {
			return fmt.Errorf("a batch of %d", len(keys))
		}
		return nil
	})
	for i := range count {
		if times := fed[fmt.Sprintf("%0*d", size, i)]; times != 1 || err != nil {
			t.Fatalf("key %d was fed %d times: %v", i, times, err)
		}
	}
}

func TestFeedReturnsTheLoadsError(t *testing.T) {
	full := errors.New("full")
	err := collectNumbered(t, 100, 3).Feed(t.Context(), 0, 1, func(context.Context, []string) error { return full })
	if !errors.Is(err, full) {
		t.Errorf("got %v", err)
	}
}

func TestIsQuery(t *testing.T) {
	for text, want := range map[string]bool{
		"select 1": true, "-- hot\n/* rows */ (SELECT 1) UNION (SELECT 2)": true, "WITH a AS (SELECT 1) SELECT * FROM a": true,
		"DELETE FROM t": false, "/* select */ CALL p()": false, "-- select\nSET @a = 1": false, "selected": false,
	} {
		if IsQuery(text) != want {
			t.Errorf("IsQuery(%q) is not %t", text, want)
		}
	}
}
