package sync

import (
	"slices"
	"time"

	"github.com/cachesync/cachesync/binlog"
	"github.com/cachesync/cachesync/schema"
	"github.com/cachesync/cachesync/sync/cache"
	"github.com/cachesync/cachesync/sync/guard"
)

// maxWatches bounds the memory of table names, most of which are not ours.
const maxWatches = 50_000

// follower is the binlog.Handler: it finds the caches that an event concerns. changes.go has what it does to them.
type follower struct {
	s *session
	// replay is set while changes are read a second time, to recheck their keys.
	replay *replay

	view    *view
	watches map[schema.TableName]*watch // nil for a table that is not ours
	last    schema.TableName
	watch   *watch // of last
	unsent  bool

	// For the event at hand:
	onChange    func(*binlog.Change) error
	now         guard.Instant
	trustValues bool
	old, new    []byte
	value       []byte
}

// watch is what one table's rows mean under one view.
type watch struct {
	name     schema.TableName
	table    *schema.Table // nil if its shape is not known
	doubted  bool
	fitted   *binlog.TableMap // the last that was found to fit
	walker   *binlog.Walker
	targets  []*target
	cascades []cache.Cascade
	unsaid   []cache.Scope // by cache: gathered during an event, requested after it
}

// target is one cache of a table.
type target struct {
	*cacheState
	mapping *schema.Mapping
	renders bool // values are worked out from events
	loads   bool // values can be read by SELECT
	sharded bool
	// relevant are the columns of which an update must touch one; nil means any.
	relevant   []int
	softDelete []int
	// scanOrder is the primary key of a filtered table. A row whose one changes may pass a filter build's scan unseen.
	scanOrder []int
	sequence  int    // the auto-increment column that is the key, or -1
	highestID uint64 // in the event at hand
	inserted  uint64
}

func newFollower(s *session, r *replay) *follower {
	f := &follower{s: s, replay: r}
	f.onChange = f.change
	return f
}

// Watches reports whether any cache depends on the table.
func (f *follower) Watches(name schema.TableName) bool { return f.watchOf(name) != nil }

// Idle sends what is queued: nothing more is at hand to batch with it.
func (f *follower) Idle() {
	if f.unsent {
		f.unsent = false
		f.s.queue.ready.ring()
	}
}

func (f *follower) watchOf(name schema.TableName) *watch {
	if v := f.s.shapes.view(); v != f.view || len(f.watches) > maxWatches {
		f.view, f.watches = v, map[schema.TableName]*watch{}
	} else if name == f.last {
		return f.watch
	}
	w, ok := f.watches[name]
	if !ok {
		w = f.newWatch(f.view.Canonical(name))
		f.watches[name] = w
	}
	f.last, f.watch = name, w
	return w
}

func (f *follower) newWatch(name schema.TableName) *watch {
	v := f.view
	if !v.feedsAny(name) && v.Cascades[name] == nil {
		return nil
	}
	w := &watch{name: name, table: v.Tables[name], doubted: v.doubted[name] != 0, cascades: v.Cascades[name], unsaid: make([]cache.Scope, len(v.Caches))}
	if w.table == nil {
		return w
	}
	var keyColumns, valueColumns []int
	for _, c := range f.s.caches {
		bound := v.Caches[c.index]
		if !v.Feeds(name, c.Config) {
			continue
		}
		t := newTarget(c, bound, w.table)
		if w.targets = append(w.targets, t); t.mapping == nil {
			continue
		}
		keyColumns = append(keyColumns, t.mapping.KeyColumns...)
		valueColumns = append(valueColumns, t.softDelete...)
		if t.renders && f.replay == nil {
			valueColumns = append(valueColumns, t.mapping.ValueColumns...)
		}
	}
	for _, cascade := range w.cascades {
		keyColumns = append(keyColumns, cascade.Columns...)
	}
	w.walker = binlog.NewWalker(w.table, distinct(keyColumns), distinct(valueColumns))
	return w
}

func distinct(columns []int) []int { return slices.Compact(slices.Sorted(slices.Values(columns))) }

