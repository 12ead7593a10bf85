-- Two levels above t, and a second parent.
-- @servers all mariadb
CREATE TABLE region (id INT PRIMARY KEY, note INT);
CREATE TABLE shop (id INT PRIMARY KEY, region INT, FOREIGN KEY (region) REFERENCES region (id) ON DELETE CASCADE);
CREATE TABLE label (name VARCHAR(20) PRIMARY KEY);
CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20),
  FOREIGN KEY (id) REFERENCES shop (id) ON DELETE CASCADE ON UPDATE CASCADE,
  FOREIGN KEY (v) REFERENCES label (name) ON DELETE SET NULL ON UPDATE CASCADE);
INSERT INTO region VALUES (1, 0), (2, 0);
INSERT INTO shop VALUES (1, 1), (2, 1), (3, 2), (4, 2), (5, 2), (6, 2);
INSERT INTO label VALUES ('a'), ('b');
INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'a'), (4, 'b'), (5, 'a'), (6, 'b');
-- @start
UPDATE region SET note = 1;
INSERT INTO region VALUES (3, 0);
-- @check same unswept kept
DELETE FROM region WHERE id = 1;
-- @check kept
UPDATE label SET name = 'z' WHERE name = 'a';
-- @check kept=ref,wri
DELETE FROM label WHERE name = 'b';
-- @check kept=ref,wri
UPDATE shop SET id = 9 WHERE id = 3;
UPDATE shop SET id = 70000 WHERE id = 4;
-- @check
-- Before 9.6, REPLACE deletes the parent and then inserts it again.
-- @on 5.7 8.0 8.4 mariadb
REPLACE INTO shop VALUES (5, 2);
-- @check
-- @on all
-- @stop
DELETE FROM region;
-- @start
-- @check
