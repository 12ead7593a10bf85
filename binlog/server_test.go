package binlog

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/cachesync/cachesync/internal/testserver"
	"github.com/cachesync/cachesync/schema"
)

// The tables all have one shape. Recorders watch w and wm, but not u and um.
const streamTestTables = `CREATE DATABASE d; CREATE DATABASE other;
	CREATE TABLE d.w (id INT PRIMARY KEY, v LONGTEXT); CREATE TABLE d.u LIKE d.w; CREATE TABLE other.u LIKE d.w;
	CREATE TABLE d.wm (id INT PRIMARY KEY, v LONGTEXT) ENGINE=MyISAM; CREATE TABLE d.um LIKE d.wm`

// rig is a server as one test uses it, reading as the least privileged user.
type rig struct {
	*testing.T
	server *testserver.MySQL
	noGTID bool
}

func newRig(t *testing.T, options testserver.MySQLOptions) rig {
	r := rig{T: t, server: testserver.NewMySQL(t, options)}
	r.exec(streamTestTables)
	return r
}

// run runs a subtest on empty tables.
func (r rig) run(name string, test func(rig)) {
	r.Run(name, func(t *testing.T) {
		r.T = t
		r.exec("DELETE FROM d.w; DELETE FROM d.u; DELETE FROM d.wm; DELETE FROM d.um")
		test(r)
	})
}

func (r rig) ctx() context.Context {
	ctx, cancel := context.WithTimeout(r.Context(), 30*time.Second)
	r.Cleanup(cancel)
	return ctx
}

func (r rig) connect(dsn string) *sql.DB {
	db, err := sql.Open("mysql", dsn)
	succeed(r, err)
	r.Cleanup(func() { db.Close() })
	return db
}

// exec runs statements as root in a session that ends afterwards.
func (r rig) exec(statements string) {
	r.Helper()
	db := r.connect(r.server.RootDSN("") + "?multiStatements=true")
	defer db.Close()
	if _, err := db.ExecContext(r.ctx(), statements); err != nil {
		r.Fatalf("%.200s: %v", statements, err)
	}
}

func (r rig) openAs(user string) *Source {
	r.Helper()
	db := r.connect(user + strings.TrimPrefix(r.server.DSN(""), "cdc"))
	source, err := Open(r.ctx(), db, Endpoint{Network: "tcp", Addr: r.server.Addr, User: user, Password: "cdc", NoGTID: r.noGTID})
	succeed(r, err)
	return source
}

func (r rig) open() *Source { return r.openAs("cdc") }

func (r rig) start() Position {
	r.Helper()
	start, err := r.open().Start(r.ctx())
	succeed(r, err)
	return start
}

func (r rig) head(source *Source) Position {
	r.Helper()
	head, err := source.Head(r.ctx())
	succeed(r, err)
	return head
}

func (r rig) recorder() *recorder {
	catalog, err := schema.OpenCatalog(r.ctx(), r.connect(r.server.DSN("")), "")
	succeed(r, err)
	shape, err := catalog.Table(r.ctx(), schema.TableName{Schema: "d", Name: "w"})
	succeed(r, err)
	return &recorder{walker: NewWalker(shape, []int{0}, nil)}
}

// readFrom streams up to the head, and returns the position as a restart would load it.
func (r rig) readFrom(from Position, h Handler) (loaded Position) {
	r.Helper()
	source := r.open()
	stream := source.NewStream(from, h)
	succeed(r, stream.RunUntil(r.ctx(), r.head(source)))
	succeed(r, source.AwaitVisible(r.ctx(), stream.Position(), time.Time{}))
	stored, err := json.Marshal(stream.Position())
	succeed(r, err)
	succeed(r, json.Unmarshal(stored, &loaded))
	return loaded
}

// expectAfter runs statements, and checks what a new stream from *at delivers.
func (r rig) expectAfter(at *Position, statements, want string) {
	r.Helper()
	r.exec(statements)
	h := r.recorder()
	*at = r.readFrom(*at, h)
	h.expect(r.T, want)
}

func (r rig) expectLost(p Position, reason string) {
	r.Helper()
	source := r.open()
	for _, err := range []error{source.Resumable(r.ctx(), p), source.NewStream(p, &recorder{}).Run(r.ctx())} {
		if !errors.Is(err, ErrPositionLost) || !strings.Contains(err.Error(), reason) {
			r.Fatalf("from %s: got %v, want a lost position with %q", p, err, reason)
		}
	}
}

// liveStream is a stream that runs until its test ends.
type liveStream struct {
	*Stream
	*recorder
	ended chan error
}

func (r rig) follow(from Position) liveStream {
	h := r.recorder()
	live := liveStream{r.open().NewStream(from, h), h, make(chan error, 1)}
	ctx := r.ctx()
	go func() {
		live.ended <- live.Run(ctx)
		close(live.ended)
	}()
	r.Cleanup(func() { <-live.ended })
	return live
}

func (r rig) catchUp(live liveStream) {
	r.Helper()
	succeed(r, live.Await(r.ctx(), r.head(live.source)))
}

func (r rig) eventually(done func() bool) {
	r.Helper()
	succeed(r, poll(r.ctx(), func() (bool, error) { return done(), nil }))
}

// purge leaves only a new file. A file stays while a closed stream's thread has it open.
func (r rig) purge() {
	file := r.head(r.open()).File
	r.eventually(func() bool {
		_, err := r.server.Root.Exec("PURGE BINARY LOGS TO '" + file + "'")
		files, _ := r.open().show(r.ctx(), "SHOW BINARY LOGS")
		return err == nil && len(files) == 1
	})
}

func (r rig) resetLog() {
	if r.open().headQuery == "SHOW MASTER STATUS" {
		r.exec("RESET MASTER")
	} else {
		r.exec("RESET BINARY LOGS AND GTIDS")
	}
}

func (r rig) setGTIDMode(steps ...string) {
	for _, mode := range steps {
		r.exec("SET GLOBAL gtid_mode = " + mode)
	}
}
