package binlog

import (
	"errors"
	"strings"
	"syscall"
	"time"

	"github.com/cachesync/cachesync/internal/pause"
)

func testPurge(r rig) {
	behind := r.start()
	caughtUp := behind
	r.expectAfter(&caughtUp, "INSERT INTO d.w VALUES (1, '')", "w:1")
	r.expectAfter(&caughtUp, xaPrepared("'old'", "INSERT INTO d.w VALUES (2, '')"), "")
	quiet := caughtUp
	r.expectAfter(&quiet, "FLUSH BINARY LOGS", "")
	r.purge()

	r.expectLost(behind, "")
	if caughtUp.HasGTIDs {
		// Nothing follows the set, so only the server's skipping can bring the stream to the head.
		live := r.follow(caughtUp)
		r.catchUp(live)
		succeed(r, live.source.Resumable(r.ctx(), caughtUp))
	} else {
		r.expectLost(caughtUp, "purged")
	}
	r.finishXA("XA COMMIT 'old'")
	r.expectAfter(&quiet, "INSERT INTO d.w VALUES (3, '')", "[written *] w:3")
}

func testReset(r rig) {
	const grow = "REPLACE INTO d.u VALUES (1, REPEAT(UUID(), 100));"
	r.exec("FLUSH BINARY LOGS")
	inLaterFile := r.start()
	r.resetLog()
	r.expectLost(inLaterFile, "reset")

	for _, afterReset := range []string{"DO 0", grow + grow + grow} {
		r.exec(grow)
		at := r.start()
		live := r.follow(at)
		r.exec("INSERT INTO d.um VALUES (RAND() * 1e9, '')")
		r.catchUp(live)
		succeed(r, pause.Until(r.ctx(), time.Unix(int64(at.Created)+1, 5e7), nil)) // a creation time has whole seconds
		r.resetLog()
		r.exec(afterReset)
		head := r.head(live.source)
		awaited := make(chan error, 1)
		go func() { awaited <- live.Await(r.ctx(), head) }()
		if err := <-live.ended; r.server.IsMariaDB() && !errors.Is(err, ErrPositionLost) { // it may just hang up
			r.Logf("the stream ended with %v", err)
			_ = live.Run(r.ctx())
		}
		if err := <-awaited; !errors.Is(err, ErrPositionLost) {
			r.Errorf("Await of the new log's head returned %v", err)
		}
		r.expectLost(at, "reset")
	}
}

func testTaggedGTIDs(r rig) {
	tag := "SET gtid_next = 'AUTOMATIC:batch';"
	if r.server.IsMariaDB() {
		tag = "SET gtid_domain_id = 7;"
	} else if r.server.Version < "8.4" {
		tag = "SET gtid_next = '" + madeUUID + ":5';"
	}
	at := r.start()
	r.expectAfter(&at, tag+"INSERT INTO d.w VALUES (1, '')", "w:1")
	if want := r.start().GTIDs; at.GTIDs != want {
		r.Errorf("the set is %s, want %s", at.GTIDs, want)
	}
	at.Seeking = true // which makes the server find the set
	r.expectAfter(&at, "INSERT INTO d.w VALUES (2, '')", "w:2")
}

func testFailover(r rig) {
	server, err := r.server.StartReplica(r.ctx())
	succeed(r, err)
	defer server.Close()
	replica := rig{T: r.T, server: server}
	if r.open().Instance() == replica.open().Instance() {
		r.Error("two servers are one instance")
	}
	at := r.start()
	r.expectAfter(&at, "INSERT INTO d.w VALUES (1, '')", "w:1")
	r.expectAfter(&at, xaPrepared("'moved'", "INSERT INTO d.w VALUES (2, '')"), "")
	end := at
	r.expectAfter(&end, "INSERT INTO d.w VALUES (3, '')", "w:3")
	r.finishXA("XA COMMIT 'moved'")
	succeed(r, server.CatchUp(r.ctx(), r.server))
	succeed(r, server.StopReplicating(r.ctx()))

	h := replica.recorder()
	stream := replica.open().NewStream(at, h)
	succeed(r, stream.RunUntil(r.ctx(), end))
	h.expect(r.T, "w:3")
	at = stream.Position()
	replica.expectAfter(&at, "INSERT INTO d.w VALUES (4, '')", "w:2 w:4")

	r.expectAfter(&end, "INSERT INTO d.w VALUES (5, '')", "w:2 w:5")
	if err := replica.open().Resumable(r.ctx(), end); !errors.Is(err, ErrPositionLost) {
		r.Errorf("a replica that lacks a transaction: %v", err)
	}
	replica.noGTID = true
	replica.expectLost(end, "no GTIDs")

	crossed := r.open()
	crossed.endpoint.Addr = server.Addr
	if err := crossed.NewStream(end, h).Run(r.ctx()); !errors.Is(err, errServerChanged) {
		r.Errorf("a connection to another server: %v", err)
	}
}

// testGTIDModeChanges leaves GTIDs off.
func testGTIDModeChanges(r rig) {
	turnOff := []string{"ON_PERMISSIVE", "OFF_PERMISSIVE", "OFF"}
	first := r.start()
	at := first
	r.setGTIDMode(turnOff...)
	r.expectAfter(&at, "INSERT INTO d.w VALUES (1, '')", "w:1")
	r.setGTIDMode("OFF_PERMISSIVE", "ON_PERMISSIVE", "ON")
	r.expectAfter(&at, "INSERT INTO d.w VALUES (2, '')", "w:2")
	if at.HasGTIDs {
		r.Errorf("an incomplete set is kept: %s", at)
	}
	// The server itself will not send the transaction that has no GTID.
	if err := r.open().NewStream(first, &recorder{}).Run(r.ctx()); !errors.Is(err, ErrPositionLost) {
		r.Errorf("across an anonymous transaction: %v", err)
	}
	r.setGTIDMode(turnOff...)
	r.exec("SET GLOBAL enforce_gtid_consistency = OFF")
}

func testServerRestart(r rig) {
	live := r.follow(r.start())
	r.exec("INSERT INTO d.w VALUES (1, '')")
	r.catchUp(live)
	r.server.Signal(syscall.SIGSTOP)
	err := <-live.ended
	r.server.Signal(syscall.SIGCONT)
	if errors.Is(err, ErrPositionLost) || !strings.Contains(err.Error(), "timeout") {
		r.Errorf("a silent server: %v", err)
	}
	r.server.Kill()
	succeed(r, r.server.Restart(r.ctx()))
	at := live.Position()
	r.expectAfter(&at, "REPLACE INTO d.w VALUES (2, '')", "w:2")
}
