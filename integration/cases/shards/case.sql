CREATE DATABASE $db_a;
CREATE TABLE $db_a.orders_0 (id INT PRIMARY KEY, v VARCHAR(20));
CREATE TABLE $db_a.orders_1 (v VARCHAR(20), id BIGINT PRIMARY KEY);
CREATE TABLE $db_a.invoices_0 LIKE $db_a.orders_0;
INSERT INTO $db_a.orders_0 VALUES (1, 'a'), (2, 'b');
INSERT INTO $db_a.orders_1 VALUES ('c', 3), ('d', 4);
CREATE VIEW t AS SELECT id, v FROM $db_a.orders_0 UNION ALL SELECT id, v FROM $db_a.orders_1;
-- @start
UPDATE $db_a.orders_0 SET v = 'changed' WHERE id = 1;
INSERT INTO $db_a.orders_1 VALUES ('wide', 5000000000);
INSERT INTO $db_a.invoices_0 VALUES (2, 'not ours');
-- @check unswept kept complete=wri
-- A row moves: first in, then out.
INSERT INTO $db_a.orders_1 VALUES ('moved', 2);
DELETE FROM $db_a.orders_0 WHERE id = 2;
-- @check unswept complete=wri
CREATE DATABASE $db_b;
CREATE TABLE $db_b.orders_2 LIKE $db_a.orders_0;
INSERT INTO $db_b.orders_2 VALUES (6, 'new shard'), (60000, 'new shard');
CREATE OR REPLACE VIEW t AS SELECT id, v FROM $db_a.orders_0 UNION ALL SELECT id, v FROM $db_a.orders_1
  UNION ALL SELECT id, v FROM $db_b.orders_2;
-- @check unswept kept complete=wri
TRUNCATE $db_a.orders_1;
-- @check swept kept
-- @stop
CREATE TABLE $db_b.orders_3 LIKE $db_a.orders_0;
INSERT INTO $db_b.orders_3 VALUES (7, 'while down'), (70000, 'while down');
DROP DATABASE $db_a;
CREATE OR REPLACE VIEW t AS SELECT id, v FROM $db_b.orders_2 UNION ALL SELECT id, v FROM $db_b.orders_3;
-- @start
-- @check swept