// newTarget leaves mapping nil if the table lacks what the cache's key needs.
func newTarget(c *cacheState, bound *cache.Bound, table *schema.Table) *target {
	t := &target{cacheState: c, sharded: len(bound.Mappings) > 1, sequence: -1}
	index := slices.IndexFunc(bound.Mappings, func(m *schema.Mapping) bool { return m.Table == table })
	if index < 0 {
		return t
	}
	t.mapping = bound.Mappings[index]
	t.loads = bound.Renders()
	t.renders = t.loads && (c.OnChange != cache.Delete || c.Pins())
	if len(c.Spec.Columns) > 0 && t.mapping.ValueErr == nil && !table.Versioned { // a versioned delete changes only the row's end
		t.relevant = slices.Concat(t.mapping.KeyColumns, t.mapping.ValueColumns)
	}
	if column := table.ColumnIndex(c.Spec.SoftDelete); column >= 0 {
		t.softDelete = []int{column}
	}
	if c.filter != nil {
		t.sequence, t.scanOrder = t.mapping.SequenceColumn(), cache.ScanOrder(t.mapping)
		if t.relevant != nil {
			t.relevant = append(t.relevant, t.scanOrder...)
		}
	}
	return t
}

// Rows queues the writes for one event's rows.
func (f *follower) Rows(rows *binlog.Rows) error {
	w, err := f.readable(rows.Table)
	if w == nil {
		return err
	}
	f.trustValues = !w.doubted && !rows.Unconfirmed && !w.table.Versioned
	f.unsent = true
	f.s.changes.Add(1)

	q := f.s.queue
	q.mu.Lock()
	f.now = f.s.memory.At(time.Now())
	f.s.stride.Changed(f.now.Time)
	damage := w.walker.Walk(rows, f.onChange)
	closed := q.awaitRoom(0)
	q.mu.Unlock()
	if closed != nil {
		return closed
	}

	if damage != nil {
		f.s.log.Warn().Err(damage).Stringer("table", w.name).Msg("cannot decode rows")
		return f.Effect(binlog.Effect{Kind: binlog.Written, Tables: []schema.TableName{w.name}, Cause: "rows that cannot be decoded"})
	}
	f.finishEvent(w)
	if f.replay != nil {
		return f.replay.recheck(false)
	}
	return nil
}

// readable returns the table's watch if its rows can be walked. Rows that do not fit the shape
// mean DDL that was not logged. In a replay they mean DDL that comes later in it.
func (f *follower) readable(tableMap *binlog.TableMap) (*watch, error) {
	w := f.watchOf(tableMap.Name)
	if w == nil || w.fitted == tableMap {
		return w, nil
	}
	if w.table != nil && tableMap.Fits(w.table) {
		w.fitted = tableMap
		return w, nil
	}
	if f.replay != nil {
		return nil, nil
	}
	const cause = "rows that do not fit the table's definition"
	if !w.doubted {
		if err := f.Effect(binlog.Effect{Kind: binlog.Redefined, Tables: []schema.TableName{w.name}, Cause: cause}); err != nil {
			return nil, err
		}
	}
	if err := f.Effect(binlog.Effect{Kind: binlog.Written, Tables: []schema.TableName{w.name}, Cause: cause}); err != nil {
		return nil, err
	}
	// Keys mostly stay in place, and a wrong guess costs a miss; so they need not wait for the sweep.
	if w = f.watchOf(tableMap.Name); w == nil || w.table == nil || !w.doubted {
		return nil, nil
	}
	return w, nil
}

// finishEvent does what needs doing once for an event, and without the queue's lock.
func (f *follower) finishEvent(w *watch) {
	for _, t := range w.targets {
		if t.inserted > 0 {
			t.filter.sawInserts(t.mapping, t.highestID, t.inserted)
			t.highestID, t.inserted = 0, 0
		}
		f.flushUnsaid(w, t.index, "a row's key is not in its event")
	}
	for _, cascade := range w.cascades {
		f.flushUnsaid(w, cascade.Cache, "a foreign key cascade")
	}
}

func (f *follower) flushUnsaid(w *watch, index int, cause string) {
	if scope := w.unsaid[index]; scope != 0 {
		w.unsaid[index] = 0
		f.s.unsaid(f.s.caches[index], scope, cause)
	}
}
