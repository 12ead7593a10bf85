package binlog

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/klauspost/compress/zstd"
)

// madeEvent is for what a real server cannot be made to log, or not quickly.
type madeEvent struct {
	kind replication.EventType
	body []byte
	size uint32 // in the log, if not that of the body
}

func (e madeEvent) logSize() uint32 {
	return max(e.size, uint32(replication.EventHeaderSize+len(e.body)))
}

const madeUUID = "01000000-0000-0000-0000-000000000000"

func madeGTID(number uint64) madeEvent {
	body := make([]byte, 17)
	body[1] = 1
	return madeEvent{kind: replication.GTID_EVENT, body: binary.LittleEndian.AppendUint64(body, number)}
}

func madeQuery(text string) madeEvent {
	return madeEvent{kind: replication.QUERY_EVENT, body: append(make([]byte, 14), text...)}
}

// madeMap maps d.w or d.u, a table of one column, to the ID 'w' or 'u'.
func madeMap(name, columnType byte) madeEvent {
	return madeEvent{kind: replication.TABLE_MAP_EVENT, body: []byte{name, 0, 0, 0, 0, 0, 0, 0, 1, 'd', 0, 1, name, 0, 1, columnType, 0, 0}}
}

func madeRows(name byte, count int) madeEvent {
	body := []byte{name, 0, 0, 0, 0, 0, replication.RowsEventStmtEndFlag, 0, 2, 0, 1, 1}
	return madeEvent{kind: replication.WRITE_ROWS_EVENTv2, body: append(body, make([]byte, 5*count)...)}
}

func madePrepare(xid string) madeEvent {
	return madeEvent{kind: replication.XA_PREPARE_LOG_EVENT, body: append([]byte{0, 1, 0, 0, 0, byte(len(xid)), 0, 0, 0, 0, 0, 0, 0}, xid...)}
}

func madePayload(t *testing.T, events ...madeEvent) madeEvent {
	var plain []byte
	for _, event := range events {
		header := make([]byte, replication.EventHeaderSize)
		header[4] = byte(event.kind)
		binary.LittleEndian.PutUint32(header[9:], event.logSize())
		plain = slices.Concat(plain, header, event.body)
	}
	encoder, err := zstd.NewWriter(nil)
	succeed(t, err)
	return madeEvent{kind: replication.TRANSACTION_PAYLOAD_EVENT, body: encoder.EncodeAll(plain, []byte{2, 1, replication.ZSTD, 0})}
}

var (
	madeBegin = madeQuery("BEGIN")
	madeXID   = madeEvent{kind: replication.XID_EVENT}
	mapOfW    = madeMap('w', mysql.MYSQL_TYPE_LONG)
	smallRows = madeRows('w', 1)
	largeRows = madeRows('w', heldBytesLimit/5)
)

// madeLog feeds a reader as a connection would.
type madeLog struct {
	*recorder
	stream *Stream
	reader *reader
	offset uint64
}

func newMadeLog(t testing.TB, start dumpStart) *madeLog {
	source := &Source{flavor: mysql.MySQLFlavor, server: "s", useGTIDs: true}
	log := &madeLog{recorder: &recorder{}, offset: firstEventOffset}
	log.stream = source.NewStream(Position{Server: "s", File: "log.999999", Offset: start.offset, HasGTIDs: true}, log.recorder)
	log.stream.prepared = &xaLedger{}
	log.reader = log.stream.newReader(t.Context(), start, nil)
	t.Cleanup(log.reader.payloads.close)
	succeed(t, log.reader.rotate("log.999999", firstEventOffset))
	return log
}

func (l *madeLog) feed(events ...madeEvent) error {
	for _, event := range events {
		l.offset += uint64(event.logSize())
		header := replication.EventHeader{EventType: event.kind, EventSize: event.logSize(), LogPos: uint32(l.offset)}
		if err := l.reader.read(&header, event.body); err != nil {
			return err
		}
	}
	return nil
}

func TestGroupsThatServersRarelyLog(t *testing.T) {
	rollback := madeQuery("ROLLBACK")
	savepoint, rollbackTo := madeQuery("SAVEPOINT `a`"), madeQuery("ROLLBACK TO `A`")
	for name, test := range map[string]struct {
		events []madeEvent
		want   string
	}{
		"incident":          {[]madeEvent{{kind: replication.INCIDENT_EVENT}}, "[redefined *]"},
		"unknown type":      {[]madeEvent{madeBegin, mapOfW, smallRows, {kind: 99}, madeXID}, "w: [redefined *]"},
		"undecodable table": {[]madeEvent{madeBegin, madeMap('u', 0x77), madeRows('u', 1), madeXID}, ""},
		"rows alone":        {[]madeEvent{mapOfW, smallRows}, "w:"},
		"no end event":      {[]madeEvent{madeBegin, mapOfW, smallRows, madeGTID(1), madeBegin, madeXID}, "w:?"},
		"rollback":          {[]madeEvent{madeBegin, mapOfW, smallRows, rollback}, ""},
		"statements outlive a rollback": {
			[]madeEvent{madeBegin, madeQuery("DELETE FROM a"), madeQuery("DELETE FROM b"), rollback}, "[written *]",
		},
		"unknown savepoint": {[]madeEvent{madeBegin, mapOfW, smallRows, rollbackTo, smallRows, madeXID}, "w:? w:"},
		"large":             {[]madeEvent{madeBegin, mapOfW, largeRows, smallRows, madeXID}, "w: w:"},
		"large rollback":    {[]madeEvent{madeBegin, mapOfW, largeRows, smallRows, rollback}, "w: [written d.w]"},
		"large after a statement": {
			[]madeEvent{madeBegin, madeQuery("DELETE FROM a"), mapOfW, largeRows, rollback}, "w:? [written *]",
		},
		"large after a savepoint": {
			[]madeEvent{madeBegin, savepoint, mapOfW, largeRows, smallRows, rollbackTo, smallRows, madeXID}, "w:? w:",
		},
		"savepoint after large": {
			[]madeEvent{madeBegin, mapOfW, largeRows, smallRows, savepoint, smallRows, rollbackTo, madeXID}, "w: w:",
		},
		"payload": {[]madeEvent{madePayload(t, madeBegin, mapOfW, smallRows, largeRows, madeXID)}, "w: w:"},
	} {
		t.Run(name, func(t *testing.T) {
			log := newMadeLog(t, dumpStart{})
			last := len(test.events) - 1
			succeed(t, log.feed(append([]madeEvent{madeGTID(1)}, test.events[:last]...)...))
			if at := log.stream.Position(); at.Offset != 0 || at.GTIDs != "" {
				t.Errorf("the position moved to %s inside the group", at)
			}
			succeed(t, log.feed(test.events[last]))
			log.expect(t, test.want)
			if at := log.stream.Position(); at.Offset != log.offset || at.GTIDs != madeUUID+":1" {
				t.Errorf("the group ends at %d, the position is %s", log.offset, at)
			}
		})
	}
}

