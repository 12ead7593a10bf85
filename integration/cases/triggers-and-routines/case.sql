-- Every way to write a row that is logged as rows.
CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20));
INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c'), (4, 'd');
CREATE TABLE u (id INT PRIMARY KEY);
CREATE TRIGGER into_t AFTER INSERT ON u FOR EACH ROW UPDATE t SET v = 'trigger' WHERE id = NEW.id;
CREATE VIEW over_t AS SELECT * FROM t;
CREATE PROCEDURE add_row() INSERT INTO t VALUES (5, 'procedure');
-- @start
INSERT INTO u VALUES (1);
UPDATE over_t SET v = 'view' WHERE id = 2;
CALL add_row();
REPLACE INTO t VALUES (3, 'replaced'), (6, 'replaced');
INSERT INTO t VALUES (4, 'x') ON DUPLICATE KEY UPDATE id = 7;
-- @check unswept kept complete=wri
UPDATE t SET id = id + 1 ORDER BY id DESC;
DELETE t, u FROM t JOIN u ON t.id = u.id + 1;
-- @check unswept complete=wri
