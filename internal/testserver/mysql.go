package testserver

import (
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	_ "github.com/go-sql-driver/mysql" // the driver behind Root
)

// MySQLOptions picks a server and its settings.
type MySQLOptions struct {
	Version string   // "5.7", "8.0", "8.4", "9.6" or "mariadb"; "" is $CACHESYNC_TEST_MYSQL, else 8.4 or a stand-in
	GTID    bool     // gtid_mode=ON; false leaves the server's default. MariaDB always has GTIDs.
	Args    []string // more mysqld flags, which override ours
}

// MySQL is a running MySQL or MariaDB with a ROW binlog and a server ID of its own. The user cdc,
// password cdc, has only SELECT, REPLICATION SLAVE and REPLICATION CLIENT.
type MySQL struct {
	*server
	Root    *sql.DB // takes several statements in one Exec; outlives restarts
	Version string  // what runs, named as in MySQLOptions

	options MySQLOptions
}

// lightFlags make a server quick to start and small. None concerns the binlog, and none loses a
// commit when the process is killed. A server ignores the --loose flags that it does not know.
var lightFlags = []string{
	"--performance-schema=OFF",
	"--innodb-doublewrite=0",
	"--innodb-flush-log-at-trx-commit=2",
	"--innodb-use-native-aio=0", // the kernel's AIO slots run out with a few dozen servers
	"--loose-innodb-log-file-size=16M",
	"--loose-innodb-redo-log-capacity=32M",
}

// The user is kept out of the binlog, so that a new server has no GTIDs and can replicate any other.
const createUser = `SET sql_log_bin = 0;
	CREATE USER cdc@'%' IDENTIFIED BY 'cdc';
	GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO cdc@'%';
	SET sql_log_bin = 1`

// NewMySQL is StartMySQL for a test: it fails t, and closes the server when t ends.
func NewMySQL(t testing.TB, options MySQLOptions) *MySQL {
	t.Helper()
	return startForTest(t, StartMySQL, options)
}

// StartMySQL starts an empty server. ctx bounds only the start.
func StartMySQL(ctx context.Context, options MySQLOptions) (*MySQL, error) {
	mysqld, err := mysqlFamily.find(ctx, options.Version)
	if err != nil {
		return nil, err
	}
	s, err := newServer("mysql", mysqld, "ready for connections")
	if err != nil {
		return nil, err
	}
	m := &MySQL{server: s, Version: versionName(mysqld), options: options}
	if m.Root, err = sql.Open("mysql", m.RootDSN("")+"?multiStatements=true"); err != nil {
		s.close()
		return nil, err
	}
	if err := m.firstStart(ctx); err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

// DSN connects as cdc.
func (m *MySQL) DSN(database string) string { return "cdc:cdc@tcp(" + m.Addr + ")/" + database }

// RootDSN connects as root, who has no password.
func (m *MySQL) RootDSN(database string) string { return "root@tcp(" + m.Addr + ")/" + database }

// IsMariaDB tells the two flavours apart.
func (m *MySQL) IsMariaDB() bool { return m.Version == "mariadb" }

// Close ends the server and removes its data.
func (m *MySQL) Close() {
	m.close()
	_ = m.Root.Close()
}

func versionName(mysqld program) string {
	if strings.Contains(mysqld.banner, "MariaDB") {
		return "mariadb"
	}
	return regexp.MustCompile(`Ver (\d+\.\d+)`).FindStringSubmatch(mysqld.banner)[1]
}

func (m *MySQL) firstStart(ctx context.Context) error {
	data := filepath.Join(m.Dir, "data")
	if err := m.copyEmptyData(ctx, data); err != nil {
		return err
	}
	m.args = append(m.commonFlags(data),
		"--bind-address="+loopback, fmt.Sprint("--port=", m.Port), "--socket=mysql.sock", "--pid-file=mysql.pid",
		"--tmpdir="+m.Dir, "--loose-mysqlx=OFF", "--secure-file-priv="+m.Dir,
		"--log-bin=binlog", "--binlog-format=ROW", "--relay-log=relay", fmt.Sprint("--server-id=", 1+rand.Int32N(1<<30)))
	if m.options.GTID && !m.IsMariaDB() {
		m.args = append(m.args, "--gtid-mode=ON", "--enforce-gtid-consistency=ON")
	}
	m.args = append(m.args, m.options.Args...)
	if err := m.start(ctx); err != nil {
		return err
	}
	_, err := m.Root.ExecContext(ctx, createUser)
	return err
}

func (m *MySQL) commonFlags(data string) []string {
	flags := []string{"--no-defaults", "--basedir=" + m.baseDir(), "--datadir=" + data}
	// Some packages that were moved from their build prefix find no error messages by themselves.
	if paths, _ := filepath.Glob(filepath.Join(m.baseDir(), "share", "m*", "english", "errmsg.sys")); len(paths) == 1 {
		flags = append(flags, "--lc-messages-dir="+filepath.Dir(filepath.Dir(paths[0])))
	}
	if os.Geteuid() == 0 {
		flags = append(flags, "--user=root")
	}
	return append(flags, lightFlags...)
}

func (m *MySQL) baseDir() string {
	path, err := filepath.EvalSymlinks(m.program.path)
	if err != nil {
		path = m.program.path
	}
	return filepath.Dir(filepath.Dir(path))
}
