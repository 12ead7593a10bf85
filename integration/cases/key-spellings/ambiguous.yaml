caches:
  - {name: pair, table: t, key: "pair:{a}{b}"}
