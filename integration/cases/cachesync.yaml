# For cases without a config of their own: the table t(id, v), once in each mode.
caches:
  - {name: del, table: t, key: "del:{id}"}
  - {name: ref, table: t, key: "ref:{id}", on_change: refresh, columns: [id, v]}
  - {name: wri, table: t, key: "wri:{id}", on_change: write, columns: [id, v], bloom: {error_rate: 0.001}}
