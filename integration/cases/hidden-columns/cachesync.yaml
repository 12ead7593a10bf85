caches:
  - {name: wri, table: t, key: "wri:{id}", on_change: write, columns: "*"}
