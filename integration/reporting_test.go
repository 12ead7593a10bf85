package integration

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestStatusAsksTheDaemonOrElseRedis(t *testing.T) {
	t.Parallel()
	type report struct {
		Source, Position, Leader string
		Verdict                  struct{ Level string }
	}
	e := newShop(t, 3)
	e.configureProducts(warmTop(2, "pin: true"))
	expectText(t, e.expectExit(1, "status"), "No daemon is running", "no checkpoint")

	daemon := e.start()
	expectText(t, e.expectExit(0, "status"), "leader", "lag", e.database+".products")
	if got := decodeOutput[report](t, e.expectExit(0, "status", "--json")); got.Source != "daemon" || got.Position == "" {
		t.Errorf("from the daemon: %+v", got)
	}

	elsewhere := *e
	elsewhere.app = newApp(t)
	elsewhere.configureProducts(warmTop(2, "pin: true"))
	if got := decodeOutput[report](t, elsewhere.expectExit(0, "status", "--json")); got.Source != "redis" || got.Leader == "" || got.Verdict.Level != "ok" {
		t.Errorf("from another host: %+v", got)
	}

	must(t, daemon.Stop())
	expectText(t, e.expectExit(1, "status"), "No daemon is running", "checkpoint at")
	e.redisServer.Stop()
	e.expectExit(2, "status")
}

func TestExplainShowsRedisBesideMySQL(t *testing.T) {
	t.Parallel()
	e := newShop(t, 3)
	e.configureProducts("bloom: {error_rate: 0.000001}, " + warmTop(1, "pin: true"))
	daemon := e.start()
	expectText(t, e.expectExit(0, "explain", "product:3"),
		"cache    product", e.database+".products", "id = 3", "Redis    "+productJSON(3, "10.00"), "verdict  right", "TTL      none", "pinned   yes")
	expectText(t, e.expectExit(0, "explain", "product:987654321"), "Redis    nothing", "no row", "filter   absent")
	expectText(t, e.run("explain", "product:3:lock").Stderr, "no cache", "product:{id}")
	e.expectExit(1, "explain", "session:1")
	must(t, daemon.Stop())

	e.set("product:1", productJSON(1, "9.00"), time.Hour)
	got := decodeOutput[struct {
		Verdict      string
		Pinned       bool
		Row          map[string]string
		Redis, MySQL struct {
			Value string
			TTL   float64 `json:"ttl_seconds"`
		}
	}](t, e.expectExit(0, "explain", "product:1", "--json"))
	if got.Verdict != "stale value" || got.Pinned || got.Row["id"] != "1" || got.Redis.TTL < 3000 ||
		got.Redis.Value != productJSON(1, "9.00") || got.MySQL.Value != productJSON(1, "10.00") {
		t.Errorf("%+v", got)
	}
}

func TestReportsAreJSONOnRequest(t *testing.T) {
	t.Parallel()
	e := newShop(t, 3)
	e.configureProducts("bloom: true, " + warmTop(2, ""))
	type entry struct{ Key, Verdict, Answer string }
	type report struct {
		Version string
		Caches  []struct {
			Keys, Right int
			Findings    []entry
		}
	}
	if got := decodeOutput[report](t, e.expectExit(0, "version", "--json")); got.Version == "" {
		t.Error("no version")
	}
	if got := decodeOutput[report](t, e.expectExit(0, "warmup", "--json")); got.Caches[0].Keys != 2 {
		t.Errorf("warmup: %+v", got)
	}
	e.set("product:1", productJSON(1, "9.00"), time.Hour)
	got := decodeOutput[report](t, e.expectExit(1, "verify", "--json")).Caches[0]
	if got.Right != 2 || !slices.Equal(got.Findings, []entry{{Key: "product:1", Verdict: "stale value"}}) {
		t.Errorf("verify: %+v", got)
	}
	answers := decodeOutput[[]entry](t, e.expectExit(0, "bloom", "test", "--json", "product", "product:1", `product:"`))
	if !slices.Equal(answers, []entry{{Key: "product:1", Answer: "maybe"}, {Key: `product:"`, Answer: "maybe"}}) {
		t.Errorf("bloom test: %+v", answers)
	}
	if answers := decodeOutput[[]entry](t, e.expectExit(0, "bloom", "test", "--json", "product")); len(answers) != 0 {
		t.Errorf("bloom test without keys: %+v", answers)
	}
}

func TestHelpHasExamplesAndCompletionKnowsCaches(t *testing.T) {
	t.Parallel()
	e := &env{t: t, ctx: t.Context(), app: newApp(t)}
	must(t, e.app.WriteConfig("mysql: {dsn: '${CACHESYNC_UNSET}'}\ncaches: [{name: product}, {name: price}, {name: user}]"))
	complete := func(words ...string) (offers []string) {
		for line := range strings.Lines(e.mustRun(append([]string{"__complete"}, words...)...).Stdout) {
			if offer := strings.Fields(line)[0]; offer[0] != ':' && offer != "help" {
				offers = append(offers, offer)
			}
		}
		return offers
	}
	for _, command := range append(complete(""), "", "bloom test", "bloom rebuild") {
		expectText(t, e.mustRun(append(strings.Fields(command), "--help")...).Stdout, "Examples:")
	}
	for line, want := range map[string]string{"warmup pr": "product price", "verify price p": "product", "bloom test u": "user", "bloom rebuild user p": ""} {
		if got := strings.Join(complete(strings.Fields(line)...), " "); got != want {
			t.Errorf("%q completes to %q, want %q", line, got, want)
		}
	}
	expectText(t, e.mustRun("completion", "bash").Stdout, "__start_cachesync")
}
