name: ${MYSQL_DATABASE}
mysql:
  dsn: ${MYSQL_USER}:${MYSQL_PASSWORD}@tcp(${MYSQL_HOST}:${MYSQL_PORT})/${MYSQL_DATABASE}
redis:
  url: ${REDIS_URL}

caches:
  - name: product
    table: products
    key: "product:{id}"
    on_change: refresh
    columns: [id, name, price]
    bloom: {error_rate: 0.001}
