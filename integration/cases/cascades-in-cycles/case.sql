-- A tree, and two tables that refer to each other.
CREATE TABLE team (id INT PRIMARY KEY, captain INT);
CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20), boss INT, team INT,
  FOREIGN KEY (boss) REFERENCES t (id) ON DELETE CASCADE,
  FOREIGN KEY (team) REFERENCES team (id) ON DELETE CASCADE);
ALTER TABLE team ADD FOREIGN KEY (captain) REFERENCES t (id) ON DELETE CASCADE;
INSERT INTO team VALUES (1, NULL);
INSERT INTO t VALUES (1, 'a', NULL, NULL), (2, 'b', 1, NULL), (3, 'c', 2, NULL), (4, 'd', 3, NULL),
  (5, 'e', NULL, NULL), (6, 'f', NULL, 1), (7, 'g', 6, NULL), (8, 'h', NULL, NULL);
UPDATE team SET captain = 5;
-- @start
UPDATE t SET v = 'plain' WHERE id = 1;
-- @check unswept kept
DELETE FROM t WHERE id = 2;
-- @check kept
DELETE FROM t WHERE id = 5;
-- @check kept
