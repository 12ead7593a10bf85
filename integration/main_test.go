// Package integration tests the real binary on real servers.
//
// $CACHESYNC_TEST_MYSQL (5.7, 8.0, 8.4, 9.6, mariadb), $CACHESYNC_TEST_GTID (on, off) and
// $CACHESYNC_TEST_REDIS (6.2, 7, 8, valkey) pick the servers; $CACHESYNC_BIN picks the binary.
package integration

import (
	"context"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/cachesync/cachesync/internal/testserver"
)

type mysqlKind struct {
	version string
	gtid    bool
}

var shared = struct {
	sync.Mutex
	servers map[mysqlKind]*testserver.MySQL
}{servers: map[mysqlKind]*testserver.MySQL{}}

func TestMain(m *testing.M) {
	m.Run()
	for _, server := range shared.servers {
		server.Close()
	}
}

// defaultGTID is whether tests that do not care run with GTIDs.
func defaultGTID(t testing.TB) bool {
	t.Helper()
	switch setting := os.Getenv("CACHESYNC_TEST_GTID"); strings.ToLower(setting) {
	case "", "on", "1", "true":
		return true
	case "off", "0", "false":
		return false
	default:
		t.Fatalf("$CACHESYNC_TEST_GTID is %q: use on or off", setting)
		return false
	}
}

// sharedMySQL returns the server of that kind that all tests share; version "" is the default one.
// A test that stops the server, changes a global setting, or logs a statement that would concern
// other tests' daemons takes ownMySQL instead.
func sharedMySQL(t testing.TB, version string, gtid bool) *testserver.MySQL {
	t.Helper()
	shared.Lock()
	defer shared.Unlock()
	kind := mysqlKind{version, gtid}
	if shared.servers[kind] == nil {
		server, err := testserver.StartMySQL(context.Background(),
			testserver.MySQLOptions{Version: version, GTID: gtid, Args: []string{"--max-connections=1000"}})
		must(t, err)
		shared.servers[kind] = server
	}
	return shared.servers[kind]
}

// ownMySQL starts a server of the default kind, with more flags if given, for t alone.
func ownMySQL(t testing.TB, args ...string) *testserver.MySQL {
	t.Helper()
	return testserver.NewMySQL(t, testserver.MySQLOptions{GTID: defaultGTID(t), Args: args})
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
