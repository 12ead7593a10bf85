-- No restart, and never a value under the wrong column.
CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20), w VARCHAR(20));
INSERT INTO t VALUES (1, 'a', 'wrong'), (2, 'b', 'wrong'), (3, 'c', 'wrong');
-- @start
ALTER TABLE t ADD COLUMN n INT DEFAULT 7 FIRST;
UPDATE t SET v = 'live' WHERE id = 1;
-- @check swept complete=wri
UPDATE t SET v = 'settled' WHERE id = 2;
-- @check unswept kept
-- Behind: the rows between these changes fit the final shape by type, but not by name.
-- @pause
UPDATE t SET v = 'before' WHERE id = 1;
ALTER TABLE t MODIFY w VARCHAR(20) AFTER id;
INSERT INTO t (id, v, w) VALUES (5, 'between', 'wrong');
ALTER TABLE t MODIFY v VARCHAR(20) AFTER id;
UPDATE t SET v = 'after' WHERE id = 3;
-- @resume
-- @check swept
-- Down, with the key's column trading places.
-- @stop
INSERT INTO t (n, id, v, w) VALUES (1, 6, 'down', 'wrong');
DELETE FROM t WHERE id = 2;
ALTER TABLE t MODIFY id INT FIRST, MODIFY w VARCHAR(20) AFTER n;
INSERT INTO t (n, id, v, w) VALUES (3, 7, 'down', 'wrong');
-- @start
-- @check swept
-- Down, and back to the shape that the checkpoint has.
-- @stop
ALTER TABLE t MODIFY v VARCHAR(20) AFTER n;
UPDATE t SET v = 'round trip';
INSERT INTO t (id, v, w) VALUES (80000, 'round trip', 'wrong');
ALTER TABLE t MODIFY w VARCHAR(20) AFTER n;
-- @start
-- @check swept
