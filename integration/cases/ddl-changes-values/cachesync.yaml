caches:
  - {name: del, table: t, key: "del:{id}"}
  - {name: ref, table: t, key: "ref:{id}", on_change: refresh, columns: "*"}
