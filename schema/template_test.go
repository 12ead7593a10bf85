package schema

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// testTable has a column of most kinds. id, email and token are unique.
var testTable = &Table{
	Name: TableName{"shop", "t"},
	Columns: []Column{
		{Name: "id", Kind: KindInteger, Size: 8, Unsigned: true, AutoIncrement: true},
		{Name: "email", Kind: KindText, characters: 20, Collation: "utf8mb4_general_ci"},
		{Name: "token", Kind: KindText, characters: 1 << 30, Collation: "utf8mb4_bin", Nullable: true},
		{Name: "a", Kind: KindInteger, Size: 1, Type: "tinyint(1)"},
		{Name: "b", Kind: KindInteger, Size: 4},
		{Name: "unit_price", Kind: KindDecimal, Size: 5, Scale: 2},
		{Name: "day", Kind: KindDate},
		{Name: "at", Kind: KindDateTime, Scale: 1},
		{Name: "stamp", Kind: KindTimestamp, Scale: 4},
		{Name: "span", Kind: KindTime},
		{Name: "state", Kind: KindEnum, Collation: "utf8mb4_general_ci", Labels: parseLabels("enum('New','new:old')", "utf8mb4")},
		{Name: "guid", Kind: KindBinary, Size: 16, Padded: true},
		{Name: "raw", Kind: KindBinary, Size: 4},
		{Name: "ratio", Kind: KindFloat},
		{Name: "doc", Kind: KindJSON},
		{Name: "ip", Kind: KindInet6},
	},
	UniqueKeys: [][]int{{0}, {1}, {2}, {3, 4}},
}

func bind(table *Table, key string, spec Spec) (m *Mapping, err error) {
	if spec.Key, err = ParseTemplate(key); err != nil {
		return nil, err
	}
	return spec.Bind(table)
}

func mustBind(t testing.TB, table *Table, key string, spec Spec) *Mapping {
	t.Helper()
	m, err := bind(table, key, spec)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

// testRow takes names and values in turn. The value NULL is NULL.
func testRow(pairs ...string) Row {
	row := make(Row, len(testTable.Columns))
	for pair := range slices.Chunk(pairs, 2) {
		value := Value{Present, []byte(pair[1])}
		if pair[1] == "NULL" {
			value = Value{State: Null}
		}
		row[testTable.ColumnIndex(pair[0])] = value
	}
	return row
}

func wantError(t *testing.T, what string, err error, fragment string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), fragment) {
		t.Errorf("%s: got error %v, want one with %q", what, err, fragment)
	}
}

func TestPattern(t *testing.T) {
	for _, c := range []struct {
		pattern, schema, name string
		want                  bool
	}{
		{"t", "shop", "t", true}, {"t", "other", "t", false}, {"t", "shop", "t2", false},
		{"shop_*.orders_*", "shop_1", "orders_", true}, {"shop_*.orders_*", "shopx1", "orders_1", false},
		{"a*b*b", "shop", "abb", true}, {"a*b*b", "shop", "ab", false}, {"a?[", "shop", "a?[", true},
	} {
		if p, err := ParsePattern(c.pattern, "shop"); err != nil || p.Match(TableName{c.schema, c.name}) != c.want {
			t.Errorf("%+v: error %v", c, err)
		}
	}
	for _, text := range []string{"", "t", ".t", "d.", "a.b.c", "`d`.t"} {
		_, err := ParsePattern(text, "")
		wantError(t, text, err, "database")
	}
}

func TestRefusedTemplates(t *testing.T) {
	for key, fragment := range map[string]string{
		"": "literal text", "{id}": "literal text", "k:{id": "never closed", "k:}": "closes nothing", "k:{}": "names no column",
		"k:{id|upper}": "unknown modifier", "k:{email|lower|exact}": "keep one", "k:{token|nosep}": "not followed",
		"k:{nope}": `no column "nope"; it has id, email`, "k:{email}": "{email|lower}",
		"k:{ratio}": "cannot be part of a key", "k:{doc}": "cannot be part of a key",
		"k:{id|lower}": "is for text", "k:{token|hex}": "is for binary", "k:{raw|uuid}": "BINARY(16)", "k:{id|nosep}:": "is for text",
		"k:{a}{b}": "ambiguous", "k:{a}0{b}": "ambiguous", "k:{token}-{b}": "ambiguous", "k:{ip}:{id}:{token}": "ambiguous",
		"k:{token}:{email|lower}": "{token|nosep}", "k:{state|lower}:{token}": "{state|lower|nosep}",
	} {
		_, err := bind(testTable, key, Spec{})
		wantError(t, key, err, fragment)
	}
}

