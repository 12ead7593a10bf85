-- A column that an image leaves out is not NULL.
-- @servers all mariadb
CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20) DEFAULT 'default', body TEXT, code INT UNIQUE DEFAULT 15);
INSERT INTO t VALUES (1, 'a', 'one', 11), (2, 'b', 'two', 12), (3, 'c', 'three', 13);
-- @rows * SELECT id, CONCAT('{"id":', id, ',"v":"', v, '","body":"', body, '"}') FROM t
-- @rows code SELECT code, CONCAT(id, v, body) FROM t
-- @start
SET binlog_row_image = NOBLOB;
UPDATE t SET v = 'noblob' WHERE id = 1;
-- @check unswept complete=wri
SET binlog_row_image = MINIMAL;
UPDATE t SET v = 'minimal' WHERE id = 2;
-- @check swept=code unswept=del,ref,wri complete=wri
UPDATE t SET code = 70000 WHERE id = 1;
UPDATE t SET id = 60000 WHERE id = 2;
DELETE FROM t WHERE id = 3;
-- @check swept=code unswept=del,ref,wri complete=wri
INSERT INTO t (id, body) VALUES (5, 'five');
-- @check complete=wri
