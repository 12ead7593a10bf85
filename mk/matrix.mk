# Every supported server. For a part: make matrix-mysql-5.7 MATRIX_GTID=off, or make matrix-redis-valkey.
# Without the race detector, which `make test` has, and which multiplies the memory that matrix-large measures.

MATRIX_MYSQL ?= 5.7 8.0 8.4 9.6 mariadb
MATRIX_GTID ?= on off
MATRIX_REDIS ?= 6.2 7 8 valkey
MATRIX_TEST := go test -count=1 -parallel=4 -timeout=60m

.PHONY: matrix matrix-mysql matrix-redis matrix-large

matrix: matrix-mysql matrix-redis matrix-large
matrix-mysql: $(MATRIX_MYSQL:%=matrix-mysql-%)
matrix-redis: $(MATRIX_REDIS:%=matrix-redis-%)

# The tests of binlog turn GTIDs on and off themselves.
matrix-mysql-%:
	CACHESYNC_TEST_MYSQL=$* $(MATRIX_TEST) -skip 'OnMariaDB|OnServers/mariadb' ./schema ./binlog
	for gtid in $(MATRIX_GTID); do \
		CACHESYNC_TEST_MYSQL=$* CACHESYNC_TEST_GTID=$$gtid $(MATRIX_TEST) -run '^TestCases$$' ./integration || exit 1; \
	done

matrix-redis-%:
	CACHESYNC_TEST_REDIS=$* $(MATRIX_TEST) -skip '^TestCases' ./integration

matrix-large:
	$(MATRIX_TEST) -v -tags long -run 'Fits?In100MB$$' ./integration
