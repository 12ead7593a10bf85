package sweep

import (
	"context"
	"slices"

	"github.com/cachesync/cachesync/bloomstore"
	"github.com/cachesync/cachesync/sync/cache"
)

// FilterTest says which keys a filter rejects.
type FilterTest func(ctx context.Context, keys []string) ([]bool, error)

// InMemory tests keys against a copy of a filter.
func InMemory(filter *bloomstore.Filter) FilterTest {
	return func(_ context.Context, keys []string) ([]bool, error) {
		rejected := make([]bool, len(keys))
		for i, key := range keys {
			rejected[i] = !filter.Has([]byte(key))
		}
		return rejected, nil
	}
}

// Filter looks for existing rows that the filter rejects, and returns how many rows it tested.
// quick, if set, screens them, and may be out of date; reader has the last word.
func (v *Verifier) Filter(ctx context.Context, reader cache.FilterReader, quick FilterTest) (int, error) {
	rejects := func(ctx context.Context, keys []string) ([]bool, error) {
		return reader.Absent(ctx, v.Redis.Client, keys)
	}
	if quick == nil {
		quick = rejects
	}
	var batch, suspects []string
	screen := func() error {
		rejected, err := quick(ctx, batch)
		for i, is := range rejected {
			if is && len(suspects) < maxSuspects {
				suspects = append(suspects, batch[i])
			}
		}
		batch = batch[:0]
		return err
	}
	rows := 0
	err := v.Cache.ScanKeys(ctx, v.DB, v.Pace.stride, func(key []byte) error {
		if rows, batch = rows+1, append(batch, string(key)); len(batch) == cache.MaxBatchKeys {
			return screen()
		}
		return nil
	})
	if err == nil && len(batch) > 0 {
		err = screen()
	}
	if err != nil || len(suspects) == 0 {
		return rows, err
	}
	if err := v.pause(ctx); err != nil {
		return rows, err
	}
	var findings []Finding
	for keys := range slices.Chunk(suspects, cache.MaxBatchKeys) {
		rejected, err := rejects(ctx, keys)
		if err != nil {
			return rows, err
		}
		existing, err := v.Cache.Exists(ctx, v.DB, keys)
		if err != nil {
			return rows, err
		}
		for i, key := range keys {
			if rejected[i] && existing[key] {
				findings = append(findings, Finding{key, Rejected})
				delete(existing, key) // a list's key comes once for each row
			}
		}
	}
	return rows, v.report(ctx, findings)
}
