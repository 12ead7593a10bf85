CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20), deleted_at DATETIME, state ENUM('draft', 'live', 'archived'));
INSERT INTO t VALUES (1, 'a', NULL, 'draft'), (2, 'b', NOW(), 'archived'), (50000, 'c', NOW(), 'archived');
-- @rows wri SELECT id, CONCAT('{"id":', id, ',"v":"', v, '"}') FROM t WHERE deleted_at IS NULL
-- @rows del SELECT id, CONCAT('{"id":', id, ',"v":"', v, '"}') FROM t WHERE state <> 'archived'
-- @start
UPDATE t SET deleted_at = IF(id = 1, NOW(), NULL), state = IF(id = 1, 'archived', 'live');
INSERT INTO t VALUES (4, 'born deleted', NOW(), 'archived');
-- @check unswept complete=wri
SET binlog_row_image = MINIMAL;
UPDATE t SET v = 'still deleted' WHERE id = 1;
UPDATE t SET deleted_at = NULL, state = 'live' WHERE id = 4;
-- @check unswept complete=wri
ALTER TABLE t DROP deleted_at, ADD deleted_at DATETIME DEFAULT '2020-01-01';
-- @check swept
