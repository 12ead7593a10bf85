caches:
  - {name: hex, table: t, key: "hex:{token|hex}", on_change: write, columns: [v], bloom: {error_rate: 0.001}}
  - {name: uuid, table: t, key: "uuid:{token|uuid}", on_change: refresh, columns: [v]}
  - {name: mail, table: t, key: "mail:{email|lower}", owns_prefix: true, bloom: {error_rate: 0.001}}
  - {name: pair, table: t, key: "pair:{a}-{b}"}
