caches:
  - {name: list, table: t, key: "list:{shelf}"}
