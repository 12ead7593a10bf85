package binlog

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cachesync/cachesync/schema"
)

func (s *rowsServer) isMySQL8() bool { return !s.IsMariaDB() && s.Version != "5.7" }

func numberedLabels(n int) string {
	labels := make([]string, n)
	for i := range labels {
		labels[i] = fmt.Sprintf("'m%d'", i+1)
	}
	return strings.Join(labels, ",")
}

func (s *rowsServer) testValueHazards(t *testing.T) {
	type hazard struct{ column, value, want string }
	hazards := []hazard{
		{"MEDIUMINT UNSIGNED", "9000000", "9000000"},
		{"MEDIUMINT", "-8388608", "-8388608"},
		{"BIGINT UNSIGNED", "18446744073709551615", "18446744073709551615"},
		{"INT(8) ZEROFILL", "42", "42"},
		{"BINARY(4)", "x'AB000000'", `"qwAAAA=="`},
		{"VARBINARY(4)", "x'AB00'", `"qwA="`},
		{"VARCHAR(9) CHARSET latin1", "'€'", `"€"`},
		{"VARCHAR(9) CHARSET gbk", "'缓存'", `"缓存"`},
		{"CHAR(255) CHARSET utf32", "'a😀  '", `"a😀"`},
		{`ENUM('x,y','it''s','z')`, "2", `"it's"`},
		{`ENUM('a\\b','c\nd')`, "2", `"c\nd"`},
		{`ENUM('é','why?') CHARSET latin1`, "2", `"why?"`},
		{"ENUM('a')", "'invalid'", `""`},
		{"SET(" + numberedLabels(64) + ")", "'m64,m1'", `"m1,m64"`},
		{"DECIMAL(30,18)", "0.0000005", `"0.000000500000000000"`},
		{"DECIMAL(6,2) ZEROFILL", "0.5", `"0.50"`},
		{"BIT(64)", "x'FFFFFFFFFFFFFFFF'", "18446744073709551615"},
		{"TIME(2)", "'-00:00:00.01'", `"-00:00:00.01"`},
		{"TIME", "'-838:59:59'", `"-838:59:59"`},
		{"DATE", "'0000-00-00'", `"0000-00-00"`},
		{"DATETIME(3)", "'2020-00-00 01:02:03'", `"2020-00-00 01:02:03.000"`},
		{"TIMESTAMP(1) NULL", "0", `"0000-00-00 00:00:00.0"`},
		{"TIMESTAMP NULL", "FROM_UNIXTIME(1700000000)", `"2023-11-15 06:13:20"`},
		{"YEAR", "0", "0"},
		{"FLOAT", "1.2345678", "1.2345678"},
		{"DOUBLE", "1e-7", "1e-7"},
		{"JSON", `'{"a": [18446744073709551615, 0.1, "<&>"]}'`, `{"a":[18446744073709551615,0.1,"<&>"]}`},
		{"POINT", "POINT(1, 2)", `"AAAAAAEBAAAAAAAAAAAA8D8AAAAAAAAAQA=="`},
	}
	metadata := []string{"DO 0"}
	if s.Version != "5.7" {
		metadata = []string{"SET GLOBAL binlog_row_metadata = FULL", "SET GLOBAL binlog_row_metadata = DEFAULT"}
	}
	if s.IsMariaDB() {
		hazards = append(hazards,
			hazard{"UUID", "'123e4567-e89b-12d3-a456-426655440000'", `"123e4567-e89b-12d3-a456-426655440000"`},
			hazard{"INET6", "'2001:db8:0:1:1:1:1:0'", `"2001:db8::1:1:1:1:0"`},
			hazard{"INET4", "'10.1.0.0'", `"10.1.0.0"`})
	}
	var columns, values, fields string
	for i, h := range hazards {
		columns += fmt.Sprintf(", c%d %s", i, h.column)
		values += ", " + h.value
		fields += fmt.Sprintf(`,"c%d":%s`, i, h.want)
	}
	for _, setting := range metadata {
		s.exec(t, setting)
		table := s.create(t, "(id INT PRIMARY KEY"+columns+")")
		row := s.agree(t, table, "INSERT INTO t VALUES (1"+values+")")[0]
		m := bindSpec(t, table, "k:{c0}:{c2}:{c4|hex}:{c6|lower}", schema.Spec{AllColumns: true})
		if got, _ := m.AppendValue(nil, row); string(got) != `{"id":1`+fields+"}" {
			t.Errorf("got  %s\nwant {\"id\":1%s}", got, fields)
		}
		if key, _ := m.AppendKey(nil, row); string(key) != "k:9000000:18446744073709551615:ab000000:€" {
			t.Errorf("key %s", key)
		}
	}
	checkDamage(t, s.log(t, "UPDATE t SET id = 2")[0])
}

