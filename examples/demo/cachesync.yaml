# The demo's config. ../cachesync.yaml explains the settings.
mysql:
  dsn: cdc:cdc@tcp(${MYSQL_ADDR})/shop
redis:
  url: redis://${REDIS_ADDR}/0
listen: ${LISTEN}

caches:
  - name: product
    table: products
    key: "product:{id}"
    on_change: refresh
    columns: [id, name, price]
    ttl: 1h
    jitter: 10m
    bloom: {error_rate: 0.001}
    warmup: {order_by: access_count DESC, limit: 10000}

  - name: category-list
    table: products
    key: "category:{category_id}:products"
