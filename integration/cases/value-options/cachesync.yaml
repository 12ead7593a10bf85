caches:
  - name: app
    table: t
    key: "app:{id}"
    on_change: write
    columns: [id, item_name, unit_price, in_stock, updated_at]
    rename: {item_name: title}
    field_case: camel
    decimals: number
    tinyint1: boolean
    times: rfc3339
  - {name: epoch, table: t, key: "epoch:{id}", on_change: write, columns: [updated_at], times: epoch_ms}
  - {name: hash, table: t, key: "hash:{id}", on_change: write, format: hash, columns: [item_name, unit_price, updated_at]}
