package status

import (
	"github.com/prometheus/client_golang/prometheus"

	engine "github.com/cachesync/cachesync/sync"
)

// collector turns a report into series at each scrape.
type collector struct{ report func() Report }

// Describe sends nothing, as the set of series depends on the role and on what Redis tells.
func (collector) Describe(chan<- *prometheus.Desc) {}

// Collect sends every series.
func (c collector) Collect(out chan<- prometheus.Metric) {
	report := c.report()
	series{out, prometheus.Labels{"name": report.Name, "version": report.Version}}.gauge("info", "Always 1; the labels give the config's name and the version.", 1)
	daemon := series{out: out}
	daemon.gauge("leader", "1 while this process holds the lease and follows the binlog.", truth(report.Role == engine.Leader))
	daemon.gauge("ready", "1 while /readyz answers 200.", truth(report.Ready))
	daemon.gauge("lag_seconds", "Age of the last proof that every commit was in Redis; about 1 at most while keeping up.", report.LagSeconds)
	daemon.gauge("tracking", "1 if Redis sends notices, 0 if the fill guard works by timer.", truth(report.Tracking))
	daemon.gauge("guard_suspects", "Keys that the fill guard follows by name.", float64(report.Suspects))
	for _, cache := range report.Caches {
		collectCache(series{out, prometheus.Labels{"cache": cache.Name}}, cache)
	}
	if report.Redis == nil {
		return
	}
	if lookups := report.Redis.Lookups; lookups != nil {
		daemon.counter("redis_hits_total", "Lookups on all masters that found their key, less the daemon's own.", lookups.Hits)
		daemon.counter("redis_misses_total", "Lookups on all masters that did not, less the daemon's own.", lookups.Misses)
	}
	for _, master := range report.Redis.Masters {
		collectMaster(series{out, prometheus.Labels{"master": master.Addr}}, master)
	}
}

func collectCache(s series, cache Cache) {
	s.counter("changes_total", "Keys deleted or rewritten for row events.", cache.Changes)
	s.counter("repairs_total", "Keys deleted or rewritten by the guard, sweeps and the audit.", cache.Repairs)
	s.counter("rows_read_total", "Keys looked up in MySQL for repairs and warm-up.", cache.RowsRead)
	s.counter("sweeps_total", "Finished sweeps.", cache.Sweeps)
	s.gauge("sweeping", "1 while a sweep is owed or under way.", truth(cache.Sweeping))
	s.gauge("degraded", "1 while the cache has fallen back to deleting.", truth(cache.Problem != ""))
	s.gauge("pinned_keys", "Keys that are kept without TTL.", float64(cache.Pinned))
	s.counter("audit_right_total", "Keys that the audit found right.", cache.Audit.Right)
	s.counter("audit_drifted_total", "Keys that the audit found wrong, and mended.", cache.Audit.Drifted)
	s.counter("audit_unjudged_total", "Keys whose value the audit cannot read.", cache.Audit.Unjudged)
	if judged := cache.Audit.Right + cache.Audit.Drifted; judged > 0 {
		s.gauge("audit_right_ratio", "Share of the judged keys that were right, since the process began.", float64(cache.Audit.Right)/float64(judged))
	}
	if filter := cache.Filter; filter != nil {
		s.gauge("filter_trusted", "1 while readers may rely on the filter.", truth(filter.Trusted))
		s.gauge("filter_fill_ratio", "Share of the filter's bits that are set.", filter.Fill)
		s.gauge("filter_error_rate", "Share of absent keys that pass at this fill.", filter.ErrorRate)
		s.gauge("filter_bytes", "Size of the filter, in Redis and in this process.", float64(filter.Bytes))
	}
	if sample := cache.Sample; sample != nil {
		s.gauge("sampled_keys", "Distinct keys of the cache that were sampled in the last minute.", float64(sample.Keys))
		s.gauge("null_marker_ratio", "Share of the sampled keys that hold the null marker.", sample.NullShare())
	}
}

func collectMaster(s series, master Master) {
	s.gauge("redis_up", "1 if the master answered the last sample.", truth(master.Up))
	s.usage("redis_memory_used_bytes", "Memory that counts towards maxmemory.", "redis_memory_limit_bytes", "The maxmemory setting.", master.Memory)
	s.usage("redis_connections", "Connected clients.", "redis_connections_limit", "The maxclients setting.", master.Connections)
	if master.EvictedKeys != nil {
		s.counter("redis_evicted_keys_total", "Keys that the master evicted for lack of memory.", *master.EvictedKeys)
	}
	if master.SlowCommands != nil {
		s.counter("redis_slow_commands_total", "Entries of the slow log that took 10 ms or more.", *master.SlowCommands)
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

// usage leaves out a limit that is not set, so that no rule divides by zero.
func (s series) usage(name, help, limitName, limitHelp string, usage *Usage) {
	if usage == nil {
		return
	}
	s.gauge(name, help, float64(usage.Used))
	if usage.Limit > 0 {
		s.gauge(limitName, limitHelp, float64(usage.Limit))
	}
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
