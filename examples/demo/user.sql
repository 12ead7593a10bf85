-- All that cachesync needs of MySQL.
CREATE USER cdc@'%' IDENTIFIED BY 'cdc';
GRANT SELECT ON shop.* TO cdc@'%';
GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO cdc@'%';
