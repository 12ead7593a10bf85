-- Rows that vanish without row events, and a table that comes back.
-- @servers all mariadb
CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20));
INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd');
-- @start
-- @other del:1:lock held
-- @other ref:count 4
-- @other wri:007 padded
-- @other del:99999999999 beyond-INT
TRUNCATE t;
-- @check swept
INSERT INTO t VALUES (1, 'again'), (2, 'again');
-- @check unswept complete=wri
DROP TABLE t;
-- @check swept
-- @metric degraded wri 1
CREATE TABLE t (v VARCHAR(20), id INT PRIMARY KEY);
INSERT INTO t VALUES ('reborn', 1), ('reborn', 5);
-- @check
-- @metric degraded wri 0
DROP DATABASE $db;
CREATE DATABASE $db;
USE $db;
CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20));
INSERT INTO t VALUES (2, 'new schema');
-- @check swept
-- @on mariadb
CREATE OR REPLACE TABLE t (id INT PRIMARY KEY, v VARCHAR(20)) SELECT 6 AS id, 'replaced' AS v;
-- @check swept
