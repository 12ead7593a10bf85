caches:
  - {name: ref, table: t, key: "ref:{id}", on_change: refresh, columns: [doc]}
  - {name: wri, table: t, key: "wri:{id}", on_change: write, columns: [doc]}
