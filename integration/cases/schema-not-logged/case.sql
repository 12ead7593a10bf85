-- @ownserver --binlog-ignore-db=ignored
CREATE DATABASE ignored;
CREATE TABLE ignored.t (id INT PRIMARY KEY);
-- @refused binlog-ignore-db=ignored
