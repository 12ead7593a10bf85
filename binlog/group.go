package binlog

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/go-mysql-org/go-mysql/replication"
)

// mariaDBPreparedXA is the flag of a GTID event that stands for XA START.
const mariaDBPreparedXA = 0x40

// group is the run of events that the reader is in. The log has these forms:
//
//	GTID, a statement
//	GTID, BEGIN, changes, then XID, COMMIT or ROLLBACK
//	GTID, XA START, changes, XA END, XA_PREPARE
//
// The position moves only where a group ends.
type group struct {
	started bool
	id      gtid
	open    bool // after BEGIN or XA START
	xa      bool
}

func (r *reader) startGroup(header *replication.EventHeader, body []byte) error {
	if err := r.abandonGroup(); err != nil {
		return err
	}
	id, begins, err := decodeGTID(header, body)
	if err != nil {
		return r.damaged(err)
	}
	r.group = group{started: true, id: id, open: begins, xa: begins && body[12]&mariaDBPreparedXA != 0}
	return nil
}

func (r *reader) endGroup() error {
	r.seeking = false
	r.tx.reset()
	r.tables.trim()
	var finished *gtid
	if r.group.started {
		finished = &r.group.id
	}
	err := r.publish(finished)
	r.group = group{}
	return err
}

// abandonGroup deals with a group that had no end event. Its rows stand if
// their engine has no transactions, which the log does not tell.
func (r *reader) abandonGroup() error {
	if !r.group.started {
		return nil
	}
	r.tx.doubtHeldRows()
	if err := r.handOver(&r.tx); err != nil {
		return err
	}
	r.tx.reset()
	r.group = group{}
	return nil
}

func (r *reader) commit() error {
	if err := r.handOver(&r.tx); err != nil {
		return err
	}
	return r.endGroup()
}

func (r *reader) readQuery(kind replication.EventType, body []byte) error {
	q, err := parseQuery(kind, body)
	if err != nil {
		return r.damaged(err)
	}
	if string(q.text) == "BEGIN" {
		r.group.started, r.group.open = true, true
		return nil
	}
	if string(q.text) == "COMMIT" {
		return r.commit()
	}
	switch s := classify(q, r.lowerNames); s.control {
	case controlBegin, controlXAStart:
		r.group.started, r.group.open, r.group.xa = true, true, s.control == controlXAStart
	case controlCommit:
		return r.commit()
	case controlRollback:
		r.tx.rollBack()
		return r.commit()
	case controlSavepoint:
		r.tx.setSavepoint(s.name)
	case controlRollbackTo:
		r.tx.rollBackTo(s.name)
	case controlXACommit, controlXARollback:
		return r.finishXA(xaID(s.name), s.control == controlXACommit)
	case controlNone:
		return r.applyStatement(s.effects...)
	}
	return nil
}

// applyStatement hands effects over now if they are the whole group, and else
// when the transaction ends.
func (r *reader) applyStatement(effects ...Effect) error {
	for _, effect := range effects {
		// CREATE TABLE … SELECT: the table must be known before its rows come.
		if effect.Kind != Written && !r.group.xa && len(r.tx.held) == 0 {
			if err := r.handler.Effect(effect); err != nil {
				return err
			}
			continue
		}
		r.tx.addEffect(effect)
	}
	if r.group.open {
		r.tx.hadStatement = true
		return nil
	}
	return r.commit()
}

func (r *reader) mapTable(body []byte) error {
	table, err := r.tables.learn(body)
	if err != nil {
		return r.damaged(err)
	}
	r.group.started = true
	table.watched = r.handler.Watches(table.Name)
	if r.group.xa && !table.watched {
		r.tx.unwatched.add(table.Name)
	}
	return nil
}

func (r *reader) readRows(kind replication.EventType, body []byte) error {
	const flagsAt, endOfStatementOnly = 6, 0xffffff
	id, err := rowsTableID(body)
	if err != nil || len(body) < flagsAt+2 {
		return r.damaged(errShortEvent)
	}
	switch table := r.tables.byID[id]; {
	case table == nil && id&endOfStatementOnly != endOfStatementOnly:
		return r.damaged(errors.New("rows without a table map"))
	case table != nil && table.watched:
		if err := r.hold(heldRows{kind: kind, body: body, table: table.TableMap}); err != nil {
			return err
		}
	}
	if !r.group.open && binary.LittleEndian.Uint16(body[flagsAt:])&replication.RowsEventStmtEndFlag != 0 {
		return r.commit()
	}
	return nil
}

// hold keeps rows until their transaction ends, or has grown too large.
func (r *reader) hold(rows heldRows) error {
	r.tx.hold(rows)
	if r.tx.size <= heldBytesLimit {
		return nil
	}
	if r.group.xa { // whose outcome is not even in the log yet
		r.tx.keepNamesOnly()
		return nil
	}
	r.tx.prepareEarlyHandOver()
	return r.handOverRows(&r.tx)
}

func (r *reader) handOver(tx *transaction) error {
	if err := r.handOverRows(tx); err != nil {
		return err
	}
	if !tx.unspelled.empty() {
		tx.addEffect(Effect{Written, tx.unspelled.names(), "a transaction whose rows were not held until its outcome"})
	}
	return r.handOverEffects(tx.effects)
}

func (r *reader) handOverRows(tx *transaction) (err error) {
	for i := range tx.held {
		held := &tx.held[i]
		if r.rows, err = parseRows(held.kind, held.body, held.table); err != nil {
			return r.damaged(err)
		}
		r.rows.Unconfirmed = held.unconfirmed
		if err := r.handler.Rows(&r.rows); err != nil {
			return err
		}
	}
	tx.release()
	return nil
}

func (r *reader) handOverEffects(effects []Effect) error {
	for _, effect := range effects {
		if err := r.handler.Effect(effect); err != nil {
			return err
		}
	}
	return nil
}

// tableCache keeps decoded table maps. Every statement logs its tables' maps
// again, nearly always unchanged.
type tableCache struct {
	byID map[uint64]*cachedTable
	size int
}

type cachedTable struct {
	*TableMap
	event   []byte
	watched bool
}

func (c *tableCache) learn(event []byte) (*cachedTable, error) {
	id, err := rowsTableID(event) // a table map begins as a rows event does
	if err != nil {
		return nil, err
	}
	if known := c.byID[id]; known != nil && bytes.Equal(known.event, event) {
		return known, nil
	}
	decoded, err := parseTableMap(event)
	if err != nil {
		return nil, err
	}
	if c.byID == nil {
		c.byID = map[uint64]*cachedTable{}
	}
	table := &cachedTable{TableMap: decoded, event: bytes.Clone(event)}
	c.byID[id] = table
	c.size += len(event) + entryOverhead
	return table, nil
}

// trim bounds the cache, since a server gives a table a new ID whenever it
// opens it anew. It must be called between transactions.
func (c *tableCache) trim() {
	const sizeLimit = 1 << 20
	if c.size > sizeLimit {
		*c = tableCache{}
	}
}
