caches:
  - name: log
    table: t
    key: "log:{id}"
    on_change: write
    bloom: {error_rate: 0.001}
    columns: [id, big, bin, varbin, latin, chinese, label, flags, tiny, bits, span, day, ratio, doc, twice]
  - name: sel
    table: t
    key: "sel:{id}"
    warmup: {order_by: id}
    columns: [id, big, bin, varbin, latin, chinese, label, flags, tiny, bits, span, day, ratio, doc, twice]
