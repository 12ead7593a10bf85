-- @servers all mariadb
-- @ownserver
CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20));
INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd');
-- @start
-- @session first
XA START 'first';
UPDATE t SET v = 'committed' WHERE id = 1;
INSERT INTO t VALUES (5, 'committed'), (50000, 'committed');
XA END 'first';
XA PREPARE 'first';
-- @session second
XA START 'second', 'branch', 7;
UPDATE t SET v = 'rolled back' WHERE id = 2;
XA END 'second', 'branch', 7;
XA PREPARE 'second', 'branch', 7;
-- @session plain
UPDATE t SET v = 'meanwhile' WHERE id = 3;
-- @check unswept kept
-- @stop
-- @start
-- @check same unswept kept=ref,wri
-- @session second
XA ROLLBACK 'second', 'branch', 7;
-- @check same unswept kept=ref,wri
-- @session first
XA COMMIT 'first';
-- @check unswept complete=wri
XA START 'quick';
DELETE FROM t WHERE id = 4;
XA END 'quick';
XA COMMIT 'quick' ONE PHASE;
-- @check unswept kept
