-- The cache that needs the column falls back to deleting and says so. The others go on.
CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20), w INT, code INT UNIQUE);
INSERT INTO t VALUES (1, 'a', 10, 101), (2, 'b', 20, 102);
-- @rows needs_w SELECT id, CONCAT('{"id":', id, ',"w":', w, '}') FROM t
-- @rows by_code SELECT code, v FROM t
-- @start
ALTER TABLE t DROP w;
-- @rows needs_w SELECT id, CONCAT('the application caches ', v) FROM t
-- @check swept=needs_w
-- @metric degraded needs_w 1
-- @metric degraded wri 0
-- @logged falls back to deleting
UPDATE t SET v = 'degraded' WHERE id = 1;
-- @check unswept kept=wri,by_code
-- A restart does not make it an error.
-- @stop
UPDATE t SET v = 'down' WHERE id = 2;
-- @start
-- @check complete=wri
-- @metric degraded needs_w 1
ALTER TABLE t ADD w INT DEFAULT 5, CHANGE code number INT;
-- @rows needs_w SELECT id, CONCAT('{"id":', id, ',"w":', w, '}') FROM t
-- @rows by_code SELECT number, v FROM t
-- @check kept=needs_w
-- @metric degraded needs_w 0
-- @metric degraded by_code 1
-- Without its key's column, a cache can only be swept.
UPDATE t SET v = 'keyless', w = 6 WHERE id = 1;
-- @check swept=by_code unswept=wri,needs_w kept=wri,needs_w
