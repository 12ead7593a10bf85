# The demo for Docker users.
#   docker compose run --rm demo   shows the tour and leaves the rest running
#   docker compose down --volumes  removes it all
name: cachesync-demo

services:
  mysql:
    image: mysql:8.4
    command: [--gtid-mode=ON, --enforce-gtid-consistency=ON]
    environment:
      MYSQL_ROOT_PASSWORD: demo
    volumes:
      - ./examples/demo/shop.sql:/docker-entrypoint-initdb.d/shop.sql:ro
      - ./examples/demo/user.sql:/docker-entrypoint-initdb.d/user.sql:ro
    healthcheck:
      # Over TCP, which opens only after the shop is loaded.
      test: [CMD, mysqladmin, ping, --host=127.0.0.1, --password=demo]
      interval: 2s
      retries: 90

  redis:
    image: redis:8
    healthcheck:
      test: [CMD, redis-cli, ping]
      interval: 2s
      retries: 15

  cachesync:
    build: .
    restart: unless-stopped
    environment:
      MYSQL_ADDR: mysql:3306
      REDIS_ADDR: redis:6379
      LISTEN: 0.0.0.0:9464
    volumes:
      - ./examples/demo/cachesync.yaml:/etc/cachesync/cachesync.yaml:ro
    ports:
      - 127.0.0.1:9464:9464
    depends_on:
      mysql: {condition: service_healthy}
      redis: {condition: service_healthy}
    healthcheck:
      test: [CMD, wget, -q, -O, /dev/null, "http://127.0.0.1:9464/readyz"]
      interval: 2s
      retries: 60

  demo:
    build: {context: ., target: demo}
    depends_on:
      cachesync: {condition: service_healthy}
