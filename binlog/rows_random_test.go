package binlog

import (
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/cachesync/cachesync/schema"
)

// sqlDice makes random column types and values, as SQL.
type sqlDice struct {
	*rand.Rand
	server   *rowsServer
	charsets []string
}

// newDice is seeded by $CACHESYNC_TEST_SEED, or else always alike.
func (s *rowsServer) newDice(t *testing.T) sqlDice {
	t.Helper()
	seed, _ := strconv.ParseUint(os.Getenv("CACHESYNC_TEST_SEED"), 10, 64)
	var charsets string
	err := s.Root.QueryRow("SELECT GROUP_CONCAT(CHARACTER_SET_NAME ORDER BY 1) FROM information_schema.CHARACTER_SETS WHERE CHARACTER_SET_NAME <> 'binary'").Scan(&charsets)
	if err != nil {
		t.Fatal(err)
	}
	return sqlDice{rand.New(rand.NewPCG(seed, 1)), s, strings.Split(charsets, ",")}
}

func (d sqlDice) pick(choices ...string) string { return choices[d.IntN(len(choices))] }

func (d sqlDice) several(n int, separator string, item func() string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = item()
	}
	return strings.Join(items, separator)
}

func (d sqlDice) digits(n int) string {
	return d.several(n, "", func() string { return d.pick("0", "9", strconv.Itoa(d.IntN(10))) })
}

func (d sqlDice) hex(size int) string {
	return d.several(size, "", func() string { return d.pick("00", "20", fmt.Sprintf("%02x", d.IntN(256))) })
}

// text returns a string of up to n characters from many scripts.
func (d sqlDice) text(n int) string {
	blocks := [][2]int{{0, 0x80}, {0x20, 0x80}, {0x80, 0x180}, {0x380, 0x700}, {0x2000, 0x2200}, {0x3000, 0x3100}, {0x4e00, 0xd7a4}, {0xff00, 0xffa0}, {0x1f600, 0x1f640}}
	return fmt.Sprintf("_utf8mb4 x'%x'", d.several(d.IntN(n+1), "", func() string {
		block := blocks[d.IntN(len(blocks))]
		return string(rune(block[0] + d.IntN(block[1]-block[0])))
	}))
}

func (d sqlDice) double() string {
	f := math.Float64frombits(d.Uint64() &^ (1 << 52)) // never infinite
	if d.IntN(4) > 0 {
		f, _ = strconv.ParseFloat(fmt.Sprintf("%s0.%se%d", d.pick("", "-"), d.digits(1+d.IntN(18)), d.IntN(44)-20), 64)
	}
	return strconv.FormatFloat(f, 'e', -1, 64)
}

func (d sqlDice) decimal(whole, scale int) string {
	return d.pick("", "-") + "0" + d.digits(d.IntN(whole+1)) + "." + d.digits(scale)
}

func (d sqlDice) clock(hours int) string {
	return fmt.Sprintf("%d:%d:%d.%s", d.IntN(hours)*d.IntN(2), d.IntN(60), d.IntN(60), d.digits(6))
}

func (d sqlDice) dateTime() string {
	return fmt.Sprintf("'%04d-%d-%d %s'", 1+d.IntN(9998), 1+d.IntN(12), 1+d.IntN(28), d.clock(24))
}

func (d sqlDice) json(depth int) string {
	scalars := []func() string{
		d.double, func() string { return d.text(12) }, func() string { return d.pick("NULL", "TRUE", "FALSE") },
		func() string { return strconv.FormatInt(int64(d.Uint64())>>d.IntN(64), 10) },
		func() string { return strconv.FormatUint(d.Uint64()>>d.IntN(64), 10) },
		func() string { return d.decimal(30, 1+d.IntN(25)) },
		func() string {
			return "CAST(" + d.dateTime() + " AS " + d.pick("DATE", "DATETIME", "DATETIME(6)") + ")"
		},
		func() string { return "CAST('" + d.pick("", "-") + d.clock(838) + "' AS TIME(6))" },
	}
	if !d.server.IsMariaDB() {
		scalars = append(scalars, func() string { return "x'" + d.hex(19*d.IntN(8)) + "'" })
	}
	item := func() string {
		if depth > 0 && d.IntN(3) == 0 {
			return d.json(depth - 1)
		}
		return scalars[d.IntN(len(scalars))]()
	}
	switch d.IntN(20) {
	case 0: // large enough for offsets of four bytes
		return "JSON_OBJECT('a', " + item() + ", 'b', JSON_ARRAY(70000, REPEAT('x', 70000), " + item() + "))"
	case 1, 2, 3, 4, 5, 6, 7, 8:
		return "JSON_OBJECT(" + d.several(d.IntN(5), ",", func() string { return d.text(4) + "," + item() }) + ")"
	default:
		return "JSON_ARRAY(" + d.several(d.IntN(8), ",", item) + ")"
	}
}