func (s *rowsServer) testGeneratedColumns(t *testing.T) {
	const generated = `a INT, b TEXT, stored_sum INT AS (a + 1) STORED, virtual_sum INT AS (a * 2) VIRTUAL, indexed INT AS (a * 3) VIRTUAL,
		virtual_text TEXT AS (CONCAT(b, '!')) VIRTUAL, virtual_name VARCHAR(20) AS (UPPER(b)) VIRTUAL, other INT, KEY (indexed)`
	definitions := []string{"(id INT AUTO_INCREMENT PRIMARY KEY, " + generated + ")", "(id INT AUTO_INCREMENT PRIMARY KEY, " + generated + ") ENGINE=MyISAM"}
	switch {
	case s.IsMariaDB():
		definitions[1] = "(id INT AUTO_INCREMENT PRIMARY KEY, " + generated + ", secret INT INVISIBLE DEFAULT 7, UNIQUE (b))"
	case s.isMySQL8():
		s.exec(t, "SET sql_generate_invisible_primary_key = ON; SET GLOBAL show_gipk_in_create_table_and_information_schema = OFF")
		defer s.exec(t, "SET sql_generate_invisible_primary_key = OFF")
		s.reader.SetMaxIdleConns(0) // New connections see the setting.
		s.reader.SetMaxIdleConns(2)
		definitions[1] = "(" + generated + ", KEY ((a + 5)))"
	default:
		definitions = definitions[:1]
	}
	for _, definition := range definitions {
		for _, image := range []string{"NOBLOB", "MINIMAL", "FULL"} {
			table := s.create(t, definition)
			s.exec(t, "SET binlog_row_image = "+image+"; CREATE TRIGGER bump BEFORE UPDATE ON t FOR EACH ROW SET NEW.a = NEW.a + (NEW.other <=> 7)")
			s.partial = image != "FULL"
			for _, statement := range []string{
				"INSERT INTO t (a, b) VALUES (1, 'one'), (2, 'two'), (NULL, NULL), (4, 'four')",
				"UPDATE t SET a = a + 10", "UPDATE t SET b = CONCAT(b, b)", "UPDATE t SET other = 1",
				"INSERT INTO t (" + table.Columns[0].Name + ") VALUES (1) ON DUPLICATE KEY UPDATE other = 5",
				"REPLACE INTO t (" + table.Columns[0].Name + ", a, b) VALUES (2, 50, 'new')",
				"UPDATE t JOIN (SELECT 11 n) j ON t.a = j.n SET t.a = 12, t.b = 'joined'",
				"DELETE t FROM t JOIN (SELECT 14 n) j ON t.a = j.n",
				"UPDATE t SET other = 7", "DELETE FROM t WHERE a > 0",
			} {
				t.Run(image+" "+statement, func(t *testing.T) { s.agree(t, table, statement) })
			}
		}
	}
}

// Only MySQL 9.6 logs what a cascade does to the children.
func (s *rowsServer) testCascadedRows(t *testing.T) {
	s.exec(t, "CREATE TABLE parent (id INT PRIMARY KEY); INSERT INTO parent VALUES (1), (2)")
	table := s.create(t, `(id INT PRIMARY KEY, up INT, a INT, twice INT AS (a * 2) VIRTUAL, indexed INT AS (a * 3) VIRTUAL, KEY (indexed),
		FOREIGN KEY (up) REFERENCES parent (id) ON UPDATE CASCADE ON DELETE CASCADE)`)
	s.exec(t, "INSERT INTO t (id, up, a) VALUES (1, 1, 10), (2, 2, 20), (3, 2, 30)")
	s.agree(t, table, "UPDATE parent SET id = id + 10")
	s.agree(t, table, "DELETE FROM parent WHERE id > 0")
}

// changes describes each row of a statement, with which columns it touched.
func (s *rowsServer) changes(t *testing.T, table *schema.Table, statement string) string {
	t.Helper()
	var lines []string
	walkLogged(t, NewWalker(table, []int{0}, everyColumn(table)), s.log(t, statement), func(c *Change) {
		touched := ""
		for i, column := range table.Columns {
			if c.Touches([]int{i}) {
				touched += " " + column.Name
			}
		}
		lines = append(lines, describeRow(c.Before)+" "+describeRow(c.After)+touched)
	})
	return strings.Join(lines, "\n")
}

