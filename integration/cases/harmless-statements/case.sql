-- None of these costs a key.
-- @servers all mariadb
-- @ownserver
CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20));
INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd');
CREATE TABLE u (id INT PRIMARY KEY, t INT);
CREATE DATABASE other;
CREATE TABLE other.t (id INT PRIMARY KEY);
CREATE TABLE mysql.heartbeat (id INT PRIMARY KEY, value BIGINT);
-- @start
ALTER TABLE t ADD INDEX by_v (v);
CREATE UNIQUE INDEX one_v ON t (v);
DROP INDEX by_v ON t;
ALTER TABLE t DROP KEY one_v, COMMENT 'DROP TABLE t', AUTO_INCREMENT = 50;
ALTER TABLE t ALTER v SET DEFAULT 'x';
ALTER TABLE t ENGINE = InnoDB;
ANALYZE TABLE t;
OPTIMIZE TABLE t;
FLUSH TABLES;
FLUSH BINARY LOGS;
-- @check same unswept kept
CREATE TABLE IF NOT EXISTS t (id INT);
CREATE TABLE copy LIKE t;
CREATE VIEW over_t AS SELECT * FROM t;
CREATE TRIGGER on_t AFTER INSERT ON t FOR EACH ROW DELETE FROM u;
CREATE PROCEDURE empty_t() TRUNCATE t;
CREATE USER somebody;
GRANT SELECT ON t TO somebody;
/* TRUNCATE t */ TRUNCATE u;
ALTER TABLE u DROP COLUMN t;
DROP TABLE other.t;
DROP DATABASE other;
-- @session temporary
CREATE TEMPORARY TABLE t (id INT);
INSERT INTO t VALUES (1);
DROP TABLE t;
-- @check same unswept kept
-- A cloud provider's heartbeat.
-- @session provider
SET binlog_format = STATEMENT;
INSERT INTO mysql.heartbeat VALUES (1, 1) ON DUPLICATE KEY UPDATE value = value + 1;
UPDATE mysql.heartbeat SET value = 5;
-- @session application
UPDATE t SET v = 'live' WHERE id = 1;
-- @check unswept kept
