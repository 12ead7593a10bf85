-- The rows were logged before the daemon's first position.
-- @ownserver
CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20));
INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd');
XA START 'early';
UPDATE t SET v = 'early' WHERE id = 1;
INSERT INTO t VALUES (5, 'early'), (50000, 'early');
XA END 'early';
XA PREPARE 'early';
-- @start
XA COMMIT 'early';
-- @check
