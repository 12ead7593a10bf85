caches:
  - {name: moved, table: t, key: "moved:{id}", bloom: {error_rate: 0.001}}
  - {name: slim, table: t, key: "slim:{id}", on_change: refresh, columns: [id, v]}
  - {name: steady, table: t, key: "steady:{id}", ttl: 1h}
