-- Each row carries its own expected value. One cache gets it from the binlog, and one by SELECT.
-- @servers all mariadb
-- @ownserver
SET sql_mode = '';
CREATE TABLE t (id MEDIUMINT UNSIGNED PRIMARY KEY, big BIGINT UNSIGNED, bin BINARY(4), varbin VARBINARY(4),
  latin VARCHAR(9) CHARACTER SET latin1, chinese TEXT CHARACTER SET gbk, label ENUM('x,y', 'it''s', 'z'),
  flags SET('m1', 'm2', 'm3', 'm4', 'm5', 'm6', 'm7', 'm8', 'm9', 'm10', 'm11', 'm12', 'm13', 'm14', 'm15', 'm16',
    'm17', 'm18', 'm19', 'm20', 'm21', 'm22', 'm23', 'm24', 'm25', 'm26', 'm27', 'm28', 'm29', 'm30', 'm31', 'm32',
    'm33', 'm34', 'm35', 'm36', 'm37', 'm38', 'm39', 'm40', 'm41', 'm42', 'm43', 'm44', 'm45', 'm46', 'm47', 'm48',
    'm49', 'm50', 'm51', 'm52', 'm53', 'm54', 'm55', 'm56', 'm57', 'm58', 'm59', 'm60', 'm61', 'm62', 'm63', 'm64'),
  tiny DECIMAL(30, 18), bits BIT(64), span TIME(2), day DATE, ratio FLOAT, doc JSON,
  twice BIGINT AS (id * 2) VIRTUAL, want TEXT);
-- @rows * SELECT id, want FROM t
-- @start
INSERT INTO t VALUES (9000000, 18446744073709551615, x'AB000000', x'AB', '€', '缓存', 'it''s', 'm1,m64', 0.0000005,
  x'FFFFFFFFFFFFFFFF', '-00:00:01.50', '0000-00-00', 1.2345678, '{"a": 9007199254740993, "b": 0.1, "c": "<&>"}', DEFAULT,
  CONCAT('{"id":9000000,"big":18446744073709551615,"bin":"qwAAAA==","varbin":"qw==","latin":"€","chinese":"缓存",',
    '"label":"it''s","flags":"m1,m64","tiny":"0.000000500000000000","bits":18446744073709551615,"span":"-00:00:01.50",',
    '"day":"0000-00-00","ratio":1.2345678,"doc":{"a":9007199254740993,"b":0.1,"c":"<&>"},"twice":18000000}'));
INSERT INTO t (id, label, want) VALUES (101, 'x,y', CONCAT('{"id":101,"big":null,"bin":null,"varbin":null,"latin":null,"chinese":null,',
  '"label":"x,y","flags":null,"tiny":null,"bits":null,"span":null,"day":null,"ratio":null,"doc":null,"twice":202}'));
-- @wait
-- @metric rows_read_total log 0
-- @run warmup sel
-- @check unswept complete
-- @on 8.0 8.4 9.6 mariadb
SET GLOBAL binlog_row_metadata = FULL;
UPDATE t SET id = id + 1, want = REPLACE(REPLACE(want, '9000000,', '9000001,'), '18000000}', '18000002}') WHERE id > 101;
-- @check unswept complete=log
