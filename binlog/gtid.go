package binlog

import (
	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/google/uuid"
)

// gtidOrigin is a GTID without its number. MySQL fills source and tag, MariaDB
// domain and server.
type gtidOrigin struct {
	source         uuid.UUID
	tag            mysql.Tag
	domain, server uint32
}

// gtid names a transaction. Its number is 0 if the transaction is anonymous.
type gtid struct {
	origin gtidOrigin
	number uint64
}

// gtidTracker is a growing GTID set. Nearly every transaction continues the
// run of the one before, which costs a comparison; the run joins the set only
// when it breaks or the set is asked for.
type gtidTracker struct {
	set         mysql.GTIDSet // nil if the complete set is not known
	origin      gtidOrigin
	first, next uint64 // the run is [first, next)
}

func (t *gtidTracker) add(id gtid) {
	switch {
	case t.set == nil:
	case id.number == 0:
		t.set = nil // no set describes a log with an anonymous transaction
	case id.number == t.next && id.origin == t.origin:
		t.next++
	default:
		t.fold()
		t.origin, t.first, t.next = id.origin, id.number, id.number+1
	}
}

// current returns the set, or nil. It is valid until the next add.
func (t *gtidTracker) current() mysql.GTIDSet {
	t.fold()
	return t.set
}

func (t *gtidTracker) fold() {
	if t.first == t.next {
		return
	}
	switch set := t.set.(type) {
	case *mysql.MysqlGTIDSet:
		addInterval(*set, t.origin, mysql.Interval{Start: int64(t.first), Stop: int64(t.next)})
	case *mysql.MariadbGTIDSet:
		set.Sets[t.origin.domain] = &mysql.MariadbGTID{
			DomainID: t.origin.domain, ServerID: t.origin.server, SequenceNumber: t.next - 1,
		}
	}
	t.first = t.next
}

func addInterval(set mysql.MysqlGTIDSet, origin gtidOrigin, run mysql.Interval) {
	if set[origin.source] == nil {
		set[origin.source] = map[mysql.Tag]mysql.IntervalSlice{}
	}
	intervals := set[origin.source][origin.tag]
	if last := len(intervals) - 1; last >= 0 && intervals[last].Stop == run.Start {
		intervals[last].Stop = run.Stop
		return
	}
	set[origin.source][origin.tag] = append(intervals, run).Normalize()
}
