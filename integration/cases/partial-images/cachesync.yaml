caches:
  - {name: del, table: t, key: "del:{id}"}
  - {name: ref, table: t, key: "ref:{id}", on_change: refresh, columns: [id, v, body]}
  - {name: wri, table: t, key: "wri:{id}", on_change: write, columns: [id, v, body], bloom: {error_rate: 0.001}}
  - {name: code, table: t, key: "code:{code}", bloom: {error_rate: 0.001}}
