caches:
  - {name: wri, table: t, key: "wri:{id}", on_change: write, columns: [id, v], soft_delete: deleted_at, bloom: {error_rate: 0.001}}
  - {name: del, table: t, key: "del:{id}", columns: [id, v], soft_delete: state, soft_delete_values: [archived]}
