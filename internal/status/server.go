// Package status serves the daemon's state over HTTP.
package status

import (
	"embed"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	engine "github.com/cachesync/cachesync/sync"
)

//go:embed page
var embedded embed.FS

// NewServer returns a server of the status page, /status.json, /metrics, /healthz and /readyz.
// listen is the address as configured, and bound the one that it resolved to.
func NewServer(monitor *Monitor, listen string, bound net.Addr) *http.Server {
	status := monitor.daemon.Status
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{monitor.report}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))

	page, _ := fs.Sub(embedded, "page") // it fails only for a malformed path
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { answerProbe(w, status().Conflict) })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) { answerProbe(w, unready(status())) })
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.Handle("GET /status.json", forBrowsers(listen, bound, http.HandlerFunc(monitor.serveReport)))
	mux.Handle("GET /", forBrowsers(listen, bound, http.FileServerFS(page)))
	return &http.Server{Handler: mux, ReadHeaderTimeout: 5 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: time.Minute}
}

func (m *Monitor) serveReport(w http.ResponseWriter, r *http.Request) {
	report := m.report()
	if r.URL.Query().Has("history") {
		report.History = m.points()
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(report) // it fails only if the client has left
}

func answerProbe(w http.ResponseWriter, problem error) {
	if problem != nil {
		http.Error(w, problem.Error(), http.StatusServiceUnavailable)
		return
	}
	_, _ = fmt.Fprintln(w, "ok")
}

func unready(status engine.Status) error {
	switch {
	case status.Ready:
		return nil
	case status.Role == engine.Standby:
		return errors.New("standby")
	case status.Problem != nil:
		return fmt.Errorf("behind by %s, and connecting again: %w", status.Lag.Round(time.Second), status.Problem)
	case status.Lag > engine.MaxLag:
		return fmt.Errorf("behind by %s", status.Lag.Round(time.Second))
	}
	return errors.New("starting: catching up, sweeping, building filters or warming up")
}
