caches:
  - {name: del, table: ignored.t, key: "del:{id}"}
