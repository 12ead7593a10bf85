//go:build browser

package integration

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"sync/atomic"
	"testing"
	"time"

	"github.com/cachesync/cachesync/internal/harness"
	"github.com/cachesync/cachesync/internal/status"
	"github.com/cachesync/cachesync/internal/testserver"
)

func TestStatusPageInABrowser(t *testing.T) {
	e, daemon := startMonitored(t)
	t.Run("leader", func(t *testing.T) { testMonitoringPage(t, daemon) })
	t.Run("standby", func(t *testing.T) { testMonitoringStandby(t, e) })
}

// renderStatusPage returns the page's DOM after it has run for a while of the browser's virtual time.
func renderStatusPage(t *testing.T, address string, runFor time.Duration) string {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), commandTimeout)
	defer cancel()
	dom, err := testserver.Chromium(ctx, fmt.Sprint("--virtual-time-budget=", runFor.Milliseconds()), "--dump-dom", address)
	must(t, err)
	return dom
}

// testMonitoringPage loses the daemon after one report. The page must say so, and keep that report in view.
func testMonitoringPage(t *testing.T, daemon *harness.Daemon) {
	target, err := url.Parse(daemon.URL)
	must(t, err)
	var reports atomic.Int64
	link := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/status.json" && reports.Add(1) > 1 {
			panic(http.ErrAbortHandler)
		}
		httputil.NewSingleHostReverseProxy(target).ServeHTTP(w, r)
	}))
	defer link.Close()
	dom := renderStatusPage(t, link.URL, 3*time.Second)
	expectText(t, dom, `data-level="unreachable"`, "The figures below are from", `<main id="report">`, "Throughput", "product:{id}",
		"&lt;b&gt;list&lt;/b&gt;:{category_id}", ">trusted<", "40 sampled: 25% null markers", `class="histogram"`, "of 64 MiB", "first start")
	_, report := daemon.Get("/status.json?history")
	_, metrics := daemon.Get("/metrics")
	if leak := regexp.MustCompile(`product:\d|"p\d+|cdc:cdc|NaN|undefined`).FindString(dom + report + metrics); leak != "" {
		t.Errorf("%q is shown", leak)
	}
}

func testMonitoringStandby(t *testing.T, leader *env) {
	second := *leader
	second.t, second.app = t, newApp(t)
	second.configure(monitoredCaches)
	standby := second.launch()
	second.eventually(monitoredReport(standby, "a standby", func(r status.Report) bool { return r.Verdict.Level == status.Standby }))
	expectText(t, renderStatusPage(t, standby.URL, time.Second), ">Standby<", "Another process leads", `<div id="leading" hidden`)
}
