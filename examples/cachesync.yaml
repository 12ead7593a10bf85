# A sample config. Unknown keys are errors, and ${...} in a value names an environment variable.
name: shop # the daemon's own keys start with cachesync:shop:
mysql:
  # The user needs SELECT, REPLICATION SLAVE and REPLICATION CLIENT.
  dsn: cdc:${MYSQL_PASSWORD}@tcp(127.0.0.1:3306)/shop
redis:
  url: redis://127.0.0.1:6379/0
listen: 127.0.0.1:9464 # status page, /metrics, /healthz, /readyz
fill_window: 30s # the longest stall expected between an application's SELECT and its SET

caches:
  # Rewritten on change if it is cached, with a filter and the hottest rows pinned.
  - name: product
    table: shop.products
    key: "product:{id}"
    on_change: refresh # delete (the default), refresh or write
    columns: [id, name, price] # or "*"; no other column leaves MySQL
    format: json # or hash
    ttl: 1h # warmed and written keys live ttl plus a random part of jitter
    jitter: 10m
    null_marker: __NULL__ # what applications store for a missing row; an insert clears it
    bloom: {error_rate: 0.001}
    warmup: {order_by: access_count DESC, limit: 1000, pin: true} # pinned keys never expire

  # Whatever the application keeps under this key is deleted when a product of the category changes.
  - name: category-list
    table: shop.products
    key: "category:{category_id}:products"
