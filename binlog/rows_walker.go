package binlog

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/cachesync/cachesync/schema"
)

// Walker decodes the wanted columns of one table's rows events, and steps over
// the others. It reuses its buffers, so it belongs to one goroutine.
type Walker struct {
	table                       *schema.Table
	beforeColumns, afterColumns []int // those to decode

	// What follows from a table map. It is kept while the maps stay alike.
	wire        []wireColumn
	fits        bool
	columns     []walkedColumn
	jsonColumns int

	before, after rowImage
	change        Change
	text          []byte // decoded text of the present row
}

// walkedColumn is how to step over one column of a table map, and how to decode it.
type walkedColumn struct {
	wireColumn
	index     int
	jsonIndex int          // among the map's JSON columns, or -1
	decode    valueDecoder // nil if the value cannot be told
}

// Change is one row's change. It is valid only during the call that receives it.
type Change struct {
	// Before is nil for an insert and holds only key columns. After is nil for a
	// delete; what an update's image lacks is taken from the before image.
	Before, After schema.Row

	walker *Walker
}

// NewWalker returns a walker that decodes keyColumns in every image, and
// valueColumns only in after images.
func NewWalker(table *schema.Table, keyColumns, valueColumns []int) *Walker {
	all := slices.Concat(keyColumns, valueColumns)
	slices.Sort(all)
	w := &Walker{table: table, beforeColumns: slices.Compact(slices.Sorted(slices.Values(keyColumns))), afterColumns: slices.Compact(all)}
	w.before.row, w.after.row = make(schema.Row, len(table.Columns)), make(schema.Row, len(table.Columns))
	w.change.walker = w
	return w
}

// maxKeptText is the most that one large row leaves allocated after its event.
const maxKeptText = 1 << 20

// Walk calls fn for each row, and returns fn's error as it is. Damage is an
// error. It steps by the table map's own types, so a map that does not fit the
// shape is no damage: a wanted column whose type does not fit is Unknown.
func (w *Walker) Walk(rows *Rows, fn func(*Change) error) error {
	data, err := w.begin(rows)
	defer w.release()
	for err == nil && len(data) > 0 {
		if data, err = w.readRow(rows, data); err == nil {
			if err := fn(&w.change); err != nil {
				return err
			}
		}
	}
	if err != nil {
		return fmt.Errorf("rows of %s: %w", rows.Table.Name, err)
	}
	return nil
}

// release lets go of the event.
func (w *Walker) release() {
	clear(w.before.row)
	clear(w.after.row)
	w.before.data, w.after.data = nil, nil
	if cap(w.text) > maxKeptText {
		w.text = nil
	}
}

// begin prepares for an event and returns its row images.
func (w *Walker) begin(rows *Rows) ([]byte, error) {
	switch m := rows.Table; {
	case m.err != nil:
		return nil, m.err
	case rows.columnCount == 0 || rows.columnCount > uint64(len(m.columns)):
		return nil, fmt.Errorf("the event has %d columns and its table map %d", rows.columnCount, len(m.columns))
	case !slices.Equal(w.wire, m.columns):
		w.adopt(m)
	}
	w.change.Before = w.expect(&w.before, rows.beforeColumns, int(rows.columnCount))
	w.change.After = w.expect(&w.after, rows.afterColumns, int(rows.columnCount))
	if rows.Kind == Update && !rows.layout.extraData && len(w.after.columns) < len(w.columns) && w.fits {
		w.distrustOmissions()
	}
	if rows.layout.compressed {
		return mysql.DecompressMariadbData(rows.images)
	}
	return rows.images, nil
}

func (w *Walker) adopt(m *TableMap) {
	w.wire, w.fits, w.jsonColumns = m.columns, m.Fits(w.table), 0
	w.columns = make([]walkedColumn, len(m.columns))
	w.before.cells, w.after.cells = make([]rawCell, len(m.columns)), make([]rawCell, len(m.columns))
	for i, wire := range m.columns {
		c := walkedColumn{wireColumn: wire, index: i, jsonIndex: -1}
		if wire.code == mysql.MYSQL_TYPE_JSON {
			c.jsonIndex = w.jsonColumns
			w.jsonColumns++
		}
		if i < len(w.table.Columns) && wire.fits(&w.table.Columns[i]) {
			c.size = storedSize(wire, &w.table.Columns[i])
			c.decode = decoderFor(wire, &w.table.Columns[i])
		}
		w.columns[i] = c
	}
}

