package binlog

import (
	"cmp"
	"maps"
	"slices"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/cachesync/cachesync/schema"
)

const (
	// heldBytesLimit is how much of a transaction waits for its outcome.
	heldBytesLimit = 4 << 20
	// entryOverhead is about what keeping an event costs beside its bytes.
	entryOverhead = 128

	savepointLimit = 10_000
	effectLimit    = 64
	tableSetLimit  = 256
)

// heldRows is a rows event of a watched table.
type heldRows struct {
	kind        replication.EventType
	body        []byte
	table       *TableMap
	unconfirmed bool
}

// transaction is what has been read of a transaction and not handed over yet.
//
// A logged transaction can still undo rows: once it has written a table without
// transactions, the server keeps undone rows in the log and adds the ROLLBACK.
type transaction struct {
	held []heldRows
	size int
	// bodies has the held rows' bytes, and is reused once they are released.
	bodies []byte
	// released counts the events that are no longer held.
	released int
	// savepoints has the number of events before each savepoint.
	savepoints   map[string]int
	hadStatement bool
	// effects outlive any rollback, since their tables may have no transactions.
	effects []Effect

	confirmed tableSet // had rows handed over early, as confirmed
	unspelled tableSet // need a Written, because their rows are gone or were wrong
	unwatched tableSet // written by an XA transaction, and not watched
}

func (t *transaction) reset() {
	clear(t.held)
	*t = transaction{held: t.held[:0], bodies: t.bodies[:0]}
	if cap(t.bodies) > 2*heldBytesLimit {
		t.bodies = nil
	}
}

// hold copies the rows, whose event is about to be overwritten.
func (t *transaction) hold(rows heldRows) {
	t.bodies = append(t.bodies, rows.body...)
	rows.body = t.bodies[len(t.bodies)-len(rows.body):]
	t.held = append(t.held, rows)
	t.size += len(rows.body) + entryOverhead
}

// release forgets the held rows, which have been dealt with.
func (t *transaction) release() {
	t.released += len(t.held)
	t.truncate(0)
}

func (t *transaction) truncate(count int) {
	for _, rows := range t.held[count:] {
		t.size -= len(rows.body) + entryOverhead
	}
	clear(t.held[count:])
	t.held = t.held[:count]
	t.bodies = t.bodies[:t.size-count*entryOverhead]
}

// keepNamesOnly trades the held rows for a Written at the commit.
func (t *transaction) keepNamesOnly() {
	for _, rows := range t.held {
		t.unspelled.add(rows.table.Name)
	}
	t.release()
}

// prepareEarlyHandOver judges held rows that cannot wait for the outcome. With
// no savepoint and no statement, a logged transaction all but always commits.
func (t *transaction) prepareEarlyHandOver() {
	likelyUndone := len(t.savepoints) > 0 || t.hadStatement
	for i := range t.held {
		if likelyUndone {
			t.held[i].unconfirmed = true
		} else {
			t.confirmed.add(t.held[i].table.Name)
		}
	}
}

// doubtHeldRows is for a transaction of which an unknown part was undone.
func (t *transaction) doubtHeldRows() {
	for i := range t.held {
		t.held[i].unconfirmed = true
	}
	t.unspelled.addAll(t.confirmed)
}

func (t *transaction) rollBack() {
	t.truncate(0)
	t.unspelled.addAll(t.confirmed)
}

func (t *transaction) setSavepoint(name string) {
	if t.savepoints == nil || len(t.savepoints) >= savepointLimit {
		t.savepoints = map[string]int{}
	}
	t.savepoints[name] = t.released + len(t.held)
}

func (t *transaction) rollBackTo(name string) {
	before, known := t.savepoints[name]
	if !known {
		t.doubtHeldRows()
		return
	}
	// Rows released since the savepoint went as unconfirmed.
	t.truncate(min(max(before-t.released, 0), len(t.held)))
}

func (t *transaction) addEffect(effect Effect) {
	covered := slices.ContainsFunc(t.effects, func(known Effect) bool {
		return known.Kind == effect.Kind && (known.Tables == nil || slices.Equal(known.Tables, effect.Tables))
	})
	if covered {
		return
	}
	if len(t.effects) >= effectLimit {
		effect.Tables = nil
	}
	t.effects = append(t.effects, effect)
}

// tableSet is a set of tables that becomes every table when it grows too large.
type tableSet struct {
	members map[schema.TableName]struct{}
	all     bool
}

func (s *tableSet) add(name schema.TableName) {
	if s.all {
		return
	}
	if s.members == nil {
		s.members = map[schema.TableName]struct{}{}
	}
	s.members[name] = struct{}{}
	if len(s.members) > tableSetLimit {
		*s = tableSet{all: true}
	}
}

func (s *tableSet) addAll(other tableSet) {
	if other.all {
		*s = other
	}
	for name := range other.members {
		s.add(name)
	}
}

func (s *tableSet) empty() bool { return !s.all && len(s.members) == 0 }

// names returns a set that is not empty in the form of Effect.Tables.
func (s *tableSet) names() []schema.TableName {
	return slices.SortedFunc(maps.Keys(s.members), func(a, b schema.TableName) int {
		return cmp.Or(cmp.Compare(a.Schema, b.Schema), cmp.Compare(a.Name, b.Name))
	})
}
