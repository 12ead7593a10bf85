package binlog

import (
	"fmt"

	"github.com/cachesync/cachesync/schema"
)

// rowImage is a before or after image: what it holds in this event, and in the present row.
type rowImage struct {
	columns []*walkedColumn // those present
	cells   []rawCell       // indexed like the table map
	row     schema.Row
	data    []byte // what the cells point into
}

// rawCell is where a column's bytes lie. A JSON diff is Unknown.
type rawCell struct {
	state      schema.State
	start, end int
}

// locate finds the cells of the image at the start of data, and returns the
// rest. diffs has a bit for each JSON column, set if it holds a diff.
func (image *rowImage) locate(data, diffs []byte) ([]byte, error) {
	at := bitmapSize(len(image.columns)) // The image starts with a bit for each NULL.
	if at > len(data) {
		return nil, errShortRows
	}
	for i, c := range image.columns {
		cell := &image.cells[c.index]
		if bitIsSet(data, i) {
			*cell = rawCell{state: schema.Null}
			continue
		}
		size := uint64(c.size)
		if c.prefix > 0 {
			if at += c.prefix; at > len(data) {
				return nil, errShortRows
			}
			if size = littleEndian(data[at-c.prefix : at]); size > uint64(c.limit) {
				return nil, fmt.Errorf("column %d holds %d bytes, more than its type allows", c.index+1, size)
			}
		}
		if size > uint64(len(data)-at) {
			return nil, errShortRows
		}
		*cell = rawCell{schema.Present, at, at + int(size)}
		at = cell.end
		if diffs != nil && c.jsonIndex >= 0 && bitIsSet(diffs, c.jsonIndex) {
			if cell.state = schema.Unknown; size == 0 { // An empty diff stands for an unchanged document.
				*cell = rawCell{}
			}
		}
	}
	image.data = data
	return data[at:], nil
}

func (image *rowImage) bytesOf(cell rawCell) []byte { return image.data[cell.start:cell.end:cell.end] }
