package schema

import (
	"encoding/json"
	"errors"
	"math"
	"math/rand/v2"
	"testing"
	"time"
)

func inZone(z zone) *Table {
	table := *testTable
	table.zone = z
	return &table
}

func hashOf(packed []byte) map[string]string {
	hash := map[string]string{}
	for name, value := range HashFields(packed) {
		hash[string(name)] = string(value)
	}
	return hash
}

func TestValueOptions(t *testing.T) {
	table := inZone(zone{location: time.FixedZone("", 8*60*60)})
	columns := []string{"a", "unit_price", "day", "at", "stamp", "raw", "token"}
	row := testRow("a", "2", "unit_price", "19.90", "day", "2024-02-29", "at", "1970-01-01 07:59:59.5", "stamp", "1700000000.1239", "raw", "\xff", "token", "NULL")
	zeros := testRow("a", "0", "unit_price", "0.00", "day", "0000-00-00", "at", "2020-00-00 00:00:00.0", "stamp", "0.0000", "raw", "", "token", "<\n>")
	for _, c := range []struct {
		spec Spec
		row  Row
		want string
	}{
		{Spec{}, row, `{"a":2,"unit_price":"19.90","day":"2024-02-29","at":"1970-01-01 07:59:59.5","stamp":"2023-11-15 06:13:20.1239","raw":"/w==","token":null}`},
		{
			Spec{Times: TimeRFC3339, CamelCase: true, TinyintAsBool: true, Rename: map[string]string{"A": `"on"`}}, row,
			`{"\"on\"":true,"unitPrice":"19.90","day":"2024-02-29","at":"1970-01-01T07:59:59.5+08:00","stamp":"2023-11-15T06:13:20.1239+08:00","raw":"/w==","token":null}`,
		},
		{Spec{Times: TimeEpochMillis, DecimalAsNumber: true}, row, `{"a":2,"unit_price":19.90,"day":"2024-02-29","at":-500,"stamp":1700000000123,"raw":"/w==","token":null}`},
		{Spec{Times: TimeRFC3339, TinyintAsBool: true}, zeros, `{"a":false,"unit_price":"0.00","day":null,"at":null,"stamp":null,"raw":"","token":"<\n>"}`},
	} {
		c.spec.Columns = columns
		for _, c.spec.Format = range []Format{Hash, JSON} {
			m, buffer := mustBind(t, table, "k:{stamp}:{unit_price}", c.spec), make([]byte, 0, 1000)
			if n := testing.AllocsPerRun(10, func() { m.AppendKey(buffer, c.row); m.AppendValue(buffer, c.row) }); n > 0 {
				t.Errorf("%+v: %v allocations for a row", c.spec, n)
			}
			if got, _ := m.AppendValue(nil, c.row); c.spec.Format == JSON && string(got) != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		}
	}
	packed, _ := mustBind(t, table, "k", Spec{Columns: columns, Format: Hash, Times: TimeEpochMillis}).AppendValue(nil, zeros)
	if got, _ := json.Marshal(hashOf(packed)); string(got) != `{"a":"0","raw":"","token":"\u003c\n\u003e","unit_price":"0.00"}` {
		t.Errorf("hash %s", got)
	}
	if got, ok := mustBind(t, table, "k", Spec{Columns: []string{"a", "id"}}).AppendValue(nil, row); ok || len(got) > 0 {
		t.Errorf("a row without its id gives %q", got)
	}
}

func TestCamelCase(t *testing.T) {
	for name, want := range map[string]string{"user_id": "userId", "USER_ID": "userId", "UserId": "userId", "ID": "id", "_a__b_2": "_aB2"} {
		if got := camelCase(name); got != want {
			t.Errorf("%s gives %s, want %s", name, got, want)
		}
	}
}

