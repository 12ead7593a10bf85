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
