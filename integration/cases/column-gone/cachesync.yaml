caches:
  - {name: needs_w, table: t, key: "needs_w:{id}", on_change: write, columns: [id, w]}
  - {name: by_code, table: t, key: "by_code:{code}"}
  - {name: wri, table: t, key: "wri:{id}", on_change: write, columns: [id, v], bloom: {error_rate: 0.001}}