func TestOffsetsPassFourGigabytes(t *testing.T) {
	huge := madeRows('w', 1)
	huge.size = 1 << 30
	first := []madeEvent{madeGTID(1), madeBegin, mapOfW, huge, huge, huge, huge, huge, madeXID}
	log := newMadeLog(t, dumpStart{})
	succeed(t, log.feed(first...))
	at := log.stream.Position()
	if at.Offset != log.offset || at.Offset < 5<<30 {
		t.Fatalf("the position is %s, want offset %d", at, log.offset)
	}

	resumed := newMadeLog(t, dumpStart{file: at.File, offset: at.Offset})
	succeed(t, resumed.feed(first[:5]...))
	succeed(t, resumed.reader.heartbeat(at.File, resumed.offset))
	if got := resumed.stream.Position(); got.Offset != at.Offset {
		t.Errorf("skipping moved the position to %s", got)
	}
	succeed(t, resumed.feed(append(first[5:], madeGTID(2), madeBegin, mapOfW, smallRows, madeXID)...))
	resumed.expect(t, "w:")
	succeed(t, resumed.stream.Await(t.Context(), Position{Server: "s", File: at.File, Offset: resumed.offset}))
}

func TestPreparedTransactionsAreBounded(t *testing.T) {
	log := newMadeLog(t, dumpStart{})
	prepare := func(xid string, rows ...madeEvent) {
		succeed(t, log.feed(slices.Concat([]madeEvent{madeGTID(1), madeQuery("XA START x"), mapOfW}, rows, []madeEvent{madePrepare(xid)})...))
	}
	commit := func(xid string) string {
		succeed(t, log.feed(madeGTID(1), madeQuery(fmt.Sprintf("XA COMMIT X'%x',X'',1", xid))))
		return log.take()
	}
	prepare("large", largeRows)
	for i := range 6 {
		prepare(fmt.Sprint("medium", i), madeRows('w', 3<<20/5))
	}
	log.expect(t, "")
	if got := []string{commit("large"), commit("medium4"), commit("medium5")}; !slices.Equal(got, []string{"[written d.w]", "w:", "[written d.w]"}) {
		t.Errorf("over the limits in bytes: %q", got)
	}
	for i := range preparedCountLimit {
		prepare(fmt.Sprint(i))
	}
	if got := commit("medium0"); got != "[written *]" {
		t.Errorf("over the limit in count: %q", got)
	}
	if at := log.stream.Position(); len(at.Unwatched) != unwatchedCountLimit || at.Prepared == nil {
		t.Errorf("the position lists %d, and starts at %v", len(at.Unwatched), at.Prepared)
	}
}

func TestDamagedEventsLoseThePosition(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	sound := []madeEvent{
		madeGTID(1), madeBegin, mapOfW, smallRows, madePrepare("a"), madePayload(t, madeBegin, mapOfW, smallRows, madeXID),
	}
	lost := 0
	for range 3000 {
		events := slices.Clone(sound)
		victim := &events[random.IntN(len(events))]
		victim.body = slices.Clone(victim.body)
		victim.body[random.IntN(len(victim.body))] = byte(random.Uint32())
		if random.IntN(2) == 0 {
			victim.body = victim.body[:random.IntN(len(victim.body))]
		}
		log := newMadeLog(t, dumpStart{})
		err := log.feed(events...)
		log.reader.payloads.close()
		if errors.Is(err, ErrPositionLost) && strings.Contains(err.Error(), "log.999999") {
			lost++
		} else if err != nil {
			t.Fatalf("%+v: %v", victim, err)
		}
	}
	if lost == 0 {
		t.Error("no damage was noticed")
	}
}

func TestReadingAllocatesNothing(t *testing.T) {
	log := newMadeLog(t, dumpStart{})
	log.reader.handler = mutedHandler{&recorder{}}
	id := madeGTID(0)
	events := []madeEvent{id, madeBegin, mapOfW, smallRows, madeMap('u', mysql.MYSQL_TYPE_LONG), madeRows('u', 1), madeXID}
	var number uint64
	allocations := testing.AllocsPerRun(100, func() {
		number++
		binary.LittleEndian.PutUint64(id.body[17:], number)
		succeed(t, log.feed(events...))
	})
	if allocations > 0 {
		t.Errorf("%v allocations per transaction", allocations)
	}
}
