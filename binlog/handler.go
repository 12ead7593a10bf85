package binlog

import "github.com/cachesync/cachesync/schema"

// Handler receives what a Stream reads. Calls come one at a time, and none
// after Run has returned. An error ends Run, which returns it.
type Handler interface {
	// Watches is asked each time that a statement is about to log rows of the
	// table, so it must be cheap.
	Watches(schema.TableName) bool
	// Rows gets committed rows in commit order. They are valid during the call.
	Rows(*Rows) error
	// Effect gets a change that has no row events, on any table, watched or not.
	Effect(Effect) error
	// Idle says that nothing more is buffered: the next read may block.
	Idle()
}

// Effect is a change that the log does not spell out row by row.
type Effect struct {
	Kind EffectKind
	// Tables are those that it can have touched. An empty Name means every
	// table of that schema, and nil means every table.
	Tables []schema.TableName
	// Cause is for logs, such as "TRUNCATE TABLE". It never quotes the statement.
	Cause string
}

// EffectKind says how much of a table an Effect can have changed.
type EffectKind uint8

const (
	// Redefined means that the shape, the existence or the values may differ.
	Redefined EffectKind = iota
	// Written means that any rows may differ, and that the shape is intact.
	Written
	// Emptied means that rows only vanished.
	Emptied
	// Reindexed means that only keys, constraints or options changed, or that an empty table is new.
	Reindexed
)

func (k EffectKind) String() string {
	return [...]string{"redefined", "written", "emptied", "reindexed"}[k]
}
