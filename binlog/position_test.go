package binlog

import (
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/google/uuid"
)

func TestPlacesCompareByNumber(t *testing.T) {
	ordered := []Position{
		{File: "my.bin.000009", Offset: 1 << 33},
		{File: "my.bin.999999", Offset: 4},
		{File: "my.bin.999999", Offset: 1<<32 - 1},
		{File: "my.bin.999999", Offset: 1<<32 + 3},
		{File: "my.bin.1000000", Offset: 4},
	}
	for i, a := range ordered {
		for j, b := range ordered {
			if got := a.place().before(b.place()); got != (i < j) {
				t.Errorf("%s before %s: %v", a, b, got)
			}
		}
	}
}

func TestStoredPositionStaysReadable(t *testing.T) {
	const stored = `{"server":"a","file":"b.000002","offset":4294967300,"created":7,"has_gtids":true,"gtids":"0-1-5",` +
		`"prepared":{"server":"a","file":"b.000001","offset":4,"has_gtids":true},"unwatched_xa":[{"id":"18446744073709551615"}]}`
	want := Position{
		Server: "a", File: "b.000002", Offset: 1<<32 + 4, Created: 7, HasGTIDs: true, GTIDs: "0-1-5",
		Prepared:  &Position{Server: "a", File: "b.000001", Offset: 4, HasGTIDs: true},
		Unwatched: []UnwatchedXA{{ID: 1<<64 - 1}},
	}
	var got Position
	if err := json.Unmarshal([]byte(stored), &got); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %#v, %v", got, err)
	}
	if got.Earliest().File != "b.000001" {
		t.Errorf("earliest is %s", got.Earliest())
	}
}

func TestTrackerAgreesWithAddingOneByOne(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 4))
	origins := []gtidOrigin{{source: uuid.UUID{1}}, {source: uuid.UUID{2}}, {source: uuid.UUID{1}, tag: mysql.NewTag("batch")}}
	for range 200 {
		lazy, eager := mysql.NewMysqlGTIDSet(), mysql.NewMysqlGTIDSet()
		tracker, id := gtidTracker{set: &lazy}, gtid{origin: origins[0]}
		for range 100 {
			id.number++
			switch random.IntN(10) {
			case 0:
				id.origin = origins[random.IntN(len(origins))]
			case 1:
				id.number = 1 + random.Uint64N(100)
			}
			tracker.add(id)
			eager.AddGTIDWithTag(id.origin.source, id.origin.tag, int64(id.number))
			if random.IntN(8) == 0 && !tracker.current().Equal(&eager) {
				t.Fatalf("got %s, want %s", tracker.current(), &eager)
			}
		}
	}
}
