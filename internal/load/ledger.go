package load

import (
	"sync"
	"time"
)

// holeEvery leaves some IDs without a row at first, so that their inserts are new to the filter.
const holeEvery = 10

// unknown is the version of a row whose last commit got no answer.
const unknown = -1

// entry is a row as its writer last left it.
type entry struct {
	version int64     // 0 is no row
	born    time.Time // when its insert was acknowledged; zero if the filter must always have passed it
}

// ledger is what the writers know to be committed. It trails MySQL by an acknowledgement, so it
// times staleness and catches the filter out, while Compare asks MySQL itself.
type ledger struct {
	mu      sync.Mutex
	rows    map[int64]entry
	highest int64
}

func newLedger(rows int64) *ledger {
	l := &ledger{rows: make(map[int64]entry, rows), highest: rows}
	for id := int64(1); id <= rows; id++ {
		if id%holeEvery != 0 {
			l.rows[id] = entry{version: 1}
		}
	}
	return l
}

func (l *ledger) get(id int64) entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.rows[id]
}

func (l *ledger) highestID() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.highest
}

func (l *ledger) record(version int64, ids ...int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, id := range ids {
		row := l.rows[id]
		if row.version <= 0 {
			row.born = time.Now()
		}
		row.version = version
		l.rows[id] = row
	}
}

func (l *ledger) recordAutoIncrement(version, id int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.rows[id], l.highest = entry{version: version}, max(l.highest, id)
}

// outdates reports whether a version of a row is known to be out of date.
func (l *ledger) outdates(id, version int64) bool {
	current := l.get(id).version
	return current != unknown && current != version && (current == 0 || current > version)
}
