package binlog

import (
	"bytes"
	"database/sql"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/cachesync/cachesync/internal/testserver"
	"github.com/cachesync/cachesync/schema"
)

// rowsServer compares what a real server logs with what it shows to a SELECT.
type rowsServer struct {
	*testserver.MySQL
	reader  *sql.DB // may only SELECT
	catalog *schema.Catalog
	partial bool // images may lack columns
}

// loggedRows is a rows event and its table map, as the server wrote them.
type loggedRows struct {
	eventType      replication.EventType
	tableMap, body []byte
}

func newRowsServer(t testing.TB, version string) *rowsServer {
	t.Helper()
	s := &rowsServer{MySQL: testserver.NewMySQL(t, testserver.MySQLOptions{Version: version, Args: []string{"--default-time-zone=+08:00", "--sync-binlog=0"}})}
	s.Root.SetMaxOpenConns(1) // so that session settings last
	s.exec(t, "CREATE DATABASE d CHARACTER SET utf8mb4; USE d; SET sql_mode = ''")
	var err error
	if s.reader, err = sql.Open("mysql", s.DSN("d")+"?sql_mode=''"); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.reader.Close() })
	if s.catalog, err = schema.OpenCatalog(t.Context(), s.reader, ""); err != nil {
		t.Fatal(err)
	}
	return s
}

func (s *rowsServer) exec(t testing.TB, statement string) {
	t.Helper()
	if _, err := s.Root.ExecContext(t.Context(), statement); err != nil {
		t.Fatalf("%v\n%.2000s", err, statement)
	}
}

// create makes the table d.t anew and reads its shape.
func (s *rowsServer) create(t testing.TB, definition string) *schema.Table {
	t.Helper()
	s.exec(t, "DROP TABLE IF EXISTS t; CREATE TABLE t "+definition)
	table, err := s.catalog.Table(t.Context(), schema.TableName{Schema: "d", Name: "t"})
	if err != nil {
		t.Fatal(err)
	}
	return table
}

// log runs a statement and returns the rows events that it wrote for d.t.
func (s *rowsServer) log(t testing.TB, statement string) (events []loggedRows) {
	t.Helper()
	s.exec(t, "FLUSH BINARY LOGS; "+statement)
	files, _ := filepath.Glob(filepath.Join(s.Dir, "data", "binlog.0*"))
	parser := replication.NewBinlogParser()
	parser.SetRawMode(true)
	tableMaps := map[uint64][]byte{} // of the table t
	err := parser.ParseFile(slices.Max(files), 0, func(e *replication.BinlogEvent) error {
		generic, ok := e.Event.(*replication.GenericEvent)
		if !ok {
			return nil
		}
		id, _ := rowsTableID(generic.Data)
		if e.Header.EventType == replication.TABLE_MAP_EVENT {
			if m, err := parseTableMap(generic.Data); err == nil && m.Name.Name == "t" {
				tableMaps[m.ID] = generic.Data
			}
		} else if isRowsEvent(e.Header.EventType) && tableMaps[id] != nil {
			events = append(events, loggedRows{e.Header.EventType, tableMaps[id], generic.Data})
		}
		return nil
	})
	if err != nil || len(events) == 0 {
		t.Fatalf("%d rows events, error %v, from %.200s", len(events), err, statement)
	}
	return events
}

func (e loggedRows) parse() (*Rows, error) {
	tableMap, err := parseTableMap(e.tableMap)
	if err != nil {
		return nil, err
	}
	rows, err := parseRows(e.eventType, e.body, tableMap)
	return &rows, err
}

func walkLogged(t testing.TB, w *Walker, events []loggedRows, fn func(*Change)) {
	t.Helper()
	for _, e := range events {
		rows, err := e.parse()
		if err == nil {
			err = w.Walk(rows, func(c *Change) error { fn(c); return nil })
		}
		if err != nil {
			t.Fatal(err)
		}
	}
}

func everyColumn(table *schema.Table) []int {
	all := make([]int, len(table.Columns))
	for i := range all {
		all[i] = i
	}
	return all
}

func bindSpec(t testing.TB, table *schema.Table, key string, spec schema.Spec) *schema.Mapping {
	t.Helper()
	var err error
	if spec.Key, err = schema.ParseTemplate(key); err != nil {
		t.Fatal(err)
	}
	m, err := spec.Bind(table)
	if err != nil || m.ValueErr != nil {
		t.Fatal(err, m)
	}
	return m
}

func cloneRow(row schema.Row) schema.Row {
	row = slices.Clone(row)
	for i := range row {
		row[i].Text = bytes.Clone(row[i].Text)
	}
	return row
}

// selectAll returns every row by the text of its first column, which must be unique.
func (s *rowsServer) selectAll(t *testing.T, table *schema.Table) map[string]schema.Row {
	t.Helper()
	m := bindSpec(t, table, "k:{"+table.Columns[0].Name+"}", schema.Spec{})
	var keys []string
	rows := map[string]schema.Row{}
	err := m.ScanKeys(t.Context(), s.reader, func() (int, error) { return 1000, nil }, func(key []byte) error {
		keys = append(keys, string(key))
		return nil
	})
	if err == nil {
		err = m.Lookup(t.Context(), s.reader, keys, schema.WholeRows, func(_ int, row schema.Row) error {
			rows[string(row[0].Text)] = cloneRow(row)
			return nil
		})
	}
	if err != nil || len(rows) != len(keys) {
		t.Fatalf("found %d rows for %d keys: %v", len(rows), len(keys), err)
	}
	return rows
}

