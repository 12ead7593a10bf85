# Run with: promtool test rules alerts_test.yml
# Each test has a series that must alert and a near miss that must not.
rule_files: [alerts.yml]
evaluation_interval: 1m
tests:
  - name: a daemon is down, not one that restarts or another job
    interval: 1m
    input_series:
      - {series: 'up{job="cachesync",instance="a"}', values: 0x5}
      - {series: 'up{job="cachesync",instance="b"}', values: 1 1 1 0 0 1}
      - {series: 'up{job="node",instance="c"}', values: 0x5}
    alert_rule_test:
      - eval_time: 4m
        alertname: CachesyncDown
        exp_alerts:
          - exp_labels: {severity: critical, job: cachesync, instance: a}
            exp_annotations: {summary: "cachesync at a does not answer. Unless a standby took over, caches go stale."}

  - name: no leader, not a standby beside one
    interval: 1m
    input_series:
      - {series: 'cachesync_leader{job="j",instance="a"}', values: 1x5}
      - {series: 'cachesync_info{job="j",instance="a",name="shop"}', values: 1x5}
      - {series: 'cachesync_leader{job="j",instance="b"}', values: 0x5}
      - {series: 'cachesync_info{job="j",instance="b",name="shop"}', values: 1x5}
      - {series: 'cachesync_leader{job="j",instance="c"}', values: 0x5}
      - {series: 'cachesync_info{job="j",instance="c",name="blog"}', values: 1x5}
    alert_rule_test:
      - eval_time: 3m
        alertname: CachesyncNoLeader
        exp_alerts:
          - exp_labels: {severity: critical, job: j, name: blog}
            exp_annotations: {summary: "No daemon of blog leads, so caches go stale. The status page says why."}

  - name: stuck or slow, not idle or a short burst
    interval: 1m
    input_series:
      - {series: 'cachesync_lag_seconds{instance="stuck"}', values: 0+60x5}
      - {series: 'cachesync_lag_seconds{instance="slow"}', values: 5x5}
      - {series: 'cachesync_lag_seconds{instance="idle"}', values: 1x5}
      - {series: 'cachesync_lag_seconds{instance="burst"}', values: 1 1 1 40 1 1}
    alert_rule_test:
      - eval_time: 3m
        alertname: CachesyncLag
        exp_alerts:
          - exp_labels: {severity: warning, instance: stuck}
            exp_annotations: {summary: "cachesync at stuck is 3m 0s behind MySQL."}
          - exp_labels: {severity: warning, instance: slow}
            exp_annotations: {summary: "cachesync at slow is 5s behind MySQL."}
      - eval_time: 3m
        alertname: CachesyncLagCritical
        exp_alerts:
          - exp_labels: {severity: critical, instance: stuck}
            exp_annotations: {summary: "cachesync at stuck is 3m 0s behind MySQL."}

  - name: an untrusted filter, not one that was being built
    interval: 1m
    input_series:
      - {series: 'cachesync_filter_trusted{cache="a"}', values: 0x6}
      - {series: 'cachesync_filter_trusted{cache="b"}', values: 1 1 1 0 0 0 0}
    alert_rule_test:
      - eval_time: 6m
        alertname: CachesyncFilterUntrusted
        exp_alerts:
          - exp_labels: {severity: warning, cache: a}
            exp_annotations: {summary: "The filter of a is not trusted, so lookups of absent rows reach MySQL."}

  - name: a degraded cache
    interval: 1m
    input_series:
      - {series: 'cachesync_degraded{cache="a"}', values: 1x6}
      - {series: 'cachesync_degraded{cache="b"}', values: 0x6}
    alert_rule_test:
      - eval_time: 6m
        alertname: CachesyncCacheDegraded
        exp_alerts:
          - exp_labels: {severity: warning, cache: a}
            exp_annotations: {summary: "Cache a no longer fits its table and only deletes. The status page says why."}

  - name: new drift, not old drift or a restart
    interval: 1m
    input_series:
      - {series: 'cachesync_audit_drifted_total{cache="a"}', values: 0 0 1x20}
      - {series: 'cachesync_audit_drifted_total{cache="old"}', values: 7x22}
      - {series: 'cachesync_audit_drifted_total{cache="restarted"}', values: 7 7 0x20}
    alert_rule_test:
      - eval_time: 3m
        alertname: CachesyncDrift
        exp_alerts:
          - exp_labels: {severity: warning, cache: a}
            exp_annotations: {summary: "The audit found and mended wrong keys in a. Is something written without the binlog?"}
      - {eval_time: 20m, alertname: CachesyncDrift, exp_alerts: []}

  - name: a flood of null markers, not a small sample
    interval: 1m
    input_series:
      - {series: 'cachesync_null_marker_ratio{cache="a"}', values: 0.5x6}
      - {series: 'cachesync_sampled_keys{cache="a"}', values: 400x6}
      - {series: 'cachesync_null_marker_ratio{cache="usual"}', values: 0.29x6}
      - {series: 'cachesync_sampled_keys{cache="usual"}', values: 400x6}
      - {series: 'cachesync_null_marker_ratio{cache="small"}', values: 0.9x6}
      - {series: 'cachesync_sampled_keys{cache="small"}', values: 10x6}
    alert_rule_test:
      - eval_time: 6m
        alertname: CachesyncNullMarkerFlood
        exp_alerts:
          - exp_labels: {severity: warning, cache: a}
            exp_annotations: {summary: "50% of the keys of a are null markers. Check the filter before MySQL."}

  - name: a low hit rate, not a quiet Redis
    interval: 1m
    input_series:
      - {series: 'cachesync_redis_hits_total{instance="good"}', values: 0+9100x20}
      - {series: 'cachesync_redis_misses_total{instance="good"}', values: 0+900x20}
      - {series: 'cachesync_redis_hits_total{instance="low"}', values: 0+8500x20}
      - {series: 'cachesync_redis_misses_total{instance="low"}', values: 0+1500x20}
      - {series: 'cachesync_redis_hits_total{instance="bad"}', values: 0+7500x20}
      - {series: 'cachesync_redis_misses_total{instance="bad"}', values: 0+2500x20}
      - {series: 'cachesync_redis_hits_total{instance="quiet"}', values: 0+10x20}
      - {series: 'cachesync_redis_misses_total{instance="quiet"}', values: 0+90x20}
      - {series: 'cachesync_redis_hits_total{instance="idle"}', values: 0+0x20}
      - {series: 'cachesync_redis_misses_total{instance="idle"}', values: 0+0x20}
    alert_rule_test:
      - eval_time: 20m
        alertname: CachesyncHitRateLow
        exp_alerts:
          - exp_labels: {severity: warning, instance: low}
            exp_annotations: {summary: "Redis's hit rate is 85%. Look at TTLs, evictions and warm-up."}
          - exp_labels: {severity: warning, instance: bad}
            exp_annotations: {summary: "Redis's hit rate is 75%. Look at TTLs, evictions and warm-up."}
      - eval_time: 20m
        alertname: CachesyncHitRateCritical
        exp_alerts:
          - exp_labels: {severity: critical, instance: bad}
            exp_annotations: {summary: "Redis's hit rate is 75%. Look at TTLs, evictions and warm-up."}

  - name: memory near the limit, not without one
    interval: 1m
    input_series:
      - {series: 'cachesync_redis_memory_used_bytes{master="a"}', values: 85x6}
      - {series: 'cachesync_redis_memory_limit_bytes{master="a"}', values: 100x6}
      - {series: 'cachesync_redis_memory_used_bytes{master="b"}', values: 79x6}
      - {series: 'cachesync_redis_memory_limit_bytes{master="b"}', values: 100x6}
      - {series: 'cachesync_redis_memory_used_bytes{master="unlimited"}', values: 999x6}
    alert_rule_test:
      - eval_time: 6m
        alertname: CachesyncRedisMemoryHigh
        exp_alerts:
          - exp_labels: {severity: warning, master: a}
            exp_annotations: {summary: "Redis at a is at 85% of its maxmemory."}

  - name: connections near the limit, not without one
    interval: 1m
    input_series:
      - {series: 'cachesync_redis_connections{master="a"}', values: 85x6}
      - {series: 'cachesync_redis_connections_limit{master="a"}', values: 100x6}
      - {series: 'cachesync_redis_connections{master="b"}', values: 79x6}
      - {series: 'cachesync_redis_connections_limit{master="b"}', values: 100x6}
      - {series: 'cachesync_redis_connections{master="unlimited"}', values: 999x6}
    alert_rule_test:
      - eval_time: 6m
        alertname: CachesyncRedisConnectionsHigh
        exp_alerts:
          - exp_labels: {severity: warning, master: a}
            exp_annotations: {summary: "Redis at a is at 85% of its maxclients."}

  - name: slow commands that go on, not a single one
    interval: 1m
    input_series:
      - {series: 'cachesync_redis_slow_commands_total{master="a"}', values: 0+2x10}
      - {series: 'cachesync_redis_slow_commands_total{master="once"}', values: 0 1x9}
    alert_rule_test:
      - eval_time: 6m
        alertname: CachesyncRedisSlowCommands
        exp_alerts:
          - exp_labels: {severity: warning, master: a}
            exp_annotations: {summary: "Redis at a keeps running commands of over 10 ms. SLOWLOG GET lists them."}
