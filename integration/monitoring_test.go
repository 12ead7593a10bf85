package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cachesync/cachesync/internal/harness"
	"github.com/cachesync/cachesync/internal/status"
	"github.com/cachesync/cachesync/internal/testserver"
)

// monitoredCaches has markup in a key template, which the page must show as text.
const monitoredCaches = `caches:
	- {name: product, table: products, key: "product:{id}", on_change: refresh, columns: [id, name, price], bloom: {error_rate: 0.01}}
	- {name: list, table: products, key: "<b>list</b>:{category_id}"}`

// startMonitored returns once the daemon has sampled some keys.
func startMonitored(t *testing.T) (*env, *harness.Daemon) {
	server := testserver.NewRedis(t, testserver.RedisOptions{Args: []string{"--maxmemory", "64mb"}})
	e := newShop(t, 30, onRedis(server))
	e.configure(monitoredCaches)
	daemon := e.start()
	for i, key := range productKeys(1, 40) {
		if i < 30 {
			e.set(key, productJSON(i+1, "10.00"), time.Hour)
		} else {
			e.set(key, "__NULL__", time.Minute)
		}
	}
	e.set("product:count", "__NULL__", 0) // somebody else's

	e.eventually(monitoredReport(daemon, "a sample of 40 keys, 10 of them null markers", func(r status.Report) bool {
		sample := r.Caches[0].Sample
		return sample != nil && sample.Keys == 40 && sample.NullMarkers == 10 && sample.NoExpiry == 0 && sample.TTLs[0] == 10
	}))
	return e, daemon
}

// TestMonitoring shares one daemon among its steps, as each has to wait for the sampler.
func TestMonitoring(t *testing.T) {
	t.Parallel()
	e, daemon := startMonitored(t)
	t.Run("hit rate", func(t *testing.T) { testMonitoringHitRate(t, e, daemon) })
	t.Run("series", func(t *testing.T) { testMonitoringSeries(t, daemon) })

	e.redisServer.Signal(syscall.SIGSTOP)
	defer e.redisServer.Signal(syscall.SIGCONT)
	harness.Eventually(t, func() error {
		must(t, answers(daemon, "/metrics", http.StatusOK)()) // no scrape waits for the frozen Redis
		return monitoredReport(daemon, "a growing lag", func(r status.Report) bool { return !r.Ready && r.LagSeconds > 3 })()
	})
}

func monitoredReport(daemon *harness.Daemon, want string, holds func(status.Report) bool) check {
	return func() error {
		var report status.Report
		_, body := daemon.Get("/status.json")
		if json.Unmarshal([]byte(body), &report) != nil || !holds(report) {
			time.Sleep(100 * time.Millisecond) // the report changes slowly
			return fmt.Errorf("want %s, got %s", want, body)
		}
		return nil
	}
}

// testMonitoringHitRate only misses, so that any hits are the daemon's: the sampler alone has 80 a round.
func testMonitoringHitRate(t *testing.T, e *env, daemon *harness.Daemon) {
	var counted status.Lookups
	missForARound := func() (hits uint64) {
		_, err := harness.Values(e.ctx, e.redis, harness.Keys("absent:%d", 1, 1000))
		must(t, err)
		before := counted
		harness.Eventually(t, monitoredReport(daemon, "about 1000 more misses", func(r status.Report) bool {
			if r.Redis.Lookups != nil {
				counted = *r.Redis.Lookups
			}
			return counted.Misses > before.Misses+900
		}))
		return counted.Hits - before.Hits
	}
	missForARound()
	harness.Eventually(t, func() error { // a read that is in flight at a sample is taken out only at the next
		if hits := missForARound(); hits > 20 { // scripts read unseen, such as the lease's
			return fmt.Errorf("%d of the daemon's own reads count as hits", hits)
		}
		return nil
	})
	harness.Eventually(t, monitoredReport(daemon, "a verdict on the hit rate", func(r status.Report) bool {
		return r.Verdict.Level == status.Critical && strings.Contains(r.Verdict.Reason, "hit rate")
	}))
}

// testMonitoringSeries checks that every series that the rules and the dashboard use is exported.
func testMonitoringSeries(t *testing.T, daemon *harness.Daemon) {
	_, metrics := daemon.Get("/metrics")
	for _, file := range []string{"prometheus/alerts.yml", "grafana/dashboard.json"} {
		text, err := os.ReadFile("../deploy/" + file)
		must(t, err)
		used := regexp.MustCompile(`[^:](cachesync_\w+)`).FindAllSubmatch(text, -1) // a recorded series has a colon
		if len(used) == 0 {
			t.Errorf("%s uses no series", file)
		}
		for _, name := range used {
			if !regexp.MustCompile(`(?m)^` + string(name[1]) + `[ {]`).MatchString(metrics) {
				t.Errorf("%s uses %s, which is not exported", file, name[1])
			}
		}
	}
}
