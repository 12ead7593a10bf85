-- @servers all mariadb
-- @ownserver
CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20));
INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd');
CREATE TABLE u (id INT PRIMARY KEY);
CREATE TRIGGER into_t AFTER INSERT ON u FOR EACH ROW UPDATE t SET v = 'trigger' WHERE id = NEW.id;
CREATE DATABASE other;
CREATE VIEW other.window_on_t AS SELECT * FROM $db.t;
-- @start
SET binlog_format = STATEMENT;
UPDATE t SET v = 'statement' WHERE id = 1;
INSERT INTO t VALUES (5, 'new'), (50000, 'far');
DELETE FROM t WHERE id = 2;
-- @check swept kept=ref,wri
INSERT INTO u VALUES (3);
-- @check swept
USE other;
UPDATE window_on_t SET v = 'view' WHERE id = 4;
-- @check swept
USE $db;
SELECT 6, 'loaded' INTO OUTFILE '$dir/rows.txt';
LOAD DATA INFILE '$dir/rows.txt' INTO TABLE t;
-- @check swept