// randomColumn is a type and a source of values for it.
type randomColumn struct {
	definition string
	value      func() string
}

// columns returns one column of every family of types, with random sizes.
func (d sqlDice) columns() []randomColumn {
	precision, fsp, size := 1+d.IntN(65), d.IntN(7), 1+d.IntN(255)
	scale := d.IntN(min(precision, 30) + 1)
	members, labels := 1+d.IntN(64), 1+d.IntN(400)
	charset := func() string { return " CHARSET " + d.pick(d.charsets...) }
	integer := func() string { return d.pick("", "-") + strconv.FormatUint(d.Uint64()>>(8*d.IntN(8)), 10) }
	text := func() string { return d.text(min(size, 30)) }
	binary := func() string { return "x'" + d.hex(d.IntN(size+1)) + "'" }
	date := func() string { return d.pick(d.dateTime(), d.dateTime(), "0", "'2020-02-00'") }
	columns := []randomColumn{
		{d.pick("TINYINT", "TINYINT(1)", "SMALLINT", "MEDIUMINT", "INT", "BIGINT") + d.pick("", " UNSIGNED", " ZEROFILL"), integer},
		{"BIGINT" + d.pick("", " UNSIGNED"), integer},
		{fmt.Sprintf("DECIMAL(%d,%d)", precision, scale) + d.pick("", "", " ZEROFILL"), func() string { return d.decimal(precision-scale, scale) }},
		{d.pick("FLOAT", "DOUBLE", "FLOAT(9,3)", "DOUBLE(20,5)", "FLOAT ZEROFILL"), d.double},
		{fmt.Sprintf("BIT(%d)", members), func() string { return strconv.FormatUint(d.Uint64()>>(64-members), 10) }},
		{"YEAR", func() string { return strconv.Itoa(d.IntN(2) * (1901 + d.IntN(255))) }},
		{"DATE", date},
		{fmt.Sprintf("DATETIME(%d)", fsp), date},
		{fmt.Sprintf("TIMESTAMP(%d) NULL", fsp), func() string { return d.pick("0", fmt.Sprintf("FROM_UNIXTIME(%d.%s)", 1+d.IntN(1<<31-9), d.digits(6))) }},
		{fmt.Sprintf("TIME(%d)", fsp), func() string { return "'" + d.pick("", "-") + d.clock(838) + "'" }},
		{fmt.Sprintf("CHAR(%d)", size) + charset(), text},
		{fmt.Sprintf("VARCHAR(%d)", size) + charset(), text},
		{d.pick("TINYTEXT", "TEXT", "MEDIUMTEXT", "LONGTEXT") + charset(), text},
		{fmt.Sprintf("BINARY(%d)", size), binary},
		{d.pick(fmt.Sprintf("VARBINARY(%d)", 2*size), "TINYBLOB", "BLOB", "MEDIUMBLOB", "LONGBLOB"), binary},
		{"ENUM(" + numberedLabels(labels) + ")" + charset(), func() string { return strconv.Itoa(d.IntN(labels + 1)) }},
		{"SET(" + numberedLabels(members) + ")", func() string { return strconv.FormatUint(d.Uint64()>>(64-members), 10) }},
		{"JSON", func() string { return d.json(2) }},
		{"GEOMETRY", func() string { return "POINT(" + d.decimal(3, 3) + "," + d.decimal(3, 3) + ")" }},
	}
	if d.server.IsMariaDB() {
		groups := func(n int) string {
			return d.several(n, "", func() string { return d.pick("0000", "0000", "ffff", d.hex(2)) })
		}
		columns = append(columns,
			randomColumn{"UUID", func() string { return fmt.Sprintf("'%s%d%s%s'", groups(3), d.IntN(8), d.hex(2)[1:], groups(4)) }},
			randomColumn{"INET4", func() string { return "x'" + d.hex(4) + "'" }},
			randomColumn{"INET6", func() string { return "x'" + d.pick(groups(5), strings.Repeat("0000", 5)) + groups(3) + "'" }})
	} else if d.server.Version >= "9" {
		columns = append(columns, randomColumn{"VECTOR(4)", func() string { return "TO_VECTOR('[1.5," + d.digits(1) + "]')" }})
	}
	return columns
}

