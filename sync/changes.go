package sync

import (
	"bytes"
	"strconv"
	"time"

	"github.com/cachesync/cachesync/binlog"
	"github.com/cachesync/cachesync/internal/fillkey"
	"github.com/cachesync/cachesync/schema"
	"github.com/cachesync/cachesync/sync/cache"
	"github.com/cachesync/cachesync/sync/guard"
	"github.com/cachesync/cachesync/sync/writer"
)

// change applies one row's change to every cache of its table. It runs under queue.mu, and is the hot path.
func (f *follower) change(change *binlog.Change) error {
	w := f.watch
	for _, t := range w.targets {
		if t.mapping == nil {
			w.unsaid[t.index] |= cache.Anything
		} else if t.relevant == nil || w.doubted || change.Touches(t.relevant) {
			w.unsaid[t.index] |= f.changeKeys(t, change)
		}
	}
	for _, cascade := range w.cascades {
		w.unsaid[cascade.Cache] |= f.cascade(cascade, change)
	}
	return nil
}

func (f *follower) cascade(cascade cache.Cascade, change *binlog.Change) cache.Scope {
	switch {
	case change.Before == nil:
		return 0
	case change.After == nil:
		return cascade.OnDelete
	case f.watch.table.Versioned: // whose deletes are logged as updates
		return cascade.OnDelete | cascade.OnUpdate
	case !f.watch.doubted && !change.Touches(cascade.Columns):
		return 0
	}
	for _, column := range cascade.Columns {
		f.s.caches[cascade.Cache].rekeys.Count(change.After[column])
	}
	return cascade.OnUpdate
}

// changeKeys handles the row's old key and its new one. It returns what a sweep must find out instead.
func (f *follower) changeKeys(t *target, change *binlog.Change) (unsaid cache.Scope) {
	rekeyed := change.Touches(t.mapping.KeyColumns)
	oldState, newState := schema.KeyNone, schema.KeyNone
	if change.After != nil {
		f.new, newState = t.mapping.AppendKey(f.new[:0], change.After)
	}
	if change.Before != nil && rekeyed {
		f.old, oldState = t.mapping.AppendKey(f.old[:0], change.Before)
	}
	if oldState == schema.KeyUnknown || newState == schema.KeyUnknown {
		unsaid = cache.Anything
	}
	moved := t.scanOrder != nil && change.Touches(t.scanOrder)
	if newState == schema.KeyUnknown && (rekeyed || moved) {
		unsaid |= cache.NewKeys
	}

	if rendered(oldState) {
		if rendered(newState) && bytes.Equal(f.old, f.new) {
			rekeyed = false
		} else {
			f.rowLeft(t, f.old)
		}
	}
	if !rendered(newState) {
		return unsaid
	}
	appeared, deleted, known := rekeyed || moved, false, true
	if t.softDelete != nil {
		appeared = appeared || change.Touches(t.softDelete)
		deleted, known = t.mapping.Deleted(change.After)
	}
	if deleted && f.trustValues {
		f.rowLeft(t, f.new)
	} else {
		f.rowChanged(t, f.new, change.After, appeared, known && newState == schema.KeyOK)
	}
	if change.Before == nil && t.sequence >= 0 {
		id, _ := strconv.ParseUint(string(change.After[t.sequence].Text), 10, 64) // a negative one counts as 0
		t.highestID, t.inserted = max(t.highestID, id), t.inserted+1
	}
	return unsaid
}

func rendered(state schema.KeyState) bool { return state == schema.KeyOK || state == schema.KeyUnsafe }

// rowLeft handles a key that a row no longer has.
func (f *follower) rowLeft(t *target, key []byte) {
	if f.begin(t, key) {
		return
	}
	if t.filter != nil {
		t.filter.deleted.Add(1)
	}
	// A row that moves to another shard may be inserted there first.
	known := f.trustValues && !t.sharded
	f.remove(t, key, known)
}

// rowChanged handles the key that a row has now. appeared says that it may not have had it before.
func (f *follower) rowChanged(t *target, key []byte, row schema.Row, appeared, writable bool) {
	if appeared && t.filter != nil {
		t.filter.add(key)
	}
	if f.begin(t, key) {
		return
	}
	_, pinned := t.pinned[string(key)]
	known := t.renders && f.trustValues && writable && (pinned || t.OnChange != cache.Delete)
	if known {
		f.value, known = t.mapping.AppendValue(f.value[:0], row)
	}
	if !known {
		f.remove(t, key, false)
		return
	}

	// A pinned key that is missing comes back by SELECT, never from the stream, which may be behind
	// the commit of whoever deleted it.
	if t.OnChange == cache.Write && !pinned {
		f.s.queue.batch.Add(writer.Store, key, f.value, t.Spec.Format, t.spread.Next(t.Lifetime))
	} else {
		f.s.queue.batch.Add(writer.Refresh, key, f.value, t.Spec.Format, 0)
	}
	if pinned && appeared {
		t.restore(key)
	}
	t.overtakeLoads(key, overtaking{known: true, row: cache.Row{Exists: true, Value: f.value}})
}

// begin starts a key's fill window, and reports whether a replay has taken the key over.
func (f *follower) begin(t *target, key []byte) (replayed bool) {
	t.guard.Changed(key, f.now)
	if f.replay != nil {
		f.replay.add(t.index, key)
		return true
	}
	t.changes.Add(1)
	if f.s.memory.ByTimer() || f.now.Sub(t.lockedAt) < lockMemory {
		f.s.queue.batch.Unlock(fillkey.Of(f.s.Name, string(key)))
	}
	f.s.forgetMemo(t.cacheState, key)
	return false
}

// remove deletes a key, which is always right. Unless its row is known to be gone,
// a key that should be present is then loaded again.
func (f *follower) remove(t *target, key []byte, rowIsGone bool) {
	f.s.queue.batch.Add(writer.Delete, key, nil, "", 0)
	if t.loads && !rowIsGone {
		if _, pinned := t.pinned[string(key)]; pinned || t.OnChange == cache.Write {
			t.restore(key)
		}
	}
	t.overtakeLoads(key, overtaking{known: rowIsGone})
}

func (c *cacheState) restore(key []byte) {
	c.guard.Request(guard.Repair{Key: string(key), Scope: cache.Anything, Restore: true}, time.Now())
}
