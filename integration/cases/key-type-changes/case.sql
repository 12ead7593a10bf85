-- Keys that were cached under the old type must not outlive their rows.
CREATE TABLE t (id BIGINT PRIMARY KEY, v VARCHAR(20));
INSERT INTO t VALUES (1, 'a'), (5000000000, 'wide'), (-7, 'negative');
-- @start
SET sql_mode = '';
ALTER TABLE t MODIFY id INT UNSIGNED;
-- @check swept
ALTER TABLE t MODIFY id BIGINT;
INSERT INTO t VALUES (6000000000, 'wide again');
-- @check swept
-- The delete of a wide key is read after the column has become narrow.
-- @stop
DELETE FROM t WHERE id > 100;
ALTER TABLE t MODIFY id INT;
-- @start
-- @check swept
