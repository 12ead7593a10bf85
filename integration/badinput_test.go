package integration

import (
	"fmt"
	"strings"
	"testing"
)

func expectText(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

// nothingWritten checks that Redis has never been changed, not even for a while.
func (e *env) nothingWritten() error {
	info := e.redisServer.Client.InfoMap(e.ctx, "persistence")
	if info.Err() != nil {
		return info.Err()
	}
	if changes := info.Item("Persistence", "rdb_changes_since_last_save"); changes != "0" {
		return fmt.Errorf("%s changes were made to Redis, which holds %v", changes, e.redis.Keys(e.ctx, "*").Val())
	}
	return nil
}

// expectRefusal runs a command that must exit 2 with a message that holds all the parts, and write
// nothing. It returns the message.
func (e *env) expectRefusal(command string, parts ...string) string {
	e.t.Helper()
	result := e.run(strings.Fields(command)...)
	if result.ExitCode != 2 || result.Stdout != "" || strings.Contains(result.Stderr, "Usage:") {
		e.t.Errorf("want exit code 2 and only a message on standard error: %s", result)
	}
	expectText(e.t, result.Stderr, parts...)
	e.now(e.nothingWritten)
	return result.Stderr
}

func TestBadConfigIsRefused(t *testing.T) {
	t.Parallel()
	// The cache starts on line 4, so a case's own first line is line 5.
	const head = "caches:\n- name: product\n"
	const valid = "  table: products\n  key: product:{id}\n"
	cases := []struct {
		name, yaml string
		want       []string
	}{
		{"unknown key", valid + "  on_chnage: write", []string{"cachesync.yaml:7:", "on_chnage"}},
		{"unknown top-level key", valid + "fill_windw: 5s", []string{"cachesync.yaml:7:", "fill_windw"}},
		{"unknown nested key", valid + "  bloom:\n    rate: 0.1", []string{"cachesync.yaml:8:", "rate"}},
		{"unknown mode", valid + "  on_change: update", []string{"cachesync.yaml:7:", "update", "refresh"}},
		{"duration without unit", valid + "  ttl: 3600", []string{"cachesync.yaml:7:", "3600"}},
		{"error rate out of range", valid + "  bloom: {error_rate: 1.5}", []string{"cachesync.yaml:7:", "error_rate"}},
		{"missing variable", valid + "  null_marker: ${CACHESYNC_UNSET}", []string{"cachesync.yaml:7:", "CACHESYNC_UNSET"}},
		{"missing table", "  table: goods\n  key: product:{id}", []string{"cachesync.yaml:5:", "goods"}},
		{"missing key column", "  table: products\n  key: product:{sku}", []string{"cachesync.yaml:6:", "sku"}},
		{"missing value column", valid + "  columns: [id, colour]", []string{"cachesync.yaml:7:", "colour"}},
		{"missing warm-up column", valid + "  columns: [id]\n  warmup: {order_by: hits, limit: 5}", []string{"cachesync.yaml:8:", "hits"}},
		{"values without columns", valid + "  on_change: write", []string{"cachesync.yaml:", "columns"}},
		{"ambiguous template", "  table: products\n  key: product:{id}{category_id}", []string{"cachesync.yaml:6:", "category_id"}},
		{"template without prefix", "  table: products\n  key: '{id}'", []string{"cachesync.yaml:6:", "literal"}},
		{"key that ignores case", "  table: products\n  key: product:{name}", []string{"cachesync.yaml:6:", "|lower", "|exact"}},
		{
			"colliding caches", valid + "- name: category\n  table: products\n  key: product:{category_id}",
			[]string{"cachesync.yaml:9:", `"product"`, `"category"`},
		},
		{
			"values under a list key", "  table: products\n  key: category:{category_id}\n  on_change: refresh\n  columns: [id]",
			[]string{"cachesync.yaml:6:", "unique"},
		},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			e := newShop(t, 1)
			e.configure(head + c.yaml)
			e.expectRefusal("run", c.want...)
		})
	}
}

func TestBadCommandIsRefused(t *testing.T) {
	t.Parallel()
	e := newShop(t, 1)
	e.configureProducts(warmTop(1, ""))
	for command, want := range map[string]string{
		"rnu":                          "rnu",
		"run --config elsewhere.yaml":  "elsewhere.yaml",
		"warmup basket":                "basket",
		"warmup --limit -1":            "limit",
		"warmup --ttl soon":            "ttl",
		"bloom test basket product:1":  "basket",
		"bloom test product product:1": "bloom",
		"bloom rebuild product":        "bloom",
	} {
		e.expectRefusal(command, want)
	}
}

func TestWrongPasswordIsRefusedAndNotShown(t *testing.T) {
	t.Parallel()
	const password = "wrong-s3cret"
	for server, spoil := range map[string]func(*env){
		"mysql": func(e *env) { e.dsn = strings.Replace(e.dsn, "cdc:cdc", "cdc:"+password, 1) },
		"redis": func(e *env) { e.redisURL = strings.Replace(e.redisURL, "//", "//nobody:"+password+"@", 1) },
	} {
		t.Run(server, func(t *testing.T) {
			t.Parallel()
			e := newShop(t, 1)
			spoil(e)
			e.configureProducts("")
			message := e.expectRefusal("run", "password")
			expectText(t, strings.ToLower(message), server)
			if strings.Contains(message, password) {
				t.Errorf("the message shows the password: %s", message)
			}
		})
	}
}

func TestMissingGrantIsNamed(t *testing.T) {
	t.Parallel()
	e := newShop(t, 1, onMySQL(ownMySQL(t)))
	e.configureProducts("")
	for _, grant := range []string{"SELECT", "REPLICATION SLAVE", "REPLICATION CLIENT"} {
		e.exec("REVOKE " + grant + " ON *.* FROM cdc")
		e.expectRefusal("run", "GRANT", grant)
		e.exec("GRANT " + grant + " ON *.* TO cdc")
	}
}

func TestServerNotInRowFormatIsRefused(t *testing.T) {
	t.Parallel()
	e := newShop(t, 1, onMySQL(ownMySQL(t, "--binlog-format=MIXED")))
	e.configureProducts("")
	e.expectRefusal("run", "binlog_format", "MIXED", "ROW")
}
