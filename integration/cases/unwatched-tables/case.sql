-- Columns that are hard to decode, in a table that no cache uses.
-- @servers all mariadb
CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20));
INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd');
CREATE TABLE odd (id INT PRIMARY KEY, shape GEOMETRY, bits BIT(3), text_ TEXT CHARACTER SET utf32);
-- @on mariadb
ALTER TABLE odd ADD packed BLOB COMPRESSED, ADD address INET6 DEFAULT '::1';
-- @on 9.6
ALTER TABLE odd ADD embedding VECTOR(3);
-- @on all
-- @start
BEGIN;
INSERT INTO odd (id, shape, bits, text_) VALUES (1, POINT(1, 2), 5, 'x');
UPDATE t SET v = 'changed' WHERE id = 2;
UPDATE odd SET id = 3;
COMMIT;
-- @check unswept kept
