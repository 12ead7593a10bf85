package warmup

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/cachesync/cachesync/schema"
)

func listFor(t *testing.T, key string, headings ...string) IDList {
	t.Helper()
	template, err := schema.ParseTemplate(key)
	if err != nil {
		t.Fatal(err)
	}
	mapping, err := schema.Spec{Key: template}.Bind(&schema.Table{
		Name: schema.TableName{Schema: "shop", Name: "products"},
		Columns: []schema.Column{
			{Name: "id", Type: "bigint", Kind: schema.KindInteger, Size: 8},
			{Name: "shop_id", Type: "int", Kind: schema.KindInteger, Size: 4},
			{Name: "sku", Type: "varchar(20)", Kind: schema.KindText, Collation: "utf8mb4_general_ci"},
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	return IDList{Name: "ids.csv", Table: mapping, Cache: "item", Columns: headings}
}

func readList(list IDList, text string) (keys []string, err error) {
	_, err = list.Read(strings.NewReader(text), func(key string) error {
		keys = append(keys, key)
		return nil
	})
	return keys, err
}

func TestListsAsPeopleExportThem(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("名\tid\r\na\t7\r\nb\t42\r\n")
	cases := map[string][]string{
		"p:{id} p:7 p:42": {
			"7\n42", "```csv\n7\n42\n```", "\uFEFFid\r\n7\r\n42\r\n", "7\r42\r", utf16, "7,42", "7; 42;\n", "7,\n42,\n", "7\n\n 42\u00a0\n7\n", "'7', '42'",
			"Article\n7\n42", "\"Item ID\"\n\"7\"\n\"42\"", "name,product_id\n\"a, b\nc\",7\n5\" disk,42\n,\n", "sep=;\nid;price\n7;1,5\n42;2,5",
			"Sale, week 3\n\nid,name\n7,a\nid,name\n42,b", "id\n007\nNULL\n42.0", "id\n=\"7\"\n=\"42\"", "# sale\n7\n# more\n42", "p:7\np:42",
			"mysql> select id from t;\n+----+\n| id |\n+----+\n|  7 |\n| 42 |\n+----+\n2 rows in set (0.00 sec)\n",
			"| id | name |\n|---|---|\n| 7 | a |\n| 42 | c |", "-----\nselect a, b\n-----\n+---+\n| n |\n+---+\n| 7 |\n| 42 |\n+---+\nBye",
			"+--+--+\n| id | name |\n+--+--+\n| 7 | a|b |\n| 42 | \"c |", "+----+\n|  7 |\n| 42 |\n+----+\n", ",id\n0,7\n1,42", "id,\n7,\n42,",
		},
		"p:{shop_id}:{id} p:1:7 p:2:42":    {"1,7\n2,42", "id;x;Shop ID\n7;;1\n42;;2", "1\t7\n2\t42\n1\t7", "store,article\n1,7\n2,42"},
		"p:{sku|lower} p:a,b p:#007":       {"SKU\nA,B\n#007", "\"a,b\"\n#007", "n;sku\n1;a,b\n2;#007"},
		"p:{id} p:99999999999999999999999": {"99999999999999999999999"},
	}
	for spec, texts := range cases {
		words := strings.Fields(spec)
		for _, text := range texts {
			if got, err := readList(listFor(t, words[0]), text); err != nil || !slices.Equal(got, words[1:]) {
				t.Errorf("%q: got %q, %v; want %q", text, got, err, words[1:])
			}
		}
	}
}

func TestListIsNotGuessedAt(t *testing.T) {
	for text, want := range map[string]string{
		"7\n1.23E+15":             "ids.csv:2: 1.23E+15 is a number that a spreadsheet has rounded",
		"1.23E+15\n7":             "ids.csv:1: 1.23E+15",
		"id;n\n1,23E+15;1":        "spreadsheet",
		"1,23E+15":                "spreadsheet",
		"id\n1,234":               "thousands",
		"id\n1.000":               "thousands",
		"7\n1,234":                "ids.csv:2",
		"7,1\n42,3":               "add a header",
		"7x\n42":                  "ids.csv:1",
		"7\nid\n42":               "ids.csv:2",
		"id,product_id\n1,7":      "--id-columns",
		"name,id\nOak, 2,7":       "put quotes",
		"id,name\n7,\"Oak\n42,b":  "not closed",
		"id\n7\nTotal":            "ids.csv:3",
		"id\n":                    "no IDs",
		"":                        "no IDs",
		"PK\x03\x04\x14\x00\x00x": "save it as CSV",
	} {
		if got, err := readList(listFor(t, "p:{id}"), text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %q, %v; want an error with %q", text, got, err, want)
		}
	}
}

func TestListColumnsCanBeNamed(t *testing.T) {
	if got, err := readList(listFor(t, "p:{id}", "article"), "id,Article\n1,7"); err != nil || !slices.Equal(got, []string{"p:7"}) {
		t.Errorf("got %q, %v", got, err)
	}
	if _, err := readList(listFor(t, "p:{id}", "article"), "id\n1"); err == nil {
		t.Error("a header without the named column was accepted")
	}
}

func TestRandomExportsGiveTheirIDs(t *testing.T) {
	random, list := rand.New(rand.NewPCG(1, 2)), listFor(t, "p:{id}")
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for range 300 {
		delimiter, newline, quote := pick(",", ";", "\t"), pick("\n", "\r\n"), pick("", `"`)
		width := 1 + random.IntN(4)
		position := random.IntN(width)
		line := func(id string) string {
			cells := make([]string, width)
			for i := range cells {
				cells[i] = pick("", "12", "缓存", `"a,b;c"`, `"say ""hi"""`, "# 1", "---")
			}
			cells[position] = quote + id + quote
			return strings.Join(cells, delimiter) + newline
		}
		text := pick("", "\uFEFF") + line(pick("id", "ID", "Product Id"))
		var want []string
		for range 1 + random.IntN(30) {
			id := fmt.Sprint(random.IntN(40) - 5)
			if text += line(id); !slices.Contains(want, "p:"+id) {
				want = append(want, "p:"+id)
			}
		}
		if got, err := readList(list, text); err != nil || !slices.Equal(got, want) {
			t.Fatalf("%q: got %q, %v; want %q", text, got, err, want)
		}
		damaged := []byte(text)
		damaged[random.IntN(len(damaged))] = pick(`"`, "\n", ",", "|", "\xff", " ")[0]
		keys, _ := readList(list, string(damaged))
		if i := slices.IndexFunc(keys, func(key string) bool { return !list.Table.Matcher().Match(key) }); i >= 0 {
			t.Fatalf("%q gave the key %q", damaged, keys[i])
		}
	}
}
