"""A product API with plain cache-aside. It has no invalidation code: cachesync does that."""

import json
import os
import random

import pymysql
import redis
from flask import Flask, Response, abort

from bloom import FilteredCache

NULL_MARKER = b"__NULL__"
NULL_TTL = 60
TTL = 3600
JITTER = 600

app = Flask(__name__)
client = redis.Redis.from_url(os.environ["REDIS_URL"], socket_timeout=1)
products = FilteredCache(client, name=os.environ["MYSQL_DATABASE"], cache="product")


def select_product(product_id: int) -> bytes | None:
    """Return the row as the JSON that cachesync writes for columns: [id, name, price]."""
    connection = pymysql.connect(
        host=os.environ["MYSQL_HOST"],
        port=int(os.environ["MYSQL_PORT"]),
        user=os.environ["MYSQL_USER"],
        password=os.environ["MYSQL_PASSWORD"],
        database=os.environ["MYSQL_DATABASE"],
        cursorclass=pymysql.cursors.DictCursor,
    )
    with connection, connection.cursor() as cursor:
        cursor.execute("SELECT id, name, price FROM products WHERE id = %s", (product_id,))
        row = cursor.fetchone()
    if row is None:
        return None
    return json.dumps(row, default=str, ensure_ascii=False, separators=(",", ":")).encode()


@app.get("/products/<int:product_id>")
def get_product(product_id: int) -> Response:
    key = f"product:{product_id}"
    value, absent = products.get(key)
    if absent:
        abort(404)
    if value is None:
        value = select_product(product_id) or NULL_MARKER
        ttl = NULL_TTL if value == NULL_MARKER else TTL + random.randint(0, JITTER)
        client.set(key, value, ex=ttl)
    if value == NULL_MARKER:
        abort(404)
    return Response(value, mimetype="application/json")
