-- The first row that does not fit gives it away.
CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20));
INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd');
-- @start
SET sql_log_bin = 0;
ALTER TABLE t ADD w VARCHAR(20) DEFAULT 'wrong' AFTER id;
SET sql_log_bin = 1;
UPDATE t SET v = 'changed' WHERE id = 1;
INSERT INTO t (id, v) VALUES (50000, 'far');
-- @check swept
UPDATE t SET v = 'settled' WHERE id = 2;
-- @check unswept kept
