-- Only the caches whose keys or values mean something else are swept.
CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20));
INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd');
CREATE TABLE u (id INT PRIMARY KEY, v VARCHAR(20));
INSERT INTO u VALUES (1, 'from u'), (5, 'from u'), (50000, 'from u');
-- @start
-- @stop
-- @config next.yaml
-- @rows moved SELECT id, v FROM u
-- @rows slim SELECT id, CONCAT('{"v":"', v, '"}') FROM t
-- @start
-- @check swept=moved,slim unswept=steady kept=slim,steady
