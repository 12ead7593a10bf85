package schema

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// lookup returns the key of each row found, sorted.
func (s *server) lookup(t *testing.T, m *Mapping, cols ColumnSet, keys ...string) []string {
	t.Helper()
	return collectKeys(t, func(fn func([]byte) error) error {
		return m.Lookup(t.Context(), s.db, keys, cols, func(i int, _ Row) error { return fn([]byte(keys[i])) })
	})
}

func collectKeys(t *testing.T, read func(fn func(key []byte) error) error) (keys []string) {
	t.Helper()
	err := read(func(key []byte) error {
		keys = append(keys, string(key))
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	slices.Sort(keys)
	return keys
}

func smallPages() (int, error) { return 1 << 13, nil }

func (s *server) scan(t *testing.T, m *Mapping) []string {
	t.Helper()
	return collectKeys(t, func(fn func([]byte) error) error { return m.ScanKeys(t.Context(), s.db, smallPages, fn) })
}

func (s *server) testLookup(t *testing.T) {
	table := s.table(t, "l", `CREATE TABLE l (id BIGINT UNSIGNED PRIMARY KEY, n DECIMAL(65,0), name VARCHAR(20) CHARSET latin1,
			code VARCHAR(9) COLLATE utf8mb4_bin, e ENUM('2','1','Up'), KEY (n), KEY (name),
			short VARCHAR(9) CHARSET utf8 DEFAULT 'é', day DATE DEFAULT '2020-01-02', at TIMESTAMP NULL DEFAULT '2020-01-02', span TIME(1), KEY (at));
		INSERT INTO l (id, n, name, code, e) VALUES (18446744073709551615, REPEAT('9', 65), 'ABC', 'X', 1), (18446744073709551614, 9007199254740993, 'abc', 'x', 3),
			(1, 9007199254740992, 'Škoda', NULL, 3), (2, NULL, '?', NULL, NULL), (3, NULL, 'it''s \\ 50%', NULL, NULL)`)
	for key, c := range map[string]struct{ present, absent []string }{
		"k:{id}":                  {[]string{"k:1", "k:18446744073709551614"}, []string{"k:18446744073709551613", "k:02", "k:2 OR 1", "other"}},
		"k:{n}":                   {[]string{"k:9007199254740993", "k:" + strings.Repeat("9", 65)}, []string{"k:9007199254740994"}},
		"k:{name|exact}":          {[]string{"k:ABC", "k:abc", `k:it's \ 50%`}, []string{"k:Abc", "k:abc ", "k:缓", "k:😀"}},
		"k:{name|lower}":          {[]string{"k:abc", "k:škoda"}, []string{"k:skoda"}},
		"k:{code|lower}":          {[]string{"k:x"}, []string{"k:y"}},
		"k:{e|lower}":             {[]string{"k:2", "k:up"}, []string{"k:1"}},
		"k:{id}:{n}:{name|lower}": {[]string{"k:18446744073709551614:9007199254740993:abc"}, []string{"k:1:9007199254740993:abc", "k:1:1:😀"}},
		"k:{short|exact}":         {[]string{"k:é"}, []string{"k:😀"}},
		"k:{day}":                 {[]string{"k:2020-01-02"}, []string{"k:0000-02-29", "k:2020-00-31", "k:0000-00-00", "k:0001-01-01"}},
		"k:{at}":                  {[]string{"k:2020-01-02 00:00:00"}, []string{"k:9999-12-31 23:59:59", "k:1900-01-01 00:00:00", "k:2020-00-01 00:00:00", "k:2023-03-12 02:30:00"}},
		"k:{span}":                {nil, []string{"k:838:59:59.9"}},
		"all":                     {[]string{"all"}, nil},
	} {
		for _, cols := range []ColumnSet{KeysOnly, WithValues, WholeRows} {
			found := s.lookup(t, mustBind(t, table, key, Spec{}), cols, slices.Concat(c.present, c.absent)...)
			wantEqual(t, key, slices.Compact(found), c.present)
		}
	}
	wantEqual(t, "a repeated key", s.lookup(t, mustBind(t, table, "k:{id}", Spec{}), WithValues, "k:2", "k:1", "k:9", "k:2", "k:2"), []string{"k:1", "k:2", "k:2", "k:2"})
}

// rowsRead returns how many rows the server reads for fn, on the pool's only connection.
func (s *server) rowsRead(t *testing.T, fn func()) int {
	t.Helper()
	count := func() (sum int) {
		var n int
		err := eachRow(t.Context(), s.db, "SHOW SESSION STATUS LIKE 'Handler_read%'", nil, []any{new(string), &n}, func() error {
			sum += n
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
		return sum
	}
	before := count()
	fn()
	return count() - before
}

func (s *server) testScans(t *testing.T) {
	const rows = 1 << 15 // more than a page
	fill := "INSERT INTO big (id) VALUES (1);"
	for n := 1; n < rows; n *= 2 {
		fill += fmt.Sprintf("INSERT INTO big (id) SELECT id + %d FROM big;", n)
	}
	table := s.table(t, "big", `CREATE TABLE big (id INT AUTO_INCREMENT PRIMARY KEY, half INT, name VARCHAR(9) CHARSET gbk, n DECIMAL(9,0), b VARBINARY(9));`+
		fill+`UPDATE big SET half = id % 2, name = id, n = id, b = id; ALTER TABLE big ADD KEY (half), ADD UNIQUE (name), ADD UNIQUE (n), ADD UNIQUE (b); ANALYZE TABLE big`)
	byID := mustBind(t, table, "k:{id}", Spec{})
	all := s.scan(t, byID)
	wantEqual(t, "scanned and distinct keys", []int{len(all), len(slices.Compact(all))}, []int{rows, rows})

	const asked = 2*lookupChunk + 1
	for key, want := range map[string]int{"k:{id}": asked, "k:{name|lower}": asked, "k:{n}": asked, "k:{b}": asked, "k:{half}": 1, "k:{n}:{name|exact}": asked} {
		var keys []string
		for i := range asked {
			keys = append(keys, "k"+strings.Repeat(":"+strconv.Itoa(i+1), strings.Count(key, ":")))
		}
		read := s.rowsRead(t, func() { wantEqual(t, key, len(s.lookup(t, mustBind(t, table, key, Spec{}), KeysOnly, keys...)), want) })
		if read > rows/8 {
			t.Errorf("%s: the server read %d rows for %d keys", key, read, asked)
		}
	}

	stop := errors.New("stop")
	wantEqual(t, "the callback's error", byID.ScanKeys(t.Context(), s.db, smallPages, func([]byte) error { return stop }), stop)

	s.exec(t, "BEGIN; INSERT INTO big (id) VALUES (50000)")
	defer s.exec(t, "ROLLBACK")
	wantEqual(t, "uncommitted keys", collectKeys(t, func(fn func([]byte) error) error {
		return byID.ScanUncommittedKeys(t.Context(), s.db, rows, fn)
	}), []string{"k:32768", "k:50000"})
}

func (s *server) testSoftDelete(t *testing.T) {
	// In every column, row 1 and row 2 are live and row 3 is deleted.
	table := s.table(t, "soft", `CREATE TABLE soft (id INT, flag TINYINT, bit BIT, at DATETIME(3) NOT NULL, stamp TIMESTAMP NULL,
			mark CHAR(1) CHARSET utf16, state ENUM('live','it''s gone'), word VARCHAR(9), code INT);
		INSERT INTO soft VALUES (1, NULL, NULL, 0, NULL, '', NULL, NULL, NULL), (2, 0, 0, 0, 0, '0', 'live', 'GONE', 1),
			(3, -1, 1, NOW(), NOW(), 'y', 'it''s gone', 'gone', -2)`)
	for column, values := range map[string][]string{
		"flag": nil, "bit": nil, "at": nil, "stamp": nil, "mark": nil, "state": {"it's gone"}, "word": {"gone", "'"}, "code": {"-2", "5"},
	} {
		m := mustBind(t, table, "k:{id}", Spec{SoftDelete: column, SoftDeleteValues: values})
		live := []string{"k:1", "k:2"}
		wantEqual(t, column+" in Go", s.scan(t, m), live)
		wantEqual(t, column+" in a lookup", s.lookup(t, m, KeysOnly, "k:1", "k:2", "k:3"), live)
		wantEqual(t, column+" in SQL", collectKeys(t, func(fn func([]byte) error) error {
			return m.SelectKeys(t.Context(), s.db, "soft WHERE "+m.LiveCondition()+" ORDER BY id DESC LIMIT 2", fn)
		}), live)
		if _, known := m.Deleted(make(Row, len(table.Columns))); known {
			t.Errorf("%s is absent, yet known", column)
		}
	}
}