func (s *rowsServer) wantChanges(t *testing.T, table *schema.Table, statement, want string) {
	t.Helper()
	if got := s.changes(t, table, statement); got != want {
		t.Errorf("%s\ngot  %s\nwant %s", statement, got, want)
	}
}

func (s *rowsServer) testUntoldValues(t *testing.T) {
	table := s.create(t, "(id INT, e ENUM('ok','😀'), s SET('ok','😀'))")
	s.wantChanges(t, table, "INSERT INTO t VALUES (1, 1, 1), (2, 2, 3)", "[] [1 ok ok] id e s\n[] [2 unknown unknown] id e s")
	table = s.create(t, "(id INT, at TIMESTAMP NULL, day DATE AS (DATE(at)) VIRTUAL)")
	s.wantChanges(t, table, "INSERT INTO t (id, at) VALUES (1, FROM_UNIXTIME(5))", "[] [1 5 unknown] id at day")
	if s.isMySQL8() {
		table = s.create(t, "(id INT PRIMARY KEY, a JSON, b JSON, c JSON)")
		s.exec(t, `INSERT INTO t VALUES (1, '[1]', '{"n":1,"padding":"so that a diff is shorter"}', '[3]'); SET binlog_row_value_options = PARTIAL_JSON`)
		s.wantChanges(t, table, "UPDATE t SET b = JSON_SET(b, '$.n', 2), c = '[4]'", "[1 absent absent absent] [1 [1] unknown [4]] b c")
		s.exec(t, "SET binlog_row_value_options = ''")
	}
	if s.IsMariaDB() {
		s.exec(t, "SET GLOBAL mysql56_temporal_format = OFF")
		table = s.create(t, "(id INT, v VARCHAR(255) CHARSET latin1 COMPRESSED, b TEXT COMPRESSED, d DATETIME, f DATETIME(3), c TIME(5), s TIMESTAMP(1) NULL, last INT)")
		s.exec(t, "SET GLOBAL mysql56_temporal_format = ON")
		s.wantChanges(t, table, "INSERT INTO t VALUES (1, 'v', 'b', NOW(), NOW(), NOW(), NOW(), 9)",
			"[] [1 unknown unknown unknown unknown unknown unknown 9] id v b d f c s last")
		table = s.create(t, "(id INT, clock DATETIME(6) AS (NOW(6)) VIRTUAL)")
		s.wantChanges(t, table, "INSERT INTO t (id) VALUES (1)", "[] [1 unknown] id clock")
	}
}

func (s *rowsServer) testPartialImages(t *testing.T) {
	table := s.create(t, "(id INT PRIMARY KEY, a INT, b TEXT)")
	s.exec(t, "INSERT INTO t VALUES (1, 10, 'text')")
	defer s.exec(t, "SET binlog_row_image = FULL")
	s.wantChanges(t, table, "UPDATE t SET a = NULL", "[1 absent absent] [1 null text] a")
	withoutBlob, newKey := "[1 11 absent] a", "[2 absent absent] id"
	if s.IsMariaDB() { // These look like a REPLACE, which can change what it leaves out.
		withoutBlob, newKey = "[1 11 unknown] a b", "[2 unknown unknown] id a b"
	}
	s.wantChanges(t, table, "SET binlog_row_image = NOBLOB; UPDATE t SET a = 11", "[1 absent absent] "+withoutBlob)
	s.wantChanges(t, table, "SET binlog_row_image = MINIMAL; UPDATE t SET b = 'new'", "[1 absent absent] [1 absent new] b")
	s.wantChanges(t, table, "UPDATE t SET id = 2", "[1 absent absent] "+newKey)
	s.wantChanges(t, table, "DELETE FROM t", "[2 absent absent] [] id a b")
	if s.IsMariaDB() {
		s.exec(t, "SET binlog_row_image = FULL; SET GLOBAL log_bin_compress = ON")
		defer s.exec(t, "SET GLOBAL log_bin_compress = OFF")
		for _, statement := range []string{"INSERT INTO t VALUES (1, 1, REPEAT('x', 5000))", "UPDATE t SET a = 2", "DELETE FROM t"} {
			s.agree(t, table, statement)
		}
	}
}

func (s *rowsServer) testMisfit(t *testing.T) {
	table := s.create(t, "(id INT PRIMARY KEY, a INT, b VARCHAR(9), c INT)")
	s.exec(t, "ALTER TABLE t MODIFY a BIGINT, DROP c")
	s.wantChanges(t, table, "INSERT INTO t VALUES (1, NULL, 'b')", "[] [1 unknown b unknown] id a b c")
	s.wantChanges(t, table, "UPDATE t SET a = 5", "[1 absent absent unknown] [1 unknown b unknown] id a b c")
}
