-- A text placeholder fits locks and counters too.
CREATE TABLE t (name VARCHAR(20) PRIMARY KEY, v INT);
INSERT INTO t VALUES ('ann', 1), ('bob', 2);
-- @rows shared,ref SELECT name, CONCAT('{"name":"', name, '","v":', v, '}') FROM t
-- @rows owned,listed SELECT name, CONCAT('opaque ', v) FROM t
-- @rows glob SELECT CONCAT('*[a]:', name), v FROM t
-- @start
-- @other shared:ann:lock token
-- @other shared:count 2
-- @other ref:ann:lock token
-- @other ref:count 2
-- @other listed:ann:lock token
-- @other listed:count 2
-- @other owned:longer-than-the-column-can-hold 1
-- @other glob:xa:ann 1
ALTER TABLE t DROP v, ADD v INT DEFAULT 7;
-- @check swept
TRUNCATE t;
-- @check swept
-- @logged set owns_prefix
INSERT INTO t VALUES ('cy', 3);
-- @check unswept
DROP TABLE t;
-- @check swept
