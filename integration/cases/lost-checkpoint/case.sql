-- @ownserver
CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20));
INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd');
-- @start
-- @other del:1:lock held
-- @stop
UPDATE t SET v = 'purged' WHERE id = 1;
DELETE FROM t WHERE id = 2;
INSERT INTO t VALUES (5, 'purged'), (50000, 'purged');
-- @purge
-- @start
-- @check swept kept=ref,wri
-- With no checkpoint at all, opaque keys are only made to expire soon; see the tests of a first start.
-- @stop
-- @config readable.yaml
UPDATE t SET v = 'forgotten' WHERE id = 1;
DELETE FROM t WHERE id = 3;
INSERT INTO t VALUES (6, 'forgotten'), (60000, 'forgotten');
-- @forget
-- @start
-- @check swept kept
