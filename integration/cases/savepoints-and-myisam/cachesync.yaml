caches:
  - {name: wri, table: t, key: "wri:{id}", on_change: write, columns: [id, v]}
  - {name: myisam, table: m, key: "myisam:{id}", on_change: write, columns: [id, v]}
