package sweep

import (
	"time"

	"github.com/cachesync/cachesync/schema"
	"github.com/cachesync/cachesync/sync/cache"
)

// Verdict is how a key compares with MySQL.
type Verdict string

// The verdicts.
const (
	Right       Verdict = "right"
	NotCached   Verdict = "not cached"
	Unjudged    Verdict = "cannot be judged"
	Stale       Verdict = "stale value"
	RowGone     Verdict = "stale value: the row is gone"
	WrongMarker Verdict = "wrong null marker"
	MissingPin  Verdict = "missing pinned key"
	ExpiringPin Verdict = "pinned key has a TTL"
	Rejected    Verdict = "row rejected by the filter"
)

// Drift reports whether the verdict is a fault.
func (v Verdict) Drift() bool { return v != Right && v != NotCached && v != Unjudged }

// Evidence is what Redis and MySQL have for a key.
type Evidence struct {
	Key    string
	Entry  cache.Entry
	Row    cache.Row
	Pinned bool
	Until  time.Time // of a pin that ends
}

// Judge compares by meaning. It never finds fault with what it cannot read.
func Judge(c *cache.Bound, e Evidence) Verdict {
	switch {
	case e.Entry.Kind == cache.Missing && e.Pinned && e.Row.Exists && c.Renders():
		return MissingPin
	case e.Entry.Kind == cache.Missing:
		return NotCached
	case !c.KnowsAllKeys():
		return Unjudged
	case e.Entry.Kind == cache.NullMarker && e.Row.Exists:
		return WrongMarker
	case e.Entry.Kind == cache.NullMarker:
		return Right
	case !e.Row.Exists && c.Unique() && c.Claims(e.Key, e.Entry): // a list may well be cached as empty
		return RowGone
	case !e.Row.Exists || !c.Renders():
		return Unjudged
	}
	switch likeness := compare(c, e); {
	case likeness == schema.Foreign && c.OnChange == cache.Delete && !e.Pinned:
		return Unjudged
	case likeness != schema.Same:
		return Stale
	case e.Pinned && e.Entry.ExpiresBefore(e.Until):
		return ExpiringPin
	}
	return Right
}

func compare(c *cache.Bound, e Evidence) schema.Likeness {
	switch format := c.Spec.Format; {
	case e.Entry.Equals(format, e.Row.Value):
		return schema.Same
	case format == schema.Hash && e.Entry.Kind == cache.Hash:
		return c.Mappings[0].CompareHash(e.Row.Value, e.Entry.Fields)
	case format != schema.Hash && e.Entry.Kind == cache.String:
		return c.Mappings[0].CompareJSON(e.Row.Value, []byte(e.Entry.Text))
	}
	return schema.Foreign
}
