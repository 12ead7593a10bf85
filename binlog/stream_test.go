package binlog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	driver "github.com/go-sql-driver/mysql"

	"github.com/cachesync/cachesync/internal/testserver"
)

func TestStream(t *testing.T) {
	options := testserver.MySQLOptions{GTID: true}
	if os.Getenv("CACHESYNC_TEST_MYSQL") == "5.7" { // whose package does not find its own semi-sync plugin
		options.Args = []string{"--plugin-dir=lib/plugin"}
	}
	r := newRig(t, options)
	r.run("tagged GTIDs", testTaggedGTIDs)
	r.run("failover", testFailover) // while the log is whole, for the replica
	r.run("with GTIDs", runCommonTests)
	if r.server.IsMariaDB() {
		r.noGTID = true
	} else {
		r.run("GTID mode changes", testGTIDModeChanges)
	}
	r.run("without GTIDs", runCommonTests)
	r.run("savepoints", testSavepoints) // MySQL with GTIDs refuses to mix engines
	r.run("server restart", testServerRestart)
}

func TestStreamOnMariaDB(t *testing.T) {
	r := newRig(t, testserver.MySQLOptions{Version: "mariadb"})
	r.run("savepoints", testSavepoints)
	r.run("XA", testXA)
	r.run("compression", testCompression)
	r.run("failover", testFailover)
	r.run("purge", testPurge)
}

func runCommonTests(r rig) {
	r.run("live", testLive)
	r.run("interruption", testInterruption)
	r.run("XA", testXA)
	r.run("compression", testCompression)
	r.run("statements", testStatements)
	r.run("visibility behind semi-sync", testSemiSyncVisibility)
	if !r.server.IsMariaDB() {
		r.run("visibility behind a commit delay", testDelayedVisibility)
	}
	r.run("purge", testPurge)
	r.run("reset", testReset)
}

func testLive(r rig) {
	live := r.follow(r.start())
	r.catchUp(live)
	r.exec(`INSERT INTO d.w VALUES (1, 'a'), (2, 'b'); INSERT INTO d.u VALUES (3, 'c'); FLUSH LOGS;
		UPDATE d.w SET v = 'x' WHERE id = 2; SET GLOBAL binlog_checksum = NONE; DELETE FROM d.w WHERE id = 1;
		SET GLOBAL binlog_checksum = CRC32; INSERT INTO d.wm VALUES (4, 'd'); FLUSH BINARY LOGS`)
	r.catchUp(live)
	live.expect(r.T, "w:1 w:2 w:2 w:1 wm:4")
	r.eventually(live.isIdle)
	at, start := live.Position(), r.start()
	if at.File != start.File || at.Created != start.Created || at.GTIDs != start.GTIDs || at.HasGTIDs != live.source.useGTIDs {
		r.Errorf("the stream is at %#v, a new one would start at %#v", at, start)
	}
	succeed(r, live.source.AwaitVisible(r.ctx(), at, time.Now()))
}

// failingHandler fails at the first rows.
type failingHandler struct {
	*recorder
	fail func() error
}

func (h failingHandler) Rows(*Rows) error { return h.fail() }

func testInterruption(r rig) {
	at := r.start()
	r.exec("BEGIN; INSERT INTO d.w VALUES (1, ''); INSERT INTO d.w VALUES (2, ''); COMMIT")
	refusal := errors.New("refused")
	stream := r.open().NewStream(at, failingHandler{&recorder{}, func() error { return refusal }})
	if err := stream.Run(r.ctx()); !errors.Is(err, refusal) || errors.Is(err, ErrPositionLost) {
		r.Errorf("Run returned %v", err)
	}
	at = stream.Position()
	r.expectAfter(&at, "INSERT INTO d.w VALUES (3, '')", "w:1 w:2 w:3")

	r.exec("INSERT INTO d.w VALUES (4, '')")
	ctx, cancel := context.WithCancel(r.ctx())
	defer cancel()
	stream = r.open().NewStream(at, failingHandler{&recorder{}, func() error { cancel(); return nil }})
	if err := stream.Run(ctx); !errors.Is(err, context.Canceled) {
		r.Errorf("Run returned %v", err)
	}
}

func testSavepoints(r rig) {
	at := r.start()
	r.expectAfter(&at, `BEGIN; INSERT INTO d.w VALUES (1, ''); SAVEPOINT a; INSERT INTO d.w VALUES (2, '');
		SAVEPOINT b; INSERT INTO d.wm VALUES (3, ''); INSERT INTO d.w VALUES (4, ''); ROLLBACK TO A;
		INSERT INTO d.w VALUES (5, ''); COMMIT`, "wm:3 w:1 w:5")
	r.expectAfter(&at, "BEGIN; INSERT INTO d.w VALUES (6, ''); INSERT INTO d.wm VALUES (7, ''); ROLLBACK", "wm:7")
	r.expectAfter(&at, `BEGIN; SAVEPOINT first; INSERT INTO d.w VALUES (8, ''); INSERT INTO d.wm VALUES (9, '');
		ROLLBACK TO first; INSERT INTO d.w VALUES (10, ''); COMMIT`, "wm:9 w:10")
}

