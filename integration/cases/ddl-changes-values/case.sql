CREATE TABLE t (id INT PRIMARY KEY, price DECIMAL(6, 2), size ENUM('s', 'm'));
INSERT INTO t VALUES (1, 1.25, 's'), (2, 2.5, 'm');
-- @rows * SELECT id, CONCAT('{"id":', id, ',"price":"', price, '","size":"', size, '"}') FROM t
-- @start
ALTER TABLE t MODIFY price DECIMAL(6, 1);
-- @check swept kept=ref
-- The labels trade numbers.
ALTER TABLE t MODIFY size ENUM('xs', 'm', 's');
UPDATE t SET size = 'xs' WHERE id = 2;
-- @check
-- The same shape before and after.
ALTER TABLE t DROP price, ADD price DECIMAL(6, 1) DEFAULT 9 AFTER id;
-- @check swept kept=ref
ALTER TABLE t ADD stock INT NOT NULL DEFAULT 3;
-- @rows * SELECT id, CONCAT('{"id":', id, ',"price":"', price, '","size":"', size, '","stock":', stock, '}') FROM t
-- @check swept kept=ref
-- @on mariadb
ALTER IGNORE TABLE t ADD UNIQUE (price);
-- @check swept