// expect notes which columns an image holds. It returns the image's row, or nil
// if the event has no such image.
func (w *Walker) expect(image *rowImage, bitmap []byte, count int) schema.Row {
	if bitmap == nil {
		return nil
	}
	image.columns = image.columns[:0]
	clear(image.cells)
	for i := range count {
		if bitIsSet(bitmap, i) {
			image.columns = append(image.columns, &w.columns[i])
		}
	}
	for i := len(w.columns); i < len(image.row); i++ { // The shape has columns that the map lacks.
		image.row[i].State = schema.Unknown
	}
	return image.row
}

// distrustOmissions marks as Unknown the columns that MariaDB, whose events are of
// version 1, can change and yet leave out of a partial after image: virtual ones,
// and those that a REPLACE resets to their defaults. A REPLACE looks like an
// update that sets the whole primary key.
func (w *Walker) distrustOmissions() {
	omitted := func(column int) bool {
		return !slices.ContainsFunc(w.after.columns, func(c *walkedColumn) bool { return c.index == column })
	}
	mayReplace := len(w.table.UniqueKeys) > 0 && !slices.ContainsFunc(w.table.UniqueKeys[0], omitted)
	for i := range w.table.Columns {
		if mayReplace || w.table.Columns[i].Virtual {
			w.after.cells[i].state = schema.Unknown // Each row overwrites the cells that it has.
		}
	}
}

// readRow fills in w.change from the start of data, and returns the rest.
func (w *Walker) readRow(rows *Rows, data []byte) (rest []byte, err error) {
	w.text, rest = w.text[:0], data
	if rows.Kind != Insert {
		if rest, err = w.before.locate(rest, nil); err != nil {
			return nil, err
		}
		if err = w.decodeAll(w.before.row, w.beforeColumns, &w.before, nil); err != nil {
			return nil, err
		}
	}
	if rows.Kind != Delete {
		if rest, err = w.readAfter(rows, rest); err != nil {
			return nil, err
		}
	}
	if len(rest) == len(data) {
		return nil, errors.New("the event has data, but its rows have no columns")
	}
	return rest, nil
}

func (w *Walker) readAfter(rows *Rows, data []byte) (rest []byte, err error) {
	in := wireReader{rest: data}
	var diffs []byte
	if rows.layout.partial {
		const partialJSON = 1
		switch options := in.packedUint(); options {
		case 0:
		case partialJSON:
			diffs = in.take(uint64(bitmapSize(w.jsonColumns)))
		default:
			return nil, fmt.Errorf("a row has the unknown value options %#x", options)
		}
	}
	if in.short {
		return nil, errShortRows
	}
	if rest, err = w.after.locate(in.rest, diffs); err != nil {
		return nil, err
	}
	var fallback *rowImage
	if rows.Kind == Update {
		fallback = &w.before
	}
	return rest, w.decodeAll(w.after.row, w.afterColumns, &w.after, fallback)
}

// decodeAll decodes the wanted columns into row. Those that image lacks come
// from fallback, if there is one.
func (w *Walker) decodeAll(row schema.Row, wanted []int, image, fallback *rowImage) error {
	for _, i := range wanted {
		if i >= len(w.columns) {
			continue
		}
		source, decode := image, w.columns[i].decode
		if fallback != nil && image.cells[i].state == schema.Absent {
			source = fallback
		}
		switch cell := source.cells[i]; {
		case decode == nil && cell.state != schema.Absent:
			row[i] = schema.Value{State: schema.Unknown}
		case cell.state != schema.Present:
			row[i] = schema.Value{State: cell.state}
		default:
			text, err := decode(&w.text, source.bytesOf(cell))
			switch {
			case err == nil:
				row[i] = schema.Value{State: schema.Present, Text: text}
			case errors.Is(err, errUntold):
				row[i] = schema.Value{State: schema.Unknown}
			default:
				return fmt.Errorf("column %s: %w", w.table.Columns[i].Name, err)
			}
		}
	}
	return nil
}

// Touches reports whether the change altered one of the columns, or may have.
// Any column may be asked for, decoded or not. An insert or delete touches all.
func (c *Change) Touches(columns []int) bool {
	w := c.walker
	if c.Before == nil || c.After == nil || w == nil || !w.fits {
		return true
	}
	for _, i := range columns {
		before, after := w.before.cells[i], w.after.cells[i]
		if w.table.Columns[i].Unlogged {
			return true
		}
		if after.state != schema.Absent && (before.state != after.state || !bytes.Equal(w.before.bytesOf(before), w.after.bytesOf(after))) {
			return true
		}
	}
	return false
}
