-- After a write to MyISAM, the server logs undone rows too. MySQL mixes engines only without GTIDs.
-- @servers all mariadb
-- @ownserver --loose-gtid-mode=OFF --loose-enforce-gtid-consistency=OFF
CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20));
INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd');
CREATE TABLE m (id INT PRIMARY KEY, v VARCHAR(20)) ENGINE = MyISAM;
-- @rows myisam SELECT id, CONCAT('{"id":', id, ',"v":"', v, '"}') FROM m
-- @start
BEGIN;
UPDATE t SET v = 'kept' WHERE id = 1;
SAVEPOINT `Outer one`;
UPDATE t SET v = 'undone' WHERE id IN (1, 2);
SAVEPOINT inner_one;
INSERT INTO m VALUES (1, 'stays');
INSERT INTO t VALUES (5, 'undone');
ROLLBACK TO `outer ONE`;
DELETE FROM t WHERE id = 3;
COMMIT;
-- @check unswept complete
BEGIN;
UPDATE t SET v = 'undone';
INSERT INTO m VALUES (2, 'stays');
ROLLBACK;
-- @fails 1062 INSERT INTO m VALUES (3, 'before the error'), (1, 'duplicate')
-- @check unswept complete
-- The checkpoint passes a group that ends without an XID.
UPDATE m SET v = 'last' WHERE id = 1;
-- @check unswept complete
-- @stop
-- @start
-- @check same unswept complete
-- @metric changes_total myisam 0
-- More undone rows than the daemon holds back.
ALTER TABLE t ADD padding TEXT;
-- @check same
BEGIN;
UPDATE t SET v = 'large' WHERE id = 1;
SAVEPOINT s;
INSERT INTO m VALUES (4, 'stays');
INSERT INTO t SELECT n, 'undone', REPEAT('x', 60000) FROM $seq(10, 109);
ROLLBACK TO s;
COMMIT;
-- @check complete