func TestValueErrLeavesKeysWorking(t *testing.T) {
	table := inZone(zone{err: errors.New("set mysql.time_zone")})
	for fragment, spec := range map[string]Spec{
		`no column "gone"`:       {Columns: []string{"id", "gone"}},
		"both give the field":    {Columns: []string{"id", "a"}, Rename: map[string]string{"a": "id"}},
		"not among the cached":   {Columns: []string{"id"}, Rename: map[string]string{"typo": "x"}},
		"stamp needs a time zon": {Columns: []string{"stamp"}},
		"at needs a time zone":   {Columns: []string{"at"}, Times: TimeEpochMillis},
		"soft delete: table":     {SoftDelete: "gone"},
		`cannot hold "1 OR 1"`:   {SoftDelete: "a", SoftDeleteValues: []string{"1 OR 1"}},
	} {
		m, row := mustBind(t, table, "k:{id}", spec), testRow("id", "1", "a", "1")
		wantError(t, fragment, m.ValueErr, fragment)
		key, _ := m.AppendKey(nil, row)
		if _, ok := m.AppendValue(nil, row); ok || string(key) != "k:1" || m.LiveCondition() != "TRUE" {
			t.Errorf("%s: value %t, key %q, live %s", fragment, ok, key, m.LiveCondition())
		}
	}
	if m := mustBind(t, table, "k:{at}", Spec{Columns: []string{"day", "stamp"}, Times: TimeEpochMillis}); m.ValueErr != nil {
		t.Errorf("no zone is needed, but: %v", m.ValueErr)
	}
}

func TestRandomValuesAgreeWithEncodingJSON(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	asJSON, asHash := mustBind(t, testTable, "k", Spec{Columns: []string{"token"}}), mustBind(t, testTable, "k", Spec{Columns: []string{"token"}, Format: Hash})
	for range 20000 {
		var text []byte
		for range random.IntN(8) {
			if text = append(text, string(random.Int32N(1<<(5+random.IntN(13))))...); random.IntN(9) == 0 {
				text = append(text, byte(random.Uint32()))
			}
		}
		row := testRow("token", string(text))
		rendered, _ := asJSON.AppendValue(nil, row)
		var decoded struct{ Token string }
		if err := json.Unmarshal(rendered, &decoded); err != nil || decoded.Token != string([]rune(string(text))) {
			t.Fatalf("%q gives %s: %v", text, rendered, err)
		}
		if packed, _ := asHash.AppendValue(nil, row); hashOf(packed)["token"] != string(text) {
			t.Fatalf("%q packs as %q", text, packed)
		}
		f := random.NormFloat64() * math.Pow10(random.IntN(60)-30)
		want, _ := json.Marshal([]any{f, float32(f)})
		if got := "[" + string(AppendFloat(nil, f, 64)) + "," + string(AppendFloat(nil, float64(float32(f)), 32)) + "]"; got != string(want) {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}

func TestCompare(t *testing.T) {
	spec := Spec{Columns: []string{"id", "unit_price", "token", "ratio", "doc"}}
	row := testRow("id", "9007199254740993", "unit_price", "19.90", "token", "NULL", "ratio", "1.1", "doc", `{"a":[1.0,"é"]}`)
	m := mustBind(t, testTable, "k", spec)
	rendered, _ := m.AppendValue(nil, row)
	const doc = `"doc":{"a":[1,"\u00e9"]}`
	for cached, want := range map[string]Likeness{
		` {` + doc + `, "x":1, "ratio":1.100000023841858, "token":null, "unit_price":1.99e1, "id":9007199254740993}`: Same,
		`{"id":9007199254740992,"unit_price":"19.9","token":null,"ratio":1.1,` + doc + `}`:                           Different,
		`{"id":9007199254740993,"unit_price":1e999999999,"token":null,"ratio":1.1,` + doc + `}`:                      Different,
		`{"id":9007199254740993,"unit_price":"19.9","token":"","ratio":1.1,` + doc + `}`:                             Different,
		`{"id":9007199254740993,"unit_price":"19.9","token":null,"ratio":1.1,"doc":{"a":[1,"é"],"b":2}}`:             Different,
		`{"id":1}`: Foreign, `[]`: Foreign, `null`: Foreign, `__NULL__`: Foreign, string(rendered) + "x": Foreign,
	} {
		if got := m.CompareJSON(rendered, []byte(cached)); got != want {
			t.Errorf("%s: got %d, want %d", cached, got, want)
		}
	}

	spec.Format = Hash
	m = mustBind(t, testTable, "k", spec)
	packed, _ := m.AppendValue(nil, row)
	for _, c := range []struct {
		field, value string // an empty value removes the field
		want         Likeness
	}{
		{"unit_price", "19.9", Same}, {"doc", `{"a": [1, "é"]}`, Same}, {"extra", "1", Same},
		{"id", "9007199254740992", Different}, {"token", "was not NULL", Different}, {"id", "", Foreign},
	} {
		cached := hashOf(packed)
		if cached[c.field] = c.value; c.value == "" {
			delete(cached, c.field)
		}
		if got := m.CompareHash(packed, cached); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
