-- @ownserver --lower-case-table-names=1
CREATE TABLE Parent (id INT PRIMARY KEY);
CREATE TABLE T (id INT PRIMARY KEY, v VARCHAR(20), FOREIGN KEY (id) REFERENCES PARENT (id) ON DELETE CASCADE);
INSERT INTO parent VALUES (1), (2), (3);
INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c');
-- @start
UPDATE T SET v = 'changed' WHERE id = 1;
-- @check unswept kept
DELETE FROM pARENT WHERE id = 2;
-- @check kept
TRUNCATE TABLE T;
-- @check swept
