caches:
  - {name: ref, table: t, key: "ref:{id}", on_change: refresh, columns: [id, v], bloom: {error_rate: 0.001}}
