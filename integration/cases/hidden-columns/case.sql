-- Columns that are in the binlog and not in SELECT *, some of them added by a mere index.
-- @servers 8.0 8.4 9.6 mariadb
-- @on mysql
SET sql_generate_invisible_primary_key = ON;
-- @on all
CREATE TABLE t (id INT UNIQUE, secret INT INVISIBLE, v TEXT);
INSERT INTO t VALUES (1, 'a'), (2, 'b');
-- @start
UPDATE t SET v = 'changed' WHERE id = 1;
-- @check unswept complete
-- @on mysql
CREATE INDEX hidden ON t ((CAST(v AS CHAR(9))));
-- @on mariadb
CREATE UNIQUE INDEX hidden ON t (v);
-- @on all
UPDATE t SET v = 'indexed' WHERE id = 2;
-- @check complete
UPDATE t SET v = 'settled' WHERE id = 2;
-- @check unswept complete
DROP INDEX hidden ON t;
UPDATE t SET v = 'unindexed' WHERE id = 2;
-- @check complete
