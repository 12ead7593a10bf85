-- MyISAM keeps the rows of a statement that outgrows the binlog's cache, and the server logs an incident instead.
-- @servers all mariadb
-- @ownserver --max-binlog-stmt-cache-size=4096 --binlog-stmt-cache-size=4096
CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(200)) ENGINE = MyISAM;
INSERT INTO t VALUES (1, 'a');
-- @start
-- @fails 1705 INSERT INTO t SELECT n, REPEAT('x', 200) FROM $seq(2, 900) ORDER BY n
-- @check swept
UPDATE t SET v = 'after' WHERE id = 1;
-- @check unswept kept
