-- @servers 8.0 8.4 9.6 mariadb
-- @ownserver --loose-binlog-transaction-compression=ON --loose-log-bin-compress=ON --loose-log-bin-compress-min-len=10
CREATE TABLE t (id INT PRIMARY KEY, v LONGTEXT);
INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c');
-- @start
BEGIN;
UPDATE t SET v = REPEAT('long', 100000) WHERE id = 1;
DELETE FROM t WHERE id = 2;
INSERT INTO t SELECT n, REPEAT('x', n) FROM $seq(5, 400);
COMMIT;
-- @check unswept kept complete=wri
-- @stop
UPDATE t SET v = CONCAT(v, '!');
-- @start
-- @check unswept complete=wri
TRUNCATE TABLE t /* long enough for MariaDB to compress */;
-- @check swept
