package schema

import (
	"database/sql"
	"errors"
	"fmt"
	"reflect"
	"testing"

	"github.com/cachesync/cachesync/internal/testserver"
)

// server is a real server whose system zone is New York's, and a user who may only SELECT in d.
type server struct {
	*testserver.MySQL
	db      *sql.DB
	catalog *Catalog
}

func newServer(t *testing.T, version string) *server {
	t.Setenv("TZ", "EST5EDT")
	options := testserver.MySQLOptions{Version: version}
	if version == "mariadb" { // MySQL takes this only when its data is first made.
		options.Args = []string{"--lower-case-table-names=1"}
	}
	s := &server{MySQL: testserver.NewMySQL(t, options)}
	s.Root.SetMaxOpenConns(1) // so that session settings last
	s.exec(t, "CREATE DATABASE d CHARACTER SET utf8mb4; USE d; SET sql_mode = ''; CREATE USER reader IDENTIFIED BY 'r'; GRANT SELECT ON d.* TO reader")
	s.db, s.catalog = s.open(t, "", "EST5EDT")
	s.db.SetMaxOpenConns(1)
	return s
}

func (s *server) open(t *testing.T, parameters, timeZone string) (*sql.DB, *Catalog) {
	t.Helper()
	db, err := sql.Open("mysql", "reader:r@tcp("+s.Addr+")/d?sql_mode=''"+parameters)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	catalog, err := OpenCatalog(t.Context(), db, timeZone)
	if err != nil {
		t.Fatal(err)
	}
	return db, catalog
}

func (s *server) exec(t *testing.T, statements string) {
	t.Helper()
	if _, err := s.Root.ExecContext(t.Context(), statements); err != nil {
		t.Fatalf("%v\n%.500s", err, statements)
	}
}

// table runs statements and then reads a shape.
func (s *server) table(t *testing.T, name, statements string) *Table {
	t.Helper()
	s.exec(t, statements)
	table, err := s.catalog.Table(t.Context(), TableName{"d", name})
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func wantEqual(t *testing.T, what string, got, want any) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\ngot  %+v\nwant %+v", what, got, want)
	}
}

func TestOnServers(t *testing.T) {
	for name, version := range map[string]string{"chosen": "", "mariadb": "mariadb"} {
		t.Run(name, func(t *testing.T) {
			s := newServer(t, version)
			t.Run("find", s.testFind)
			t.Run("errors", s.testErrors)
			t.Run("constraints", s.testConstraints)
			t.Run("fingerprint", s.testFingerprint)
			t.Run("stats", s.testStats)
			t.Run("zones", s.testZones)
			t.Run("lookup", s.testLookup)
			t.Run("scans and indexes", s.testScans)
			t.Run("soft delete", s.testSoftDelete)
		})
	}
}

func (s *server) testFind(t *testing.T) {
	s.exec(t, "CREATE TABLE o_2 (a INT); CREATE TABLE o_1 (a INT); CREATE TABLE ox1 (a INT); CREATE TABLE O_3 (a INT); CREATE VIEW o_view AS SELECT 1")
	pattern, _ := ParsePattern("d*.o_*", "")
	found, err := s.catalog.Find(t.Context(), pattern)
	want := "[d.o_1 d.o_2] <nil>"
	if s.catalog.FoldsCase() {
		want = "[d.o_1 d.o_2 d.o_3] <nil>"
	}
	wantEqual(t, "tables", fmt.Sprint(found, err), want)
}

func (s *server) testErrors(t *testing.T) {
	s.exec(t, `CREATE VIEW v AS SELECT 1; CREATE TABLE held (a INT); CREATE DATABASE private; CREATE TABLE private.t (a INT);
		CREATE TABLE private.part (a INT, b INT); GRANT SELECT (b) ON private.part TO reader; LOCK TABLES held WRITE`)
	defer s.exec(t, "UNLOCK TABLES")
	for name, want := range map[TableName]error{
		{"d", "no`ne"}: ErrNoTable, {"d", "v"}: ErrNoTable, {"d", "held"}: ErrLocked, {"private", "t"}: ErrDenied, {"private", "part"}: ErrDenied,
	} {
		_, err := s.catalog.Table(t.Context(), name)
		if !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", name, err, want)
		}
		if errors.Is(want, ErrDenied) {
			wantError(t, name.String(), err, "GRANT SELECT ON "+name.Quoted()+" TO 'reader'@'%'")
		}
	}
	var restored bool
	if err := s.db.QueryRow("SELECT @@session.lock_wait_timeout = @@global.lock_wait_timeout").Scan(&restored); err != nil || !restored {
		t.Errorf("the short lock_wait_timeout stayed on the connection (%v)", err)
	}
}