// agree runs a statement and checks that each of its row images is what SELECT
// showed before or shows after, in every column and every rendering. It returns
// the after images.
func (s *rowsServer) agree(t *testing.T, table *schema.Table, statement string) (afters []schema.Row) {
	t.Helper()
	before := s.selectAll(t, table)
	events := s.log(t, statement)
	after := s.selectAll(t, table)
	if rows, err := events[0].parse(); err != nil || !rows.Table.Fits(table) {
		t.Fatalf("the table map does not fit (%v):\n%+v\n%+v", err, rows.Table, table)
	}
	var mappings []*schema.Mapping
	for _, spec := range []schema.Spec{
		{AllColumns: true},
		{AllColumns: true, Format: schema.Hash},
		{AllColumns: true, Times: schema.TimeRFC3339, DecimalAsNumber: true, TinyintAsBool: true},
		{AllColumns: true, Times: schema.TimeEpochMillis, Format: schema.Hash},
	} {
		mappings = append(mappings, bindSpec(t, table, "k:{"+table.Columns[0].Name+"}", spec))
	}
	walkLogged(t, NewWalker(table, everyColumn(table), nil), events, func(c *Change) {
		if c.Before != nil && c.After != nil {
			old, updated := before[string(c.Before[0].Text)], after[string(c.After[0].Text)]
			for i, column := range table.Columns {
				if describeRow(old[i:i+1]) != describeRow(updated[i:i+1]) && !c.Touches([]int{i}) {
					t.Errorf("the change of %s went unseen", column.Name)
				}
			}
		}
		if c.Before != nil {
			s.compareRows(t, mappings, "before", c.Before, before[string(c.Before[0].Text)])
		}
		if c.After != nil {
			s.compareRows(t, mappings, "after", c.After, after[string(c.After[0].Text)])
			afters = append(afters, cloneRow(c.After))
		}
	})
	return afters
}

func (s *rowsServer) compareRows(t *testing.T, mappings []*schema.Mapping, image string, logged, selected schema.Row) {
	t.Helper()
	if s.partial && logged[0].State == schema.Absent { // MINIMAL can leave out even a generated ID.
		return
	}
	if selected == nil {
		t.Fatalf("SELECT has no row %s for the %s image", logged[0].Text, image)
	}
	whole := true
	for i, c := range mappings[0].Table.Columns {
		if (s.partial || c.Unlogged) && (logged[i].State == schema.Absent || logged[i].State == schema.Unknown) {
			whole = false
			continue
		}
		if ours, theirs := logged[i].Text, selected[i].Text; logged[i].State != selected[i].State || !bytes.Equal(ours, theirs) {
			same := 0
			for same < min(len(ours), len(theirs)) && ours[same] == theirs[same] {
				same++
			}
			from := max(0, same-30)
			t.Fatalf("%s image of %s %s %s, from byte %d:\nbinlog %d %.100q\nSELECT %d %.100q",
				image, c.Name, c.Type, c.Collation, from, logged[i].State, ours[from:], selected[i].State, theirs[from:])
		}
	}
	if !whole {
		return
	}
	for i, m := range mappings {
		ours, ok := m.AppendValue(nil, logged)
		theirs, _ := m.AppendValue(nil, selected)
		if isJSON := i%2 == 0; !ok || !bytes.Equal(ours, theirs) || (isJSON && !json.Valid(ours)) {
			t.Fatalf("rendering %d:\nbinlog %.300q\nSELECT %.300q", i, ours, theirs)
		}
	}
}

// describeRow shows a row's values, with a word for those that it lacks.
func describeRow(row schema.Row) string {
	words := make([]string, len(row))
	for i, value := range row {
		words[i] = [...]string{schema.Absent: "absent", schema.Null: "null", schema.Present: string(value.Text), schema.Unknown: "unknown"}[value.State]
	}
	return fmt.Sprint(words)
}

func TestRowsOnServers(t *testing.T) {
	for _, pass := range []struct {
		name, version string
		tables        int
	}{{"chosen", "", 25}, {"mariadb", "mariadb", 6}} {
		t.Run(pass.name, func(t *testing.T) {
			s := newRowsServer(t, pass.version)
			t.Run("hazards", s.testValueHazards)
			t.Run("hidden and generated columns", s.testGeneratedColumns)
			t.Run("what the binlog cannot tell", s.testUntoldValues)
			t.Run("partial images", s.testPartialImages)
			t.Run("another shape", s.testMisfit)
			if !s.IsMariaDB() { // Its JSON goes through a sync.Pool, which the race detector empties at random.
				t.Run("allocations", s.testNoAllocations)
			}
			if s.Version == "9.6" {
				t.Run("cascades", s.testCascadedRows)
			}
			t.Run("JSON", s.testRandomJSON)
			t.Run("charsets", s.testEveryCharset)
			t.Run("random tables", func(t *testing.T) { s.testRandomTables(t, pass.tables) })
		})
	}
}
