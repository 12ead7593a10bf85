-- Foreign keys that change while the daemon runs, is behind or is down.
CREATE DATABASE $db_parents;
CREATE TABLE $db_parents.p (id INT PRIMARY KEY);
INSERT INTO $db_parents.p SELECT n FROM $seq(1, 9);
CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20));
INSERT INTO t SELECT n, 'a' FROM $seq(1, 9);
-- @start
ALTER TABLE t ADD CONSTRAINT fk FOREIGN KEY (id) REFERENCES $db_parents.p (id) ON DELETE CASCADE;
DELETE FROM $db_parents.p WHERE id = 1;
-- @check
RENAME TABLE $db_parents.p TO $db_parents.q;
DELETE FROM $db_parents.q WHERE id = 2;
-- @check
-- @pause
DELETE FROM $db_parents.q WHERE id = 3;
ALTER TABLE t DROP FOREIGN KEY fk;
-- @resume
-- @check
DELETE FROM $db_parents.q WHERE id = 4;
DELETE FROM t WHERE id = 4;
-- @check unswept kept
