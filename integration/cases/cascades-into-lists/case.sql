-- A list loses one of its rows, and another list is re-keyed.
CREATE TABLE shelf (id INT PRIMARY KEY);
CREATE TABLE maker (id INT PRIMARY KEY);
CREATE TABLE t (id INT PRIMARY KEY, shelf INT, maker INT,
  FOREIGN KEY (shelf) REFERENCES shelf (id) ON UPDATE CASCADE,
  FOREIGN KEY (maker) REFERENCES maker (id) ON DELETE CASCADE);
INSERT INTO shelf VALUES (1), (2);
INSERT INTO maker VALUES (1), (2), (3);
INSERT INTO t VALUES (1, 1, 1), (2, 1, 2), (3, 1, 3), (4, 2, 3);
-- @rows list SELECT shelf, GROUP_CONCAT(id ORDER BY id) FROM t GROUP BY shelf
-- @start
DELETE FROM maker WHERE id = 1;
-- @check
DELETE FROM maker WHERE id = 2;
-- @check kept
UPDATE shelf SET id = 7 WHERE id = 2;
-- @check
