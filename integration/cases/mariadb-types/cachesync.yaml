caches:
  - {name: wri, table: t, key: "wri:{id}", on_change: write, columns: [id, address, packed], bloom: {error_rate: 0.001}}