func (s *server) testConstraints(t *testing.T) {
	table := s.table(t, "child", "CREATE DATABASE e; CREATE TABLE e.far (id INT PRIMARY KEY); CREATE TABLE `pa``rent` (a INT, b INT, PRIMARY KEY (a, b));"+
		"CREATE TABLE child (a INT, `b, c` INT, far INT, kept INT, id INT PRIMARY KEY, doc JSON, "+
		"name VARCHAR(50) COMMENT 'it''s CHECK (json_valid(`name`)) FOREIGN KEY (`id`) REFERENCES `x` (`y`) ON DELETE CASCADE', UNIQUE (name(5)), "+
		"CONSTRAINT c1 FOREIGN KEY (a, `b, c`) REFERENCES `pa``rent` (a, b) ON DELETE CASCADE, "+
		"CONSTRAINT c2 FOREIGN KEY (far) REFERENCES e.far (id) ON DELETE NO ACTION ON UPDATE SET NULL, "+
		"CONSTRAINT c3 FOREIGN KEY (kept) REFERENCES e.far (id))")
	wantEqual(t, "cascades", table.Cascades, []ForeignKey{
		{[]string{"a", "b, c"}, TableName{"d", "pa`rent"}, []string{"a", "b"}, Cascade, NoAction},
		{[]string{"far"}, TableName{"e", "far"}, []string{"id"}, NoAction, SetNull},
	})
	wantEqual(t, "unique keys", table.UniqueKeys, [][]int{{4}, {6}})
	wantEqual(t, "kinds", []Kind{table.Columns[5].Kind, table.Columns[6].Kind}, []Kind{KindJSON, KindText})
	if s.Version == "5.7" {
		return
	}
	table = s.table(t, "hidden", "CREATE TABLE hidden (a INT, b INT INVISIBLE)")
	wantEqual(t, "columns of *", mustBind(t, table, "k", Spec{AllColumns: true}).ValueColumns, []int{0})
	if !s.IsMariaDB() {
		table = s.table(t, "functional", "CREATE TABLE functional (a INT, b INT, UNIQUE (a, (b % 2)))")
		wantEqual(t, "a functional key", len(table.UniqueKeys), 0)
		return
	}
	for _, period := range []string{"", ", s TIMESTAMP(6) AS ROW START, e TIMESTAMP(6) AS ROW END, PERIOD FOR SYSTEM_TIME (s, e)"} {
		table = s.table(t, "history", "CREATE OR REPLACE TABLE history (id INT PRIMARY KEY"+period+") WITH SYSTEM VERSIONING")
		wantEqual(t, "a versioned table", fmt.Sprint(table.Versioned, table.UniqueKeys), "true [[0]]")
	}
}

func (s *server) testFingerprint(t *testing.T) {
	last := s.table(t, "f", "CREATE TABLE f (id INT AUTO_INCREMENT PRIMARY KEY, e ENUM('a'), v VARCHAR(9), up INT)").Fingerprint()
	for _, c := range []struct {
		alteration string
		changes    bool
	}{
		{"ADD KEY (v), COMMENT 'c', AUTO_INCREMENT = 99", false}, {"MODIFY v VARCHAR(9) DEFAULT 'x' COMMENT 'c'", false},
		{"MODIFY e ENUM('b')", true}, {"MODIFY v VARCHAR(9) CHARSET latin1", true}, {"CHANGE e g ENUM('b')", true},
		{"ADD FOREIGN KEY (up) REFERENCES f (id) ON DELETE CASCADE", true},
	} {
		now := s.table(t, "f", "ALTER TABLE f "+c.alteration).Fingerprint()
		wantEqual(t, c.alteration, now != last, c.changes)
		last = now
	}
}

func (s *server) testStats(t *testing.T) {
	s.exec(t, "CREATE TABLE counted (id INT AUTO_INCREMENT PRIMARY KEY); CREATE TABLE plain (a INT)")
	names := []TableName{{"d", "counted"}, {"d", "plain"}, {"d", "none"}, {"nowhere", "none"}}
	for _, id := range []uint64{10, 500} {
		s.exec(t, fmt.Sprintf("INSERT INTO counted VALUES (%d)", id))
		stats, err := s.catalog.Stats(t.Context(), names)
		wantEqual(t, "stats", []any{len(stats), stats[names[0]].NextID, stats[names[1]], err}, []any{2, id + 1, Stats{Step: 1}, nil})
	}
}

func (s *server) testZones(t *testing.T) {
	// Both rows are at half past one on the night that the clocks went back.
	table := s.table(t, "z", `CREATE TABLE z (at TIMESTAMP PRIMARY KEY); SET time_zone = '+00:00';
		INSERT INTO z VALUES ('2023-11-05 05:30:00'), ('2023-11-05 06:30:00'), ('2023-11-05 07:30:00'); SET time_zone = DEFAULT`)
	m := mustBind(t, table, "k:{at}", Spec{})
	const twice = "k:2023-11-05 01:30:00"
	wantEqual(t, "the repeated hour", fmt.Sprint(m.Unique, s.lookup(t, m, WithValues, twice)), "false ["+twice+" "+twice+"]")

	for _, c := range []struct{ parameters, configured, want string }{
		{"", "", "mysql.time_zone"}, {"", "Europe/Berlin", "does not show times as Europe/Berlin does"},
		{"&time_zone='%2B05:30'", "", "k:1970-01-01 05:30:01"},
	} {
		_, catalog := s.open(t, c.parameters, c.configured)
		other, err := catalog.Table(t.Context(), table.Name)
		if err != nil {
			t.Fatal(err)
		}
		if m, err = bind(other, "k:{at}", Spec{}); c.parameters == "" {
			wantError(t, c.configured, err, c.want)
			continue
		}
		key, _ := m.AppendKey(nil, Row{{Present, []byte("1")}})
		wantEqual(t, "a fixed zone", []any{string(key), m.Unique, other.Fingerprint() == table.Fingerprint()}, []any{c.want, true, false})
	}
	_, err := OpenCatalog(t.Context(), s.db, "Mars/Olympus")
	wantError(t, "a zone that does not exist", err, "mysql.time_zone")
}
