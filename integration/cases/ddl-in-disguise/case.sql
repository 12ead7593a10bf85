-- Spellings that parsers trip over.
-- @servers all mariadb
CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20));
INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd');
-- @start
/* tool: 1 */ /*!40000 TRUNCATE */ /*!40000 TABLE `$db` . `t` */;
-- @check swept
INSERT INTO t VALUES (1, 'abc'), (2, 'def');
-- @check
SET sql_mode = 'ANSI_QUOTES';
USE mysql;
alter table "$db"."t" comment 'it''s, harmless', modify "v" varchar(1);
-- @check swept
USE $db;
-- @on mariadb
SET STATEMENT max_statement_time = 60 FOR ALTER ONLINE TABLE IF EXISTS t NOWAIT DROP v, ADD v VARCHAR(9) DEFAULT 'again';
-- @check swept
-- @on all
PREPARE hidden FROM 'TRUNCATE t';
EXECUTE hidden;
-- @check swept
