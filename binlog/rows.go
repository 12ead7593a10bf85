package binlog

import (
	"errors"
	"fmt"

	"github.com/go-mysql-org/go-mysql/replication"
)

// RowsKind is what a rows event did.
type RowsKind uint8

// The kinds of rows event.
const (
	Insert RowsKind = iota
	Update
	Delete
)

// Rows is one rows event, whose rows a Walker decodes. It aliases the event.
type Rows struct {
	Kind  RowsKind
	Table *TableMap
	// Unconfirmed rows may have been undone: use their keys, not their values.
	Unconfirmed bool

	layout      rowsLayout
	columnCount uint64
	// Bitmaps of the columns that the before and after images hold.
	beforeColumns, afterColumns []byte
	images                      []byte
}

// rowsLayout is what an event's type says of its body.
type rowsLayout struct {
	kind       RowsKind
	extraData  bool // version 2 has a block of variable length in its header
	partial    bool // after images may hold JSON diffs
	compressed bool // MariaDB's log_bin_compress
}

var rowsLayouts = [256]*rowsLayout{
	replication.WRITE_ROWS_EVENTv1:                      {kind: Insert},
	replication.UPDATE_ROWS_EVENTv1:                     {kind: Update},
	replication.DELETE_ROWS_EVENTv1:                     {kind: Delete},
	replication.WRITE_ROWS_EVENTv2:                      {kind: Insert, extraData: true},
	replication.UPDATE_ROWS_EVENTv2:                     {kind: Update, extraData: true},
	replication.DELETE_ROWS_EVENTv2:                     {kind: Delete, extraData: true},
	replication.PARTIAL_UPDATE_ROWS_EVENT:               {kind: Update, extraData: true, partial: true},
	replication.MARIADB_WRITE_ROWS_COMPRESSED_EVENT_V1:  {kind: Insert, compressed: true},
	replication.MARIADB_UPDATE_ROWS_COMPRESSED_EVENT_V1: {kind: Update, compressed: true},
	replication.MARIADB_DELETE_ROWS_COMPRESSED_EVENT_V1: {kind: Delete, compressed: true},
}

var errShortRows = errors.New("the rows event is cut short")

func isRowsEvent(eventType replication.EventType) bool { return rowsLayouts[eventType] != nil }

// rowsTableID returns the ID of the table map that a rows event refers to.
func rowsTableID(body []byte) (uint64, error) {
	if len(body) < tableIDSize {
		return 0, errShortRows
	}
	return littleEndian(body[:tableIDSize]), nil
}

// parseRows reads the header of a rows event. The result aliases body.
func parseRows(eventType replication.EventType, body []byte, table *TableMap) (Rows, error) {
	layout := rowsLayouts[eventType]
	if layout == nil {
		return Rows{}, fmt.Errorf("%s is not a rows event", eventType)
	}
	rows := Rows{Kind: layout.kind, Table: table, layout: *layout}
	in := wireReader{rest: body}
	in.take(tableIDSize + 2) // and the flags
	if layout.extraData {
		in.take(in.uint(2) - 2) // The length counts itself.
	}
	rows.columnCount = in.packedUint()
	if rows.Kind != Insert {
		rows.beforeColumns = in.take((rows.columnCount + 7) / 8)
	}
	if rows.Kind != Delete {
		rows.afterColumns = in.take((rows.columnCount + 7) / 8)
	}
	if in.short {
		return Rows{}, errShortRows
	}
	rows.images = in.rest
	return rows, nil
}
