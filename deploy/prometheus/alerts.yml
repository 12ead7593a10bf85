# Alert rules for cachesync. Add this file to rule_files in prometheus.yml, and scrape every daemon
# in a job whose name contains "cachesync".
groups:
  - name: cachesync
    rules:
      - alert: CachesyncDown
        expr: up{job=~".*cachesync.*"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "cachesync at {{ $labels.instance }} does not answer. Unless a standby took over, caches go stale."

      - alert: CachesyncNoLeader
        expr: max by (job, name) (cachesync_leader * on (job, instance) group_left (name) cachesync_info) == 0
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "No daemon of {{ $labels.name }} leads, so caches go stale. The status page says why."

      # An idle database has no lag: the daemon proves every second that it has all commits.
      - alert: CachesyncLag
        expr: cachesync_lag_seconds > 3
        for: 2m
        labels: {severity: warning}
        annotations:
          summary: "cachesync at {{ $labels.instance }} is {{ $value | humanizeDuration }} behind MySQL."

      - alert: CachesyncLagCritical
        expr: cachesync_lag_seconds > 30
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "cachesync at {{ $labels.instance }} is {{ $value | humanizeDuration }} behind MySQL."

      - alert: CachesyncFilterUntrusted
        expr: cachesync_filter_trusted == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "The filter of {{ $labels.cache }} is not trusted, so lookups of absent rows reach MySQL."

      - alert: CachesyncCacheDegraded
        expr: cachesync_degraded == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Cache {{ $labels.cache }} no longer fits its table and only deletes. The status page says why."

      - alert: CachesyncDrift
        expr: increase(cachesync_audit_drifted_total[15m]) > 0
        labels: {severity: warning}
        annotations:
          summary: "The audit found and mended wrong keys in {{ $labels.cache }}. Is something written without the binlog?"

      - alert: CachesyncNullMarkerFlood
        expr: cachesync_null_marker_ratio > 0.3 and cachesync_sampled_keys >= 100
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the keys of {{ $labels.cache }} are null markers. Check the filter before MySQL."

  - name: cachesync-redis
    rules:
      # Under 10 lookups a second there is no ratio, and so no alert.
      - record: instance:cachesync_redis_hit_ratio:rate5m
        expr: >
          rate(cachesync_redis_hits_total[5m])
          / (rate(cachesync_redis_hits_total[5m]) + rate(cachesync_redis_misses_total[5m]) >= 10)

      - alert: CachesyncHitRateLow
        expr: instance:cachesync_redis_hit_ratio:rate5m < 0.9
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Redis's hit rate is {{ $value | humanizePercentage }}. Look at TTLs, evictions and warm-up."

      - alert: CachesyncHitRateCritical
        expr: instance:cachesync_redis_hit_ratio:rate5m < 0.8
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Redis's hit rate is {{ $value | humanizePercentage }}. Look at TTLs, evictions and warm-up."

      - alert: CachesyncRedisMemoryHigh
        expr: cachesync_redis_memory_used_bytes / cachesync_redis_memory_limit_bytes > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Redis at {{ $labels.master }} is at {{ $value | humanizePercentage }} of its maxmemory."

      # The wait outlasts the range, so that one slow command alerts nobody.
      - alert: CachesyncRedisSlowCommands
        expr: increase(cachesync_redis_slow_commands_total[4m]) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Redis at {{ $labels.master }} keeps running commands of over 10 ms. SLOWLOG GET lists them."

      - alert: CachesyncRedisConnectionsHigh
        expr: cachesync_redis_connections / cachesync_redis_connections_limit > 0.8
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Redis at {{ $labels.master }} is at {{ $value | humanizePercentage }} of its maxclients."
