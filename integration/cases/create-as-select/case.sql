-- The table's definition and its first rows come in one group.
-- @servers 8.0 8.4 9.6 mariadb
CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20));
INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd');
CREATE TABLE source AS SELECT id + 2 AS id, 'copied' AS v FROM t UNION ALL SELECT 50000, 'far';
-- @start
DROP TABLE t;
-- @check swept
CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20)) AS SELECT * FROM source;
-- @check complete=wri