func (s *rowsServer) testRandomTables(t *testing.T, tables int) {
	d := s.newDice(t)
	for range tables {
		columns := d.columns()
		d.Shuffle(len(columns), func(i, j int) { columns[i], columns[j] = columns[j], columns[i] })
		columns = columns[d.IntN(4):]
		definition, assignments := "(id INT AUTO_INCREMENT PRIMARY KEY", "id = id + 100"
		for i, c := range columns {
			definition += fmt.Sprintf(", c%d %s", i, c.definition)
			if d.IntN(2) == 0 {
				assignments += fmt.Sprintf(", c%d = %s", i, c.value())
			}
		}
		table := s.create(t, definition+")")
		rows := s.agree(t, table, "INSERT INTO t VALUES "+d.several(12, ",", func() string {
			row := "(NULL"
			for _, c := range columns {
				row += "," + d.pick("NULL", c.value(), c.value(), c.value(), c.value())
			}
			return row + ")"
		}))
		s.checkKeys(t, d, table, rows)
		s.agree(t, table, "UPDATE t SET "+assignments)
		s.agree(t, table, "DELETE FROM t WHERE id > 0")
	}
}

// checkKeys makes each column that can be one a key, indexed or not, and looks
// up the keys of the logged rows.
func (s *rowsServer) checkKeys(t *testing.T, d sqlDice, table *schema.Table, rows []schema.Row) {
	t.Helper()
	var indexes, templates []string
	for _, c := range table.Columns[1:] {
		modifier, prefix := "", ""
		switch c.Kind {
		case schema.KindFloat, schema.KindDouble, schema.KindJSON, schema.KindSet, schema.KindGeometry, schema.KindVector:
			continue
		case schema.KindText:
			modifier, prefix = "|exact", "(1)"
		case schema.KindBinary:
			modifier, prefix = d.pick("", "|hex"), "(1)"
		}
		templates = append(templates, "k:{"+c.Name+modifier+"}"+d.pick("", ":{id}"))
		if d.IntN(2) == 0 {
			indexes = append(indexes, "ADD KEY ("+c.Name+prefix+")")
		}
	}
	s.exec(t, "ALTER TABLE t "+strings.Join(indexes, ","))
	for _, template := range templates {
		m := bindSpec(t, table, template, schema.Spec{})
		var keys []string
		for _, row := range rows {
			if key, state := m.AppendKey(nil, row); state == schema.KeyOK {
				keys = append(keys, string(key))
			}
		}
		for _, cols := range []schema.ColumnSet{schema.KeysOnly, schema.WithValues} {
			missing := slices.Clone(keys)
			err := m.Lookup(t.Context(), s.reader, keys, cols, func(i int, _ schema.Row) error {
				missing = slices.DeleteFunc(missing, func(k string) bool { return k == keys[i] })
				return nil
			})
			if c := table.Columns[m.KeyColumns[0]]; err != nil || len(missing) > 0 {
				t.Errorf("%s on %.40s %s, column set %d: error %v, missing %.80q", template, c.Type, c.Collation, cols, err, missing)
			}
		}
	}
}

func (s *rowsServer) testRandomJSON(t *testing.T) {
	d := s.newDice(t)
	table := s.create(t, "(id INT AUTO_INCREMENT PRIMARY KEY, j JSON)")
	s.agree(t, table, "INSERT INTO t (j) VALUES "+d.several(400, ",", func() string { return "(" + d.json(3) + ")" }))
	s.agree(t, table, "INSERT INTO t (j) VALUES "+d.several(2000, ",", func() string { return "('" + d.double() + "')" }))
	s.agree(t, table, `INSERT INTO t (j) VALUES ('null'), ('"a/b\\u007f\\u2028"'), ('-0.0'), (CONCAT(REPEAT('[', 30), REPEAT(']', 30)))`)
	// An update in place leaves gaps in a document.
	s.agree(t, table, `UPDATE t SET j = JSON_REMOVE(JSON_REPLACE(j, '$[1]', 'x'), '$[0]') WHERE id <= 400`)
}

// testEveryCharset stores the whole basic plane and a piece of another in each
// charset, and then every single byte.
func (s *rowsServer) testEveryCharset(t *testing.T) {
	var text, allBytes []byte
	for r := range rune(0x10400) {
		text = append(text, string(r)...)
	}
	for b := range 256 {
		allBytes = append(allBytes, byte(b))
	}
	s.exec(t, fmt.Sprintf("SET @text = _utf8mb4 x'%x', @bytes = x'%x'", text, allBytes))
	definition, fromText, fromBytes := "(id INT PRIMARY KEY", "(1", "(2"
	for _, charset := range s.newDice(t).charsets {
		definition += fmt.Sprintf(", in_%s MEDIUMTEXT CHARSET %[1]s", charset)
		fromText += ", @text"
		if strings.HasPrefix(charset, "utf") || charset == "ucs2" {
			fromBytes += ", ''"
		} else {
			fromBytes += ", @bytes"
		}
	}
	s.agree(t, s.create(t, definition+") ENGINE=MyISAM"), "INSERT INTO t VALUES "+fromText+"), "+fromBytes+")")
}
