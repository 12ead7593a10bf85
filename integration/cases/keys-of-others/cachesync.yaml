caches:
  - {name: shared, table: t, key: "shared:{name|exact}"}
  - {name: owned, table: t, key: "owned:{name|exact}", owns_prefix: true}
  - {name: listed, table: t, key: "listed:{name|exact}", exclude: ["listed:*:lock", "listed:count"]}
  - {name: ref, table: t, key: "ref:{name|exact}", on_change: refresh, columns: [name, v]}
  - {name: "glob", table: t, key: "glob:*[a]:{name|exact}", owns_prefix: true}