func TestMatch(t *testing.T) {
	for key, c := range map[string]struct{ ours, others []string }{
		"k:{id}":          {[]string{"k:0", "k:18446744073709551615"}, []string{"k:", "k:007", "k:-1", "k:+1", "k:42:lock", "k:count", "k:18446744073709551616", "x:1"}},
		"k:{a}-{b}":       {[]string{"k:-128--1", "k:127-0"}, []string{"k:128-1", "k:-129-1", "k:-0-1"}},
		"k:{{{id}}}:{id}": {[]string{"k:{7}:7"}, []string{"k:{7}:8"}},
		"k:{unit_price}":  {[]string{"k:-0.50", "k:999.99"}, []string{"k:1.5", "k:1000.00", "k:01.00", "k:-0.00"}},
		"k:{day}{id}":     {[]string{"k:2024-02-291", "k:0000-00-001"}, []string{"k:2023-02-291", "k:2024-13-011"}},
		"k:{at}":          {[]string{"k:2024-01-01 23:59:59.0"}, []string{"k:2024-01-01 24:00:00.0", "k:2024-01-01 00:00:00"}},
		"k:{span}":        {[]string{"k:-838:59:59", "k:00:00:00"}, []string{"k:839:00:00", "k:001:00:00", "k:-00:00:00"}},
		"k:{email|lower}": {[]string{"k:", "k:é@x:y"}, []string{"k:A", "k:É", "k:\xff", "k:" + strings.Repeat("x", 21)}},
		"k:{state}":       {[]string{"k:New", "k:new:old"}, []string{"k:new", "k:Newer"}},
		"k:{raw|hex}":     {[]string{"k:", "k:00ff00ff"}, []string{"k:0", "k:FF", "k:0000000000"}},
		"k:{ip}":          {[]string{"k:::", "k:::ffff:1.2.3.4"}, []string{"k:0::1", "k:1.2.3.4"}},
		"constant":        {[]string{"constant"}, []string{"constant2"}},
		// A matcher that is not linear would never finish with these.
		"k:{token}:{raw|hex}:{id}": {[]string{"k:" + strings.Repeat(":", 1<<20) + "1"}, []string{"k:" + strings.Repeat(":00", 1<<20) + ":"}},
	} {
		template, _ := ParseTemplate(key)
		matcher, err := template.Matcher(mustBind(t, testTable, key, Spec{}).KeyTypes())
		if err != nil {
			t.Fatal(err)
		}
		for _, candidate := range slices.Concat(c.ours, c.others) {
			if want := slices.Contains(c.ours, candidate); matcher.Match(candidate) != want {
				t.Errorf("%s: Match(%.40q) is not %t", key, candidate, want)
			}
		}
	}
}

func TestOpenEnded(t *testing.T) {
	open := mustBind(t, testTable, "k:{token|nosep}:{id}:{raw}", Spec{}).Matcher()
	if got := open.Texts("k:x:1:a:b"); !open.OpenEnded() || !slices.Equal(got, []string{"x", "a:b"}) {
		t.Errorf("texts %q", got)
	}
	if mustBind(t, testTable, "k:{state}:{raw|hex}", Spec{}).Matcher().OpenEnded() {
		t.Error("labels and hex are open-ended")
	}
}

func TestCollides(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"user:{id}", "user:email:{email|lower}"}: false, {"user:{id}", "user:{id}:posts"}: false,
		{"user:{a}", "user:128"}: false, {"user:{email|lower}", "user:X{id}"}: false, {"user:{state}", "user:{id}"}: false,
		{"user:{id}", "user:{token}"}: true, {"user:{token}", "user:{id}:posts"}: true, {"user{id}", "user1{b}"}: true,
	} {
		a, b := mustBind(t, testTable, pair[0], Spec{}).Matcher(), mustBind(t, testTable, pair[1], Spec{}).Matcher()
		if example, got := a.Collides(b); got != want || got != (a.Match(example) && b.Match(example)) {
			t.Errorf("%q: collides %t, at %q", pair, got, example)
		}
	}
}

