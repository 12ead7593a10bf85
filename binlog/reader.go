package binlog

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/go-mysql-org/go-mysql/replication"
)

var errShortEvent = errors.New("the event is too short")

// reader interprets the events of one connection. This file follows the place
// in the log; group.go follows the transactions.
type reader struct {
	ctx        context.Context
	handler    Handler
	progress   *progress
	prepared   *xaLedger
	end        *goal // or nil
	server     string
	lowerNames bool

	file    string
	place   logPlace // the end of the event in hand
	created uint32
	seeking bool     // connected by GTID, and no transaction has arrived yet
	skipTo  logPlace // what ends here or before was handled by an earlier stream

	heartbeats   chan struct{}
	hadHeartbeat bool

	group    group
	tx       transaction
	tables   tableCache
	payloads payloadReader
	rows     Rows // reused, so that a handler call allocates nothing
}

func (s *Stream) newReader(ctx context.Context, start dumpStart, end *goal) *reader {
	r := &reader{
		ctx: ctx, handler: s.handler, progress: &s.progress, prepared: s.prepared, end: end,
		server: s.source.server, lowerNames: s.source.lowerNames,
		seeking: start.gtids != nil, heartbeats: make(chan struct{}, 1),
	}
	if start.beyondReach() {
		r.skipTo = logPlace{fileNumber(start.file), start.offset}
	}
	return r
}

func (r *reader) read(header *replication.EventHeader, body []byte) error {
	switch header.EventType {
	case replication.ROTATE_EVENT:
		const nameAt = 8
		if len(body) < nameAt {
			return r.damaged(errShortEvent)
		}
		return r.rotate(string(body[nameAt:]), binary.LittleEndian.Uint64(body))
	case replication.FORMAT_DESCRIPTION_EVENT: // which begins each file and each dump
		r.created = header.Timestamp
		r.moveIfAhead(header.LogPos)
		return r.passGap()
	case replication.HEARTBEAT_EVENT:
		return r.heartbeat(string(body), uint64(header.LogPos))
	case replication.HEARTBEAT_LOG_EVENT_V2:
		beat := replication.HeartbeatEvent{Version: 2}
		if err := beat.Decode(body); err != nil {
			return r.damaged(err)
		}
		return r.heartbeat(beat.Filename, beat.Offset)
	case replication.MARIADB_START_ENCRYPTION_EVENT: // sent again wherever a dump starts
		r.moveIfAhead(header.LogPos)
		return r.passGap()
	}
	switch {
	case header.LogPos != 0:
		r.place.offset = widenOffset(r.place.offset, header.LogPos)
	case header.Flags&replication.LOG_EVENT_ARTIFICIAL_F == 0:
		r.place.offset += uint64(header.EventSize) // newer MariaDB leaves it out inside transactions
	}
	if !r.skipTo.before(r.place) {
		return nil
	}
	return r.dispatch(header, body)
}

// rotate follows the log to another file. The position does so at that file's
// first event, which has its creation time.
func (r *reader) rotate(file string, offset uint64) error {
	if err := r.abandonGroup(); err != nil {
		return err
	}
	r.file, r.place = file, logPlace{fileNumber(file), offset}
	return nil
}

// heartbeat moves past whatever the server has skipped.
func (r *reader) heartbeat(file string, offset uint64) error {
	r.hadHeartbeat = true
	if r.group.started || file != r.file {
		return nil
	}
	r.moveIfAhead(uint32(offset))
	err := r.passGap()
	select {
	case r.heartbeats <- struct{}{}:
	default:
	}
	return err
}

// moveIfAhead is for events that can carry no position or an earlier one.
func (r *reader) moveIfAhead(logPos uint32) {
	if logPos != 0 && int32(logPos-uint32(r.place.offset)) > 0 {
		r.place.offset = widenOffset(r.place.offset, logPos)
	}
}

// passGap moves the position over an event between transactions, so that it
// keeps up with the head, and leaves files before they are purged.
func (r *reader) passGap() error {
	if r.group.started || r.place.before(r.skipTo) {
		return nil
	}
	return r.publish(nil)
}

