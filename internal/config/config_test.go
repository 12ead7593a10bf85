package config

import (
	"fmt"
	"math/rand/v2"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cachesync/cachesync/schema"
	"github.com/cachesync/cachesync/sync/cache"
	"github.com/cachesync/cachesync/warmup"
)

const (
	servers = "mysql: {dsn: 'cdc@tcp(db:3306)/shop'}\nredis: {url: 'redis://cache'}\n"
	// oneCache ends on line 6.
	oneCache = servers + "caches:\n- name: product\n  table: products\n  key: product:{id}\n"
)

func mustParse(t *testing.T, text string) *Config {
	t.Helper()
	c, err := Parse("c.yaml", []byte(text))
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return c
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

func TestDefaults(t *testing.T) {
	c := mustParse(t, oneCache+"  columns: '*'\n  bloom: true\n  warmup: {}")
	expect(t, "the top level", fmt.Sprint(c.Name, " ", c.Listen, " ", c.FillWindow, c.SweepRate, c.AuditRate), "shop 127.0.0.1:9464 30s 10000 200")
	expect(t, "full stride", fmt.Sprint(c.FullStride, mustParse(t, oneCache+"give_way: false").FullStride), "false true")
	product := c.Caches[0]
	expect(t, "table", product.Table.String(), "shop.products")
	expect(t, "on_change", product.OnChange, cache.Delete)
	expect(t, "format", product.Spec.Format, schema.JSON)
	expect(t, "lifetime", product.Lifetime, cache.Lifetime{TTL: time.Hour, Jitter: 10 * time.Minute})
	expect(t, "null_marker", product.NullMarker, "__NULL__")
	expect(t, "error_rate", product.Bloom.ErrorRate, 0.001)
	expect(t, "warmup", *product.Warmup, warmup.Plan{Limit: 1000, Interval: time.Minute})
	expect(t, "a query's limit", mustParse(t, oneCache+"  columns: id\n  warmup: {query: SELECT 1}").Caches[0].Warmup.Limit, 1_000_000)
}

func TestErrorsNameLineAndRemedy(t *testing.T) {
	for more, want := range map[string]string{
		"  tll: 1h":                                `c.yaml:7: unknown key "tll"; the keys here are name,`,
		"  ttl:\u00a01h\n  jitter: 1m":             "c.yaml:7: this line has a tab or a no-break space",
		"  ttl: 60":                                "c.yaml:7: ttl: \"60\" is not a duration",
		"  ttl: 0s":                                "c.yaml:7: ttl: 0s is out of range",
		"  bloom: {error_rate: .nan}":              "c.yaml:7: bloom.error_rate",
		"  bloom: {error_rate: NaN}":               "out of range",
		"  key: other:{id}":                        "c.yaml:7: not valid YAML",
		"  Key: other:{id}":                        "also set on line 6",
		"  columns: *":                             "put quotes",
		"  columns: [id, '*']":                     "nothing beside it",
		"  on_change: write":                       "add columns",
		"  warmup: {query: DROP TABLE t}":          "c.yaml:7: warmup.query: it must be one read-only SELECT",
		"  warmup: {query: SELECT 1, where: a}":    "move order_by and where into it",
		"  warmup: {query: SELECT 1, learn: true}": "warmup.learn",
		"  null_marker: ${CACHESYNC_UNSET}":        "CACHESYNC_UNSET is not set",
		"- {name: product, table: t, key: k}":      "is taken by the cache at c.yaml:4",
		"- {name: b, table: t, key: 'cachesync:'}": "another prefix",
		"listen: 9464":                             "c.yaml:7: listen: write it as host:port",
		"listen: localhost:99999":                  "host:port",
		"---\nname: b":                             "second YAML document",
	} {
		if _, err := Parse("c.yaml", []byte(oneCache+more)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", more, err, want)
		}
	}
}

func TestEveryProblemIsListed(t *testing.T) {
	for text, count := range map[string]int{
		"mysql: {dsn: nonsense}\nredis: {url: nonsense}\ncaches: [{name: a, table: t, key: '{id}', format: xml}]": 4,
		oneCache + "  tll: 1h\n  ttl: soon\n  on_change: update":                                                  3,
	} {
		if _, err := Parse("c.yaml", []byte(text)); err == nil || strings.Count(err.Error(), "c.yaml:") != count {
			t.Errorf("want %d problems in %q, got %v", count, text, err)
		}
	}
}

func TestPasswordFileIsBesideTheConfig(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "secret"), []byte("pw\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := Parse(filepath.Join(dir, "c.yaml"), []byte(strings.Replace(oneCache, "{dsn:", "{password_file: secret, dsn:", 1)))
	if err != nil {
		t.Fatal(err)
	}
	password, _ := c.MySQL.Credentials.PasswordOr("")
	expect(t, "the password", password, "pw")
}

func randomText(random *rand.Rand) string {
	pieces := []string{"a", "Z", "7", " ", ":", "@", "/", "#", "?", "%", "&", "'", `"`, `\`, "$", "{", "}", "(", ",", "*", "é", "+", "="}
	var text string
	for range 1 + random.IntN(8) {
		text += pieces[random.IntN(len(pieces))]
	}
	return text
}

func TestRandomSettingsReadBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		password, marker, days, minutes, limit := randomText(random), randomText(random), random.IntN(99), 1+random.IntN(999), 1+random.IntN(1e6)
		t.Setenv("PW", password)
		settings := []string{
			"name: a", "table: t", "key: 'a:{id}'", "columns: [id]", "null_marker: " + strconv.Quote(strings.ReplaceAll(marker, "${", "$ {")),
			fmt.Sprintf("ttl: %dd%dm", days, minutes), fmt.Sprintf("warmup: {limit: %d}", limit),
		}
		random.Shuffle(len(settings), func(i, j int) { settings[i], settings[j] = settings[j], settings[i] })
		entry := []string{"{" + strings.Join(settings, ", ") + "}", strings.Join(settings, "\n  "), strings.Join(settings, " # note\r\n  ")}[random.IntN(3)]
		c := mustParse(t, "mysql:\n  dsn: cdc:${PW}@tcp(db:3306)/shop\nredis:\n  url: redis://:${PW}@cache/0\ncaches:\n- "+entry)

		address, _ := url.Parse(c.Redis.URL)
		inURL, _ := address.User.Password()
		expect(t, "the passwords", [2]string{c.MySQL.DSN.Passwd, inURL}, [2]string{password, password})
		expect(t, "null_marker", c.Caches[0].NullMarker, strings.ReplaceAll(marker, "${", "$ {"))
		expect(t, "ttl", c.Caches[0].Lifetime.TTL, time.Duration(days*24*60+minutes)*time.Minute)
		expect(t, "limit", c.Caches[0].Warmup.Limit, limit)
	}
}

func TestPasswordsNeverReachErrors(t *testing.T) {
	const secret = "hunter2"
	const tail = "caches: [{name: a, table: t, key: 'a:{id}'}]\n"
	texts := []string{
		"mysql:\n  dsn: cdc:hunter2@tcp(db:3306)/shop\n  password: hunter2\nredis:\n  url: redis://u:hunter2@cache/0\n  password: hunter2\n" + tail,
		"mysql: {dsn: 'cdc:hunter2@tcp(db:3306)/shop', password: hunter2}\nredis: {mode: sentinel, url: 'redis://s?master_name=m&password=hunter2'}\n" + tail,
	}
	random, failures := rand.New(rand.NewPCG(3, 4)), 0
	for _, text := range texts {
		mustParse(t, text)
		for at := range len(text) - len(tail) {
			for _, damaged := range []string{text[:at] + text[at+1:], text[:at] + "\n" + text[at:], text[:at] + "," + text[at:], text[:at] + randomText(random) + text[at:]} {
				if _, err := Parse("c.yaml", []byte(damaged)); err != nil {
					if failures++; strings.Contains(err.Error(), secret) {
						t.Errorf("%q gives: %v", damaged, err)
					}
				}
			}
		}
	}
	if failures < 100 {
		t.Errorf("only %d damaged configs were refused", failures)
	}
}