func TestUnique(t *testing.T) {
	for key, want := range map[string]bool{
		"k:{id}": true, "k:{a}": false, "k:{B}:{a}": true, "k:{email|lower}": true, "k:{token}": true, "k:{token|lower}": false, "k": false,
	} {
		if mustBind(t, testTable, key, Spec{}).Unique != want {
			t.Errorf("%s: Unique is not %t", key, want)
		}
	}
}

func TestAppendKey(t *testing.T) {
	m := mustBind(t, testTable, "k:{email|lower|nosep}:{guid|uuid}", Spec{})
	const guid, uuid = "0123456789abcdef", ":30313233-3435-3637-3839-616263646566"
	for _, c := range []struct {
		row   Row
		key   string
		state KeyState
	}{
		{testRow("email", "ÉA", "guid", guid), "k:éa" + uuid, KeyOK},
		{testRow("email", "a:b", "guid", guid), "k:a:b" + uuid, KeyUnsafe},
		{testRow("guid", "NULL"), "", KeyNone},
		{testRow("guid", guid), "", KeyUnknown},
	} {
		if key, state := m.AppendKey([]byte(">"), c.row); string(key) != ">"+c.key || state != c.state {
			t.Errorf("got %q, %d; want %q, %d", key, state, c.key, c.state)
		}
	}
	byID := mustBind(t, testTable, "k:{id}:row", Spec{})
	if key := byID.AppendIDKey(nil, 7); string(key) != "k:7:row" || byID.SequenceColumn() != 0 || m.SequenceColumn() != -1 {
		t.Errorf("key %q, sequence columns %d and %d", key, byID.SequenceColumn(), m.SequenceColumn())
	}
}

// Under a template that Bind accepts, a key parses back into the row that it came
// from, so no two rows share it, and every template that matches it collides.
func TestRandomTemplates(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	text := func() string { return pick("", "1", "a", ":", "-") + pick("", "1", "a", ":", "-", ".") }
	values := map[string]func() string{
		"a": func() string { return strconv.Itoa(random.IntN(256) - 128) }, "id": func() string { return strconv.Itoa(random.IntN(20)) },
		"unit_price": func() string { return pick("-1.10", "0.01", "11.11") }, "span": func() string { return pick("-01:11:11", "111:11:11") },
		"state": func() string { return pick("New", "new:old") }, "token": text, "raw": text,
	}
	names := []string{"a", "id", "unit_price", "span", "state", "token", "raw"}
	var earlier []*Matcher
	for range 400 {
		key, columns := "k"+pick("", ":"), random.Perm(len(names))[:1+random.IntN(3)]
		for _, i := range columns {
			key += fmt.Sprintf("{%s%s}%s", names[i], pick("", "", "", "", "|nosep"), pick("", ":", ":", "-", "1", ".", "a:"))
		}
		m, err := bind(testTable, key, Spec{})
		if err != nil {
			continue
		}
		var rendered []byte
		for range 100 {
			var pairs, want []string
			for _, i := range columns {
				value := values[names[i]]()
				pairs, want = append(pairs, names[i], value), append(want, value)
			}
			if candidate, state := m.AppendKey(nil, testRow(pairs...)); state == KeyOK {
				rendered = candidate
				if got, _ := m.matcher.parse(nil, string(rendered)); !slices.Equal(got, want) {
					t.Fatalf("%s: %q gives %q, which reads as %q", key, want, rendered, got)
				}
			}
		}
		for _, other := range earlier {
			if other.Match(string(rendered)) {
				if _, ok := m.matcher.Collides(other); !ok {
					t.Fatalf("%s: another template matches %q, yet does not collide", key, rendered)
				}
			}
		}
		earlier = append(earlier, m.matcher)
	}
	if len(earlier) < 100 {
		t.Fatalf("only %d templates were accepted", len(earlier))
	}
}
