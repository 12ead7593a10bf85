caches:
  - {name: mail, table: t, key: "mail:{email}", owns_prefix: true}
