package binlog

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/cachesync/cachesync/schema"
)

// shapeOfMap makes up a shape that fits a table map, with the plainest column for each wire type.
func shapeOfMap(m *TableMap) *schema.Table {
	table := &schema.Table{}
	for _, w := range m.columns {
		c := schema.Column{Kind: wireKinds[w.code], Size: w.limit, Scale: w.scale}
		switch w.code {
		case mysql.MYSQL_TYPE_TINY, mysql.MYSQL_TYPE_SHORT, mysql.MYSQL_TYPE_INT24, mysql.MYSQL_TYPE_LONG, mysql.MYSQL_TYPE_LONGLONG:
			c.Kind, c.Size = schema.KindInteger, int64(w.size)
		case mysql.MYSQL_TYPE_NEWDECIMAL:
			c.Kind = schema.KindDecimal
		case mysql.MYSQL_TYPE_BIT:
			c.Kind = schema.KindBit
		case mysql.MYSQL_TYPE_STRING, mysql.MYSQL_TYPE_VARCHAR, mysql.MYSQL_TYPE_BLOB:
			c.Kind, c.Padded = schema.KindText, w.code == mysql.MYSQL_TYPE_STRING
		case mysql.MYSQL_TYPE_ENUM:
			c.Kind, c.Labels = schema.KindEnum, countingLabels(255*w.size)
		case mysql.MYSQL_TYPE_SET:
			c.Kind, c.Labels = schema.KindSet, countingLabels(8*w.size)
		}
		table.Columns = append(table.Columns, c)
	}
	return table
}

func countingLabels(n int) []schema.Label {
	labels := make([]schema.Label, n)
	for i := range labels {
		labels[i].Text = fmt.Append(nil, i+1)
	}
	return labels
}

// libraryImages decodes an event with go-mysql. It returns nil if the library refuses it.
func libraryImages(e loggedRows) (images [][]any) {
	defer func() { _ = recover() }() // The library panics on some damage.
	parser := replication.NewBinlogParser()
	parser.SetTimestampStringLocation(time.UTC)
	parser.SetRenderJSONAsMySQLText(true)
	parser.SetTableMapOptionalMetaDecodeFunc(func([]byte) error { return nil })
	parse := func(eventType replication.EventType, body []byte) (*replication.BinlogEvent, error) {
		header := make([]byte, replication.EventHeaderSize)
		header[4] = byte(eventType)
		binary.LittleEndian.PutUint32(header[9:], uint32(len(header)+len(body)))
		return parser.Parse(slices.Clip(append(header, body...)))
	}
	// A server too old for checksums, whose events have table IDs of six bytes.
	format := slices.Concat([]byte("\x04\x005.5.0"), make([]byte, 45+4), []byte{replication.EventHeaderSize}, bytes.Repeat([]byte{8}, 200))
	if _, err := parse(replication.FORMAT_DESCRIPTION_EVENT, format); err != nil {
		return nil
	}
	if _, err := parse(replication.TABLE_MAP_EVENT, e.tableMap); err != nil {
		return nil
	}
	event, err := parse(e.eventType, e.body)
	if err != nil {
		return nil
	}
	return event.Event.(*replication.RowsEvent).Rows
}

// libraryText turns a value of the library into canonical text.
func libraryText(c *schema.Column, value any) string {
	switch v := value.(type) {
	case []byte:
		return string(v)
	case float32:
		return string(schema.AppendFloat(nil, float64(v), 32))
	case float64:
		return string(schema.AppendFloat(nil, v, 64))
	case int64:
		switch c.Kind {
		case schema.KindBit:
			return fmt.Sprint(uint64(v))
		case schema.KindEnum:
			return strings.TrimPrefix(fmt.Sprint(v), "0")
		case schema.KindSet:
			var members []string
			for i := range 64 {
				if v>>i&1 != 0 {
					members = append(members, fmt.Sprint(i+1))
				}
			}
			return strings.Join(members, ",")
		}
	case string:
		if c.Kind == schema.KindTimestamp {
			whole, _, _ := strings.Cut(v, ".")
			t, _ := time.Parse(time.DateTime, whole)
			return fmt.Sprint(max(t.Unix(), 0)) + v[len(whole):]
		}
	}
	return fmt.Sprint(value)
}

