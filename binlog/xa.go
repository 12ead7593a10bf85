package binlog

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/cespare/xxhash/v2"
)

const (
	preparedBytesLimit = 16 << 20
	preparedCountLimit = 1024
	// These two keep a Position small. What exceeds them is read again instead.
	unwatchedCountLimit  = 16
	unwatchedTablesLimit = 8
)

// xaID hashes an XID in the form that the server logs in XA COMMIT, in lower case.
func xaID(xid string) uint64 { return xxhash.Sum64String(xid) }

// preparedXA is an XA transaction that is logged, but has no outcome yet.
type preparedXA struct {
	id uint64
	tx transaction
	// Exactly one of these says how a later stream recovers the transaction.
	start   *Position
	summary *UnwatchedXA
}

// xaLedger holds the prepared transactions, oldest first.
type xaLedger struct {
	open []*preparedXA
	// These are for Position, and so are replaced, never changed.
	oldest    *Position
	unwatched []UnwatchedXA
}

// add takes over tx, which starts at start.
func (l *xaLedger) add(id uint64, tx transaction, start Position) {
	l.remove(id)
	size := tx.size
	for _, other := range l.open {
		size += other.tx.size
	}
	if size > preparedBytesLimit {
		tx.keepNamesOnly()
	}
	borrowed := tx.held // the reader will reuse its memory
	tx.held, tx.bodies, tx.size, tx.savepoints = nil, nil, 0, nil
	for _, rows := range borrowed {
		tx.hold(rows)
	}

	entry := &preparedXA{id: id, tx: tx}
	concernsHandler := len(tx.held) > 0 || len(tx.effects) > 0 || !tx.unspelled.empty()
	fitsPosition := len(l.unwatched) < unwatchedCountLimit && !tx.unwatched.all && len(tx.unwatched.members) <= unwatchedTablesLimit
	if !concernsHandler && fitsPosition {
		entry.summary = &UnwatchedXA{ID: id, Tables: tx.unwatched.names()}
	} else {
		start.Prepared, start.Unwatched = nil, nil
		entry.start = &start
	}
	if len(l.open) >= preparedCountLimit {
		l.open = slices.Delete(l.open, 0, 1) // which is then unknown at its commit
	}
	l.open = append(l.open, entry)
	l.summarize()
}

// restore adds the transactions that a Position lists.
func (l *xaLedger) restore(listed []UnwatchedXA) {
	for _, summary := range listed {
		l.remove(summary.ID)
		entry := &preparedXA{id: summary.ID, summary: &summary}
		for _, name := range summary.Tables {
			entry.tx.unwatched.add(name)
		}
		l.open = append(l.open, entry)
	}
	l.summarize()
}

// peek returns a transaction, or nil if it is unknown.
func (l *xaLedger) peek(id uint64) *transaction {
	for _, entry := range l.open {
		if entry.id == id {
			return &entry.tx
		}
	}
	return nil
}

func (l *xaLedger) remove(id uint64) {
	l.open = slices.DeleteFunc(l.open, func(entry *preparedXA) bool { return entry.id == id })
	l.summarize()
}

func (l *xaLedger) summarize() {
	l.oldest, l.unwatched = nil, nil
	for _, entry := range l.open {
		if entry.summary != nil {
			l.unwatched = append(l.unwatched, *entry.summary)
		} else if l.oldest == nil {
			l.oldest = entry.start
		}
	}
}

// prepareXA ends the group that has an XA transaction's changes.
func (r *reader) prepareXA(body []byte) error {
	const xidAt = 13 // after the one-phase flag, the format and the lengths of the XID's two parts
	if len(body) < xidAt {
		return r.damaged(errShortEvent)
	}
	if body[0] != 0 {
		return r.commit()
	}
	format, xid := binary.LittleEndian.Uint32(body[1:]), body[xidAt:]
	global, branch := uint64(binary.LittleEndian.Uint32(body[5:])), uint64(binary.LittleEndian.Uint32(body[9:]))
	if global+branch > uint64(len(xid)) {
		return r.damaged(errShortEvent)
	}
	id := xaID(fmt.Sprintf("x'%x',x'%x',%d", xid[:global], xid[global:global+branch], format))
	r.prepared.add(id, r.tx, r.progress.position())
	return r.endGroup()
}

// finishXA handles XA COMMIT and XA ROLLBACK, each a group of its own. The
// ledger keeps the transaction until the handler has taken it, so that a
// failed run can be repeated.
func (r *reader) finishXA(id uint64, committed bool) error {
	var err error
	switch tx := r.prepared.peek(id); {
	case tx != nil && committed:
		r.noteNewlyWatched(tx)
		err = r.handOver(tx)
	case tx != nil:
		err = r.handOverEffects(tx.effects)
	case committed:
		err = r.handler.Effect(Effect{Kind: Written, Cause: "XA COMMIT of a transaction whose changes were not read"})
	}
	if err != nil {
		return err
	}
	r.prepared.remove(id)
	return r.commit()
}

// noteNewlyWatched covers tables that were not watched at XA PREPARE but are now.
func (r *reader) noteNewlyWatched(tx *transaction) {
	if tx.unwatched.all {
		tx.unspelled.addAll(tx.unwatched)
	}
	for name := range tx.unwatched.members {
		if r.handler.Watches(name) {
			tx.unspelled.add(name)
		}
	}
}
