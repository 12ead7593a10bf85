-- History rows are logged like current ones, and a delete as an update.
-- @servers mariadb
CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20)) WITH SYSTEM VERSIONING;
INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd');
-- @start
UPDATE t SET v = 'current' WHERE id = 1;
DELETE FROM t WHERE id = 2;
INSERT INTO t VALUES (5, 'new');
-- @check unswept complete=wri
DELETE HISTORY FROM t;
-- @check same complete=wri
ALTER TABLE t DROP SYSTEM VERSIONING;
UPDATE t SET v = 'plain' WHERE id = 3;
-- @check complete=wri
ALTER TABLE t ADD since TIMESTAMP(6) AS ROW START, ADD until TIMESTAMP(6) AS ROW END,
  ADD PERIOD FOR SYSTEM_TIME (since, until), ADD SYSTEM VERSIONING;
-- @check same
UPDATE t SET v = 'explicit' WHERE id = 3;
DELETE FROM t WHERE id = 4;
-- @check unswept complete=wri
-- A versioned parent's delete cascades, though it is logged as an update.
SET system_versioning_alter_history = KEEP;
ALTER TABLE t DROP SYSTEM VERSIONING, DROP since, DROP until, DROP PERIOD FOR SYSTEM_TIME;
CREATE TABLE parent (id INT PRIMARY KEY) WITH SYSTEM VERSIONING;
INSERT INTO parent SELECT id FROM t;
ALTER TABLE t ADD FOREIGN KEY (id) REFERENCES parent (id) ON DELETE CASCADE;
-- @check same
DELETE FROM parent WHERE id = 1;
-- @check
