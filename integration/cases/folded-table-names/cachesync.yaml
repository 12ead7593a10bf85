caches:
  - {name: del, table: T, key: "del:{ID}"}
  - {name: wri, table: T, key: "wri:{Id}", on_change: write, columns: [id, v], bloom: {error_rate: 0.001}}
