package load

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cachesync/cachesync/internal/harness"
)

// lookAhead is how far past the highest ID readers may have cached a null marker.
const lookAhead = 100

// Outcome is how Redis compares with MySQL after a run.
type Outcome struct {
	Counts
	Cached    int
	Stale     []string // each describes a key
	Rejected  []string // keys whose row the filter rejects now, or rejected outside its gap
	Filtering bool     // the filter is trusted, so Rejected being empty means something
	LateFills Lifetimes
}

// Err describes the stale keys and rejected rows, if there are any.
func (o Outcome) Err() error {
	var faults []error
	if len(o.Stale) > 0 {
		faults = append(faults, fmt.Errorf("%d of %d keys are stale, such as: %s", len(o.Stale), o.Cached, o.Stale[0]))
	}
	if len(o.Rejected) > 0 {
		faults = append(faults, fmt.Errorf("the filter rejected %d rows, such as %s", len(o.Rejected), o.Rejected[0]))
	}
	return errors.Join(faults...)
}

// Compare checks every key against MySQL. Its error is a server's; it may be called again.
func (l *Load) Compare(ctx context.Context) (Outcome, error) {
	versions, highest, err := l.allVersions(ctx)
	if err != nil {
		return Outcome{}, err
	}
	keys := harness.Keys(keyPrefix+"%d", 1, int(highest)+lookAhead)
	values, err := harness.Values(ctx, l.Redis, keys)
	if err != nil {
		return Outcome{}, err
	}
	absent, err := l.filter.Absent(ctx, l.Redis, keys)
	if err == nil && !slices.Contains(absent, true) { // the first test may only have shown that the layout changed
		absent, err = l.filter.Absent(ctx, l.Redis, keys)
	}
	if err != nil {
		return Outcome{}, err
	}

	o := Outcome{Counts: l.Counts(), LateFills: l.watcher.lifetimes(), Filtering: slices.Contains(absent, true)}
	for key := range l.wronglyRejected.Range {
		o.Rejected = append(o.Rejected, key.(string))
	}
	for i, key := range keys {
		id := int64(i + 1)
		if absent[i] && versions[id] != 0 {
			o.Rejected = append(o.Rejected, key)
		}
		if values[i] == "" {
			continue
		}
		o.Cached++
		if want := cachedValue(id, versions[id]); values[i] != want {
			o.Stale = append(o.Stale, fmt.Sprintf("%s holds %s, want %s", key, values[i], want))
		}
	}
	return o, nil
}

func (l *Load) allVersions(ctx context.Context) (versions map[int64]int64, highest int64, err error) {
	rows, err := l.DB.QueryContext(ctx, "SELECT id, version FROM items")
	if err != nil {
		return nil, 0, err
	}
	defer rows.Close()
	versions, highest = map[int64]int64{}, l.ledger.highestID()
	for rows.Next() {
		var id, version int64
		if err := rows.Scan(&id, &version); err != nil {
			return nil, 0, err
		}
		versions[id], highest = version, max(highest, id)
	}
	return versions, highest, rows.Err()
}
