CREATE TABLE t (token BINARY(16) PRIMARY KEY, email VARCHAR(40) UNIQUE, a INT, b BIGINT UNSIGNED, v VARCHAR(9), UNIQUE (a, b));
INSERT INTO t VALUES (x'123E4567E89B12D3A456426655440000', 'Ann@Example.com', 1, 23, 'a'), (x'00', NULL, 12, NULL, 'b');
-- @rows hex SELECT LOWER(HEX(token)), CONCAT('{"v":"', v, '"}') FROM t
-- @rows uuid SELECT LOWER(INSERT(INSERT(INSERT(INSERT(HEX(token), 21, 0, '-'), 17, 0, '-'), 13, 0, '-'), 9, 0, '-')), CONCAT('{"v":"', v, '"}') FROM t
-- @rows mail SELECT LOWER(email), v FROM t WHERE email IS NOT NULL
-- @rows pair SELECT CONCAT(a, '-', b), v FROM t WHERE b IS NOT NULL
-- @config ambiguous.yaml
-- @refused ambiguous
-- @config any-case.yaml
-- @refused {email|lower}
-- @config cachesync.yaml
-- @start
-- @miss mail:bob@example.com
-- @miss pair:12-18446744073709551615
UPDATE t SET v = 'changed' WHERE a = 1;
UPDATE t SET email = 'BOB@example.com', b = 18446744073709551615 WHERE a = 12;
-- @check unswept kept=hex,uuid
UPDATE t SET email = NULL, a = NULL, b = NULL WHERE a = 1;
-- @check unswept
ALTER TABLE t DROP v, ADD v VARCHAR(9) DEFAULT 'swept';
-- @check swept kept=hex,uuid
