-- What online schema tools do: the new table has other rows and another column order.
CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20));
INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd');
CREATE TABLE t_new (extra INT, v VARCHAR(20), id INT PRIMARY KEY);
CREATE DATABASE $db_other;
CREATE TABLE $db_other.t (id INT PRIMARY KEY, v VARCHAR(20));
-- @start
INSERT INTO t_new VALUES (0, 'swapped', 1), (0, 'b', 2), (0, 'only here', 7), (0, 'far', 70000);
-- @check same unswept kept
RENAME TABLE t TO t_old, t_new TO t;
-- @check swept kept=ref,wri
UPDATE t SET v = 'after' WHERE id = 2;
UPDATE t_old SET v = 'not ours';
-- @check unswept kept
INSERT INTO $db_other.t VALUES (1, 'moved in'), (8, 'moved in');
ALTER TABLE t RENAME TO t_older;
ALTER TABLE $db_other.t RENAME TO $db.t;
-- @check swept
-- Away, changed and back while the daemon is down: the shape says nothing.
-- @stop
RENAME TABLE t TO away;
UPDATE away SET v = 'while away';
INSERT INTO away VALUES (9, 'while away');
RENAME TABLE away TO t;
-- @start
-- @check swept
