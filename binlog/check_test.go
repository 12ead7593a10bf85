package binlog

import (
	"errors"
	"strings"
	"testing"

	"github.com/cachesync/cachesync/internal/testserver"
)

// expectProblems checks that Check finds exactly one problem for each remedy.
func (r rig) expectProblems(user, watched string, remedies ...string) {
	r.Helper()
	err := r.openAs(user).Check(r.ctx(), func(name string) bool { return name == watched })
	var problems []error
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		problems = joined.Unwrap()
	}
	if len(problems) != len(remedies) || (err == nil) != (len(remedies) == 0) {
		r.Fatalf("got %v, want %q", err, remedies)
	}
	for i, problem := range problems {
		if setup, ok := errors.AsType[*SetupError](problem); !ok || !strings.Contains(setup.Remedy, remedies[i]) {
			r.Errorf("got %v, want the remedy %q", problem, remedies[i])
		}
	}
}

func TestCheck(t *testing.T) {
	r := newRig(t, testserver.MySQLOptions{GTID: true, Args: []string{"--binlog-ignore-db=ignored"}})
	r.expectProblems("cdc", "d")
	r.expectProblems("cdc", "ignored", "remove binlog-ignore-db=ignored")

	server, err := r.server.StartReplica(r.ctx(), "--log-slave-updates=OFF", "--binlog-do-db=d")
	succeed(t, err)
	defer server.Close()
	succeed(t, server.CatchUp(r.ctx(), r.server))
	replica := rig{T: t, server: server}
	replica.expectProblems("cdc", "other", "add binlog-do-db=other", "_updates=ON")

	r.exec(`CREATE USER weak IDENTIFIED BY 'cdc'; GRANT SELECT ON d.* TO weak; SET GLOBAL binlog_format = MIXED`)
	r.expectProblems("weak", "d", "binlog_format = 'ROW'",
		"GRANT REPLICATION CLIENT ON *.* TO 'weak'@'%'", "GRANT REPLICATION SLAVE ON *.* TO 'weak'@'%'")
}

func TestCheckWithoutBinlog(t *testing.T) {
	server := testserver.NewMySQL(t, testserver.MySQLOptions{Version: "mariadb", Args: []string{"--skip-log-bin"}})
	rig{T: t, server: server}.expectProblems("cdc", "d", "log_bin")
}
