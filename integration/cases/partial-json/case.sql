-- @servers 8.0 8.4 9.6
CREATE TABLE t (id INT PRIMARY KEY, doc JSON, n INT);
INSERT INTO t SELECT n, JSON_OBJECT('a', 1, 'b', 2, 'pad', REPEAT('x', 500)), 0 FROM $seq(1, 3);
-- @rows * SELECT id, CONCAT('{"doc":', REPLACE(doc, ' ', ''), '}') FROM t
-- @start
SET binlog_row_value_options = PARTIAL_JSON;
UPDATE t SET doc = JSON_SET(doc, '$.a', 5, '$.b', 6) WHERE id = 1;
UPDATE t SET doc = JSON_REMOVE(doc, '$.a') WHERE id = 2;
-- @check unswept complete=wri
SET binlog_row_image = MINIMAL;
UPDATE t SET doc = JSON_REPLACE(doc, '$.b', 9), n = 1;
-- @check unswept complete=wri