func (r *reader) publish(finished *gtid) error {
	if r.progress.advance(r, finished) {
		return errEnough
	}
	return nil
}

// dispatch handles an event of the log, or one from a compressed transaction.
func (r *reader) dispatch(header *replication.EventHeader, body []byte) error {
	switch kind := header.EventType; kind {
	case replication.GTID_EVENT, replication.ANONYMOUS_GTID_EVENT,
		replication.GTID_TAGGED_LOG_EVENT, replication.MARIADB_GTID_EVENT:
		return r.startGroup(header, body)
	case replication.QUERY_EVENT, replication.MARIADB_QUERY_COMPRESSED_EVENT, replication.EXECUTE_LOAD_QUERY_EVENT:
		return r.readQuery(kind, body)
	case replication.TABLE_MAP_EVENT:
		return r.mapTable(body)
	case replication.XID_EVENT:
		return r.commit()
	case replication.XA_PREPARE_LOG_EVENT:
		return r.prepareXA(body)
	case replication.TRANSACTION_PAYLOAD_EVENT:
		return r.readPayload(body)
	case replication.PREVIOUS_GTIDS_EVENT, replication.STOP_EVENT,
		replication.MARIADB_GTID_LIST_EVENT, replication.MARIADB_BINLOG_CHECKPOINT_EVENT:
		return r.passGap()
	case replication.INTVAR_EVENT, replication.RAND_EVENT, replication.USER_VAR_EVENT,
		replication.BEGIN_LOAD_QUERY_EVENT, replication.APPEND_BLOCK_EVENT, replication.DELETE_FILE_EVENT,
		replication.ROWS_QUERY_EVENT, replication.MARIADB_ANNOTATE_ROWS_EVENT,
		replication.TRANSACTION_CONTEXT_EVENT, replication.VIEW_CHANGE_EVENT:
		return nil // these only accompany other events of their transaction
	case replication.INCIDENT_EVENT:
		return r.applyStatement(Effect{Kind: Redefined, Cause: "an incident: the server could not log some changes"})
	default:
		if isRowsEvent(kind) {
			return r.readRows(kind, body)
		}
		if kind == replication.IGNORABLE_EVENT || header.Flags&replication.LOG_EVENT_IGNORABLE_F != 0 {
			return r.passGap()
		}
		return r.applyStatement(Effect{Kind: Redefined, Cause: fmt.Sprintf("an event of unknown type %d", kind)})
	}
}

func (r *reader) damaged(err error) error {
	return positionLost("damaged event before %s:%d: %w", r.file, r.place.offset, err)
}

// decodeGTID reads the event that starts a group. begins says that the event
// also stands for BEGIN, as on MariaDB.
func decodeGTID(header *replication.EventHeader, body []byte) (id gtid, begins bool, err error) {
	const mysqlSize, mariaDBSize = 25, 13
	switch kind := header.EventType; {
	case kind == replication.ANONYMOUS_GTID_EVENT:
		return gtid{}, false, nil
	case kind == replication.GTID_EVENT && len(body) >= mysqlSize:
		copy(id.origin.source[:], body[1:])
		id.number = binary.LittleEndian.Uint64(body[17:])
		return id, false, nil
	case kind == replication.MARIADB_GTID_EVENT && len(body) >= mariaDBSize:
		id.number = binary.LittleEndian.Uint64(body)
		id.origin.domain, id.origin.server = binary.LittleEndian.Uint32(body[8:]), header.ServerID
		return id, body[12]&replication.BINLOG_MARIADB_FL_STANDALONE == 0, nil
	case kind == replication.GTID_TAGGED_LOG_EVENT:
		var tagged replication.GtidTaggedLogEvent
		err = tagged.Decode(body)
		copy(id.origin.source[:], tagged.SID)
		id.origin.tag, id.number = tagged.Tag, uint64(tagged.GNO)
		return id, false, err
	default:
		return gtid{}, false, errShortEvent
	}
}
