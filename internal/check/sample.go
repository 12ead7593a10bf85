package check

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/cachesync/cachesync/schema"
	"github.com/cachesync/cachesync/sync/cache"
	"github.com/cachesync/cachesync/sync/sweep"
)

const (
	// searchTime bounds the search for a cache's keys among many others.
	searchTime = 3 * time.Second
	// maxMarkerBytes is the longest value that is taken for an application's null marker, and shown.
	maxMarkerBytes = 16
	// listedDifferences bounds what is said about values whose field names vary.
	listedDifferences = 30
)

var errEnough = errors.New("the sample is complete")

// difference is one way in which cached values are not what cachesync would write. It quotes no row's values.
type difference struct{ what, remedy string }

// sample is the cached values of one cache that have been compared.
type sample struct {
	compared int
	keys     map[difference][]string
}

func (c *checker) checkSample(ctx context.Context, bound *cache.Bound, size int) {
	s := sample{keys: map[difference][]string{}}
	keys, complete, err := c.findKeys(ctx, bound, size)
	if err == nil {
		err = sweep.Paced(ctx, bound, keys, sweep.NewPace(c.options.SweepRate, nil), func(ctx context.Context, keys []string) error {
			return c.compare(ctx, bound, keys, &s)
		})
	}
	switch {
	case err != nil:
		c.add(Warning, bound.Errorf("key", "cannot sample its cached values: %w; run the check again", err))
	case len(keys) == 0 && complete:
		c.addf(OK, "cache %q has no keys of the form %s in Redis", bound.Name, bound.Spec.Key)
	case len(keys) == 0:
		c.addf(OK, "cache %q has no keys among those that %s of searching covered", bound.Name, searchTime)
	case len(s.keys) == 0 && s.compared > 0:
		c.addf(OK, "cache %q: the sampled values (%d) are what cachesync would write", bound.Name, s.compared)
	case len(s.keys) == 0:
		c.addf(OK, "cache %q has keys in Redis, such as %q", bound.Name, keys[0])
	}
	differences := slices.SortedFunc(maps.Keys(s.keys), func(a, b difference) int { return strings.Compare(a.what+a.remedy, b.what+b.remedy) })
	for _, d := range differences[:min(len(differences), listedDifferences)] {
		c.add(Warning, bound.Errorf("columns", "in %d of %d sampled keys, such as %q, %s: %s", len(s.keys[d]), len(keys), s.keys[d][0], d.what, d.remedy))
	}
}

func (c *checker) findKeys(ctx context.Context, bound *cache.Bound, size int) (found []string, complete bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, searchTime)
	defer cancel()
	err = sweep.Walk(ctx, c.redis, bound, sweep.FewAtATime(), 1, func(_ context.Context, keys []string) error {
		if found = append(found, keys...); len(found) >= size {
			return errEnough
		}
		return nil
	})
	deadline, _ := ctx.Deadline()
	if complete = err == nil; errors.Is(err, errEnough) || time.Now().After(deadline) {
		err = nil
	}
	slices.Sort(found)
	found = slices.Compact(found)
	return found[:min(len(found), size)], complete, err
}

func (c *checker) compare(ctx context.Context, bound *cache.Bound, keys []string, s *sample) error {
	reader := &cache.Config{Spec: schema.Spec{Format: schema.Hash}, NullMarker: bound.NullMarker} // reads hashes and strings
	entries, err := reader.Read(ctx, c.redis.Client, keys, false)
	if err != nil {
		return err
	}
	rowless := map[string]cache.Entry{}
	for i, key := range keys {
		if entries[i].Kind != cache.Missing && entries[i].Kind != cache.NullMarker {
			rowless[key] = entries[i]
		}
	}
	columns := schema.KeysOnly
	if bound.Renders() {
		columns = schema.WithValues
	}
	for _, mapping := range bound.Mappings {
		err := mapping.Lookup(ctx, c.mysql.DB, keys, columns, func(i int, row schema.Row) error {
			key := keys[i]
			entry, cached := rowless[key]
			if delete(rowless, key); cached && bound.Renders() {
				s.compared++
				for _, d := range differences(bound.Spec, mapping.Table, row, entry) {
					s.keys[d] = append(s.keys[d], key)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	for _, key := range slices.Sorted(maps.Keys(rowless)) {
		if entry := rowless[key]; entry.Kind == cache.String && len(entry.Text) <= maxMarkerBytes && bound.Unique() && !bound.SharesPrefix() {
			d := difference{fmt.Sprintf("a key without a row holds %q", entry.Text), fmt.Sprintf("if that marks a missing row, set null_marker: %q", entry.Text)}
			s.keys[d] = append(s.keys[d], key)
		}
	}
	return nil
}
