-- A key that no longer stands for one row cannot hold one.
CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20));
INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd');
-- @start
ALTER TABLE t DROP PRIMARY KEY;
UPDATE t SET v = 'x' WHERE id = 1;
-- @check
-- @metric degraded wri 1
ALTER TABLE t ADD UNIQUE (id);
UPDATE t SET v = 'y' WHERE id = 1;
-- @check
-- @metric degraded wri 0
