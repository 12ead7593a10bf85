-- @servers mariadb
CREATE TABLE t (id UUID PRIMARY KEY, address INET6, packed TEXT COMPRESSED);
-- @rows wri SELECT id, CONCAT('{"id":"', id, '","address":"', address, '","packed":"', packed, '"}') FROM t
-- @start
INSERT INTO t VALUES ('123e4567-e89b-12d3-a456-426655440000', '2001:db8::', REPEAT('z', 500)),
  ('123e4567-e89b-42d3-a456-426655440001', '::ffff:192.0.2.1', '');
-- @check unswept complete
DELETE FROM t WHERE packed = '';
-- @check unswept complete