func xaPrepared(xid, statement string) string {
	return fmt.Sprintf("XA START %[1]s; %[2]s; XA END %[1]s; XA PREPARE %[1]s", xid, statement)
}

// finishXA waits for the server to notice that the preparing session has gone.
func (r rig) finishXA(statement string) {
	r.eventually(func() bool {
		_, err := r.server.Root.Exec(statement)
		return err == nil
	})
}

func testXA(r rig) {
	r.exec(xaPrepared("'early'", "INSERT INTO d.w VALUES (1, '')"))
	at := r.start()
	r.expectAfter(&at, xaPrepared("'unwatched'", "INSERT INTO d.u VALUES (2, '')"), "")
	r.expectAfter(&at, xaPrepared("'later watched'", "INSERT INTO d.u VALUES (3, '')"), "")
	if at.Prepared != nil {
		r.Errorf("unwatched transactions hold the position at %s", at.Prepared)
	}
	r.expectAfter(&at, xaPrepared("'Kept', 'b', 7", "INSERT INTO d.w VALUES (4, '')"), "")
	r.expectAfter(&at, xaPrepared("'undone'", "INSERT INTO d.w VALUES (5, '')"), "")
	r.expectAfter(&at, "FLUSH LOGS; XA START 'one'; INSERT INTO d.w VALUES (6, ''); XA END 'one'; XA COMMIT 'one' ONE PHASE", "w:6")

	for _, step := range []struct{ statement, alsoWatched, want string }{
		{"XA COMMIT 'unwatched'", "", ""},
		{"XA COMMIT 'later watched'", "u", "[written d.u]"},
		{"XA COMMIT 'Kept', 'b', 7", "", "w:4"},
		{"XA ROLLBACK 'undone'", "", ""},
		{"XA COMMIT 'early'", "", "[written *]"},
	} {
		r.finishXA(step.statement)
		h := r.recorder()
		h.prefix = step.alsoWatched
		at = r.readFrom(at, h)
		h.expect(r.T, step.want)
	}
	if at.Prepared != nil || at.Unwatched != nil {
		r.Errorf("finished transactions remain in %#v", at)
	}
}

func testCompression(r rig) {
	at := r.start()
	var compress string
	if r.server.IsMariaDB() {
		compress = "SET GLOBAL log_bin_compress = ON;"
		defer r.exec("SET GLOBAL log_bin_compress = OFF")
	} else if r.server.Version != "5.7" {
		compress = "SET binlog_transaction_compression = ON;"
	}
	r.expectAfter(&at, compress+"BEGIN;"+strings.Repeat(`SET @n = IFNULL(@n, 0) + 1;
		INSERT INTO d.w VALUES (@n, REPEAT('x', 1500000));`, 4)+`COMMIT; INSERT INTO d.w VALUES (5, REPEAT('y', 500));
		TRUNCATE /* `+strings.Repeat("long ", 100)+"*/ d.w", "w:1 w:2 w:3 w:4 w:5 [emptied d.w]")
}

func testStatements(r rig) {
	at := r.start()
	r.expectAfter(&at, `CREATE VIEW other.v AS SELECT * FROM d.w; ANALYZE TABLE d.w; CREATE USER temp; DROP USER temp;
		CREATE TRIGGER other.g AFTER INSERT ON other.u FOR EACH ROW REPLACE INTO d.w VALUES (NEW.id, '');
		CREATE FUNCTION other.f() RETURNS INT DETERMINISTIC BEGIN DELETE FROM d.w; RETURN 1; END`, "")
	defer r.exec("DROP VIEW other.v; DROP TRIGGER other.g; DROP FUNCTION other.f; DELETE FROM other.u")
	r.expectAfter(&at, `USE d; SET sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES'; CREATE TABLE "w\" LIKE w;
		ALTER TABLE "w\" COMMENT '\' /*!99999 , DROP v */; DROP TABLE "w\"`, `[reindexed d.w\] [reindexed d.w\] [redefined d.w\]`)

	const asStatement = "USE other; SET binlog_format = STATEMENT;"
	for _, statement := range []string{"INSERT INTO u VALUES (1, RAND())", "UPDATE v SET v = 'x'", "SELECT f()"} {
		r.exec(asStatement + statement)
		h := r.recorder()
		at = r.readFrom(at, h)
		if got := h.take(); got != "[written *]" && !strings.Contains(got, " d.") {
			r.Errorf("%s reaches d.w, but gave %q", statement, got)
		}
	}
	want := map[bool]string{false: "[written d.]", true: "[written *]"}[r.server.IsMariaDB()]
	r.expectAfter(&at, asStatement+"INSERT INTO d.u VALUES (1, '')", want)
	driver.RegisterReaderHandler("rows", func() io.Reader { return strings.NewReader("2\tx\n") })
	r.expectAfter(&at, "SET GLOBAL local_infile = ON", "")
	r.expectAfter(&at, asStatement+"LOAD DATA LOCAL INFILE 'Reader::rows' INTO TABLE d.u", want)
	r.expectAfter(&at, "CREATE TABLE mysql.beat (id INT);"+asStatement+"INSERT INTO mysql.beat VALUES (1); DROP TABLE mysql.beat",
		"[reindexed mysql.beat] [redefined mysql.beat]")
}
