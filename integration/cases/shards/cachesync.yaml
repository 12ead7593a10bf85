caches:
  - {name: del, table: $db_*.orders_*, key: "del:{id}"}
  - {name: wri, table: $db_*.orders_*, key: "wri:{id}", on_change: write, columns: [id, v], bloom: {error_rate: 0.001}}
