package status

import (
	"github.com/prometheus/client_golang/prometheus"

	engine "github.com/cachesync/cachesync/sync"
)

// collector reads the engine's status at each scrape.
type collector struct{ status func() engine.Status }

// Describe sends nothing, as the set of series depends on the role.
func (collector) Describe(chan<- *prometheus.Desc) {}

// Collect sends every series.
func (c collector) Collect(out chan<- prometheus.Metric) {
	status := c.status()
	daemon := series{out: out}
	daemon.gauge("leader", "1 while this process holds the lease and follows the binlog.", truth(status.Role == engine.Leader))
	daemon.gauge("ready", "1 while /readyz answers 200.", truth(status.Ready))
	daemon.gauge("lag_seconds", "Age of the last proof that every commit was in Redis; about 1 at most while keeping up.", status.Lag.Seconds())
	daemon.gauge("tracking", "1 if Redis sends notices, 0 if the fill guard works by timer.", truth(status.Tracking))
	daemon.gauge("guard_suspects", "Keys that the fill guard follows by name.", float64(status.Suspects))
	for _, cache := range status.Caches {
		collectCache(series{out, prometheus.Labels{"cache": cache.Name}}, cache)
	}
}

func collectCache(s series, cache engine.CacheStatus) {
	s.counter("changes_total", "Keys deleted or rewritten for row events.", cache.Changes)
	s.counter("repairs_total", "Keys deleted or rewritten by the guard, sweeps and the audit.", cache.Repairs)
	s.counter("rows_read_total", "Keys looked up in MySQL for repairs and warm-up.", cache.Reads)
	s.counter("sweeps_total", "Finished sweeps.", cache.Sweeps)
	s.gauge("sweeping", "1 while a sweep is owed or under way.", truth(cache.Sweeping))
	s.gauge("degraded", "1 while the cache has fallen back to deleting.", truth(cache.Problem != nil))
	s.gauge("pinned_keys", "Keys that are kept without TTL.", float64(cache.Pinned))
	s.counter("audit_right_total", "Keys that the audit found right.", cache.AuditRight)
	s.counter("audit_drifted_total", "Keys that the audit found wrong, and mended.", cache.AuditDrifted)
	s.counter("audit_unjudged_total", "Keys whose value the audit cannot read.", cache.AuditUnjudged)
	if judged := cache.AuditRight + cache.AuditDrifted; judged > 0 {
		s.gauge("audit_right_ratio", "Share of the judged keys that were right, since the process began.", float64(cache.AuditRight)/float64(judged))
	}
	if filter := cache.Filter; filter != nil {
		s.gauge("filter_trusted", "1 while readers may rely on the filter.", truth(filter.Trusted))
		s.gauge("filter_fill_ratio", "Share of the filter's bits that are set.", filter.Fill)
		s.gauge("filter_error_rate", "Share of absent keys that pass at this fill.", filter.ErrorRate)
		s.gauge("filter_bytes", "Size of the filter, in Redis and in this process.", float64(filter.Bytes))
	}
}

// series sends metrics that share labels.
type series struct {
	out    chan<- prometheus.Metric
	labels prometheus.Labels
}

func (s series) gauge(name, help string, value float64) {
	s.send(name, help, prometheus.GaugeValue, value)
}

func (s series) counter(name, help string, value uint64) {
	s.send(name, help, prometheus.CounterValue, float64(value))
}

func (s series) send(name, help string, kind prometheus.ValueType, value float64) {
	s.out <- prometheus.MustNewConstMetric(prometheus.NewDesc("cachesync_"+name, help, nil, s.labels), kind, value)
}

func truth(is bool) float64 {
	if is {
		return 1
	}
	return 0
}
