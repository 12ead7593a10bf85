-- The foreign key is gone again before the daemon can look at it.
CREATE TABLE p (id INT PRIMARY KEY);
INSERT INTO p VALUES (1), (2), (3), (4);
CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20));
INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd');
-- @start
-- @stop
ALTER TABLE t ADD CONSTRAINT fk FOREIGN KEY (id) REFERENCES p (id) ON DELETE CASCADE;
DELETE FROM p WHERE id = 1;
ALTER TABLE t DROP FOREIGN KEY fk;
-- @start
-- @check
-- The parent goes by another name for a while.
ALTER TABLE t ADD FOREIGN KEY (id) REFERENCES p (id) ON DELETE CASCADE;
-- @check same
-- @stop
RENAME TABLE p TO away;
DELETE FROM away WHERE id = 2;
RENAME TABLE away TO p;
-- @start
-- @check
-- @pause
ALTER TABLE p RENAME TO away;
DELETE FROM away WHERE id = 3;
ALTER TABLE away RENAME TO p;
-- @resume
-- @check
