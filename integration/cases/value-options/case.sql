-- The server is at +08:00, and the daemon is not.
-- @ownserver --default-time-zone=+08:00
CREATE TABLE t (id INT PRIMARY KEY, item_name VARCHAR(20), unit_price DECIMAL(6, 2), in_stock TINYINT(1), updated_at TIMESTAMP(3) NULL);
-- @rows app SELECT id, CONCAT('{"id":', id, ',"title":"', item_name, '","unitPrice":', unit_price, ',"inStock":', IF(in_stock, 'true', 'false'), ',"updatedAt":"', REPLACE(updated_at, ' ', 'T'), '+08:00"}') FROM t
-- @rows epoch SELECT id, CONCAT('{"updated_at":', FLOOR(UNIX_TIMESTAMP(updated_at) * 1000), '}') FROM t
-- @rows hash SELECT id, CONCAT('{"item_name":"', item_name, '","unit_price":"', unit_price, '","updated_at":"', updated_at, '"}') FROM t
-- @start
INSERT INTO t VALUES (1, 'Oak table', 19.9, 1, '2024-01-31 23:59:59.125'), (2, 'Stool', 0, 0, '1999-12-31 01:00:00.001');
-- @check unswept complete
-- @holds app:1 {"id":1,"title":"Oak table","unitPrice":19.90,"inStock":true,"updatedAt":"2024-01-31T23:59:59.125+08:00"}
-- A sweep renders them by SELECT.
ALTER TABLE t MODIFY unit_price DECIMAL(7, 3), DROP updated_at, ADD updated_at TIMESTAMP(3) NULL DEFAULT '2030-06-01 02:00:00.999';
-- @check swept complete
