caches:
  - {name: moved, table: u, key: "moved:{id}", bloom: {error_rate: 0.001}}
  - {name: slim, table: t, key: "slim:{id}", on_change: refresh, columns: [v]}
  - {name: steady, table: t, key: "steady:{id}", ttl: 2h}