// sameAsLibrary compares JSON by meaning, and only where the library renders as the server does.
func sameAsLibrary(c *schema.Column, ours []byte, value any) bool {
	theirs := libraryText(c, value)
	if c.Kind != schema.KindJSON {
		return value != nil && string(ours) == theirs
	}
	var a, b any
	return json.Valid(ours) && (bytes.Contains(ours, []byte("base64:")) || json.Unmarshal([]byte(theirs), &b) != nil ||
		json.Unmarshal(ours, &a) == nil && reflect.DeepEqual(a, b))
}

// checkAgainstLibrary walks an event. Unless that is an error, which is right for
// damage, every value must be the library's. It reports whether it compared any.
func checkAgainstLibrary(t *testing.T, e loggedRows) bool {
	rows, err := e.parse()
	if err != nil {
		return false
	}
	table := shapeOfMap(rows.Table)
	var ours []schema.Row
	err = NewWalker(table, everyColumn(table), nil).Walk(rows, func(c *Change) error {
		c.Touches(everyColumn(table))
		for _, row := range []schema.Row{c.Before, c.After} {
			if row != nil {
				ours = append(ours, cloneRow(row))
			}
		}
		return nil
	})
	if err != nil {
		return false
	}
	theirs := libraryImages(e)
	if theirs != nil && len(theirs) != len(ours) {
		t.Fatalf("%d row images, but the library has %d", len(ours), len(theirs))
	}
	for n, image := range theirs {
		isAfterUpdate := rows.Kind == Update && n%2 == 1
		for i, value := range image {
			our := ours[n][i]
			if isAfterUpdate && (!bitIsSet(rows.afterColumns, i) || (rows.layout.partial && table.Columns[i].Kind == schema.KindJSON)) {
				continue // ours may be from the before image
			}
			if (our.State == schema.Present && !sameAsLibrary(&table.Columns[i], our.Text, value)) ||
				(value != nil && (our.State == schema.Null || our.State == schema.Absent)) {
				t.Fatalf("image %d, column %d of the kind %s: state %d, %q; the library has %#v", n, i, table.Columns[i].Kind, our.State, our.Text, value)
			}
		}
	}
	return len(theirs) > 0
}

// checkDamage cuts a sound event short at every byte, and flips bits in each.
func checkDamage(t *testing.T, e loggedRows) {
	if !checkAgainstLibrary(t, e) {
		t.Fatal("a sound event was not compared with the library")
	}
	for _, part := range []*[]byte{&e.tableMap, &e.body} {
		sound := *part
		for i := range sound {
			*part = sound[:i:i]
			checkAgainstLibrary(t, e)
			*part = bytes.Clone(sound)
			(*part)[i] ^= 1 << (i % 8)
			checkAgainstLibrary(t, e)
		}
		*part = sound
	}
}

// FuzzWalker's seeds, in testdata, are events that real servers wrote.
func FuzzWalker(f *testing.F) {
	f.Fuzz(func(t *testing.T, eventType byte, tableMap, body []byte) {
		checkAgainstLibrary(t, loggedRows{replication.EventType(eventType), tableMap, body})
	})
}

// A document whose entries all point at one value would otherwise grow exponentially.
func TestJSONBRefusesSharedValuesAndDepth(t *testing.T) {
	nest := func(levels, entries int) []byte {
		inner := []byte{0, 0, 4, 0}
		for range levels {
			headerSize := 4 + 3*entries
			entry := binary.LittleEndian.AppendUint16([]byte{jsonbSmallArray}, uint16(headerSize))
			header := binary.LittleEndian.AppendUint16([]byte{byte(entries), 0}, uint16(headerSize+len(inner)))
			inner = slices.Concat(header, bytes.Repeat(entry, entries), inner)
		}
		return append([]byte{jsonbSmallArray}, inner...)
	}
	if text, err := appendJSONB(nil, nest(2, 1), false); string(text) != "[[[]]]" {
		t.Errorf("got %s, %v", text, err)
	}
	for _, document := range [][]byte{nest(60, 2), nest(maxJSONBDepth+1, 1)} {
		if _, err := appendJSONB(nil, document, false); err == nil {
			t.Errorf("a document of %d bytes was accepted", len(document))
		}
	}
}
