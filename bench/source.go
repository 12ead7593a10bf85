package main

import (
	"context"
	"database/sql"
	"fmt"
	"os"
	"syscall"

	"github.com/cachesync/cachesync/internal/testserver"
)

const database = "bench"

// loadFlags make MySQL quick to fill. Reading the binlog does not depend on them.
var loadFlags = []string{
	"--sync-binlog=0", "--innodb-flush-log-at-trx-commit=0", "--innodb-buffer-pool-size=2G",
	"--loose-innodb-redo-log-capacity=1G", "--loose-innodb-log-file-size=512M",
}

// A row in marker ends a backlog. Each statement of update_singly commits by itself.
const createSchema = `
	CREATE DATABASE ` + database + ` CHARACTER SET utf8mb4;
	USE ` + database + `;
	CREATE TABLE marker (id BIGINT AUTO_INCREMENT PRIMARY KEY);
	CREATE PROCEDURE update_singly(n BIGINT, last BIGINT)
		WHILE n <= last DO
			UPDATE item SET version = version + 1 WHERE id = n;
			SET n = n + 1;
		END WHILE`

// source is a MySQL or MariaDB, and what has been prepared in it.
type source struct {
	*testserver.MySQL
	loaded   map[string]bool // by table name
	latest   *backlog        // the one that the binlog ends with, if any
	itemSets *commands       // nil once the items may have changed
}

func startSource(ctx context.Context, s settings, version string) (*source, error) {
	if dir := memoryDir(s.rows); dir != "" && os.Getenv("TMPDIR") == "" {
		if err := os.Setenv("TMPDIR", dir); err != nil {
			return nil, err
		}
		defer func() { _ = os.Unsetenv("TMPDIR") }() // It may forbid running the programs that are built there.
	}
	server, err := testserver.StartMySQL(ctx, testserver.MySQLOptions{Version: version, GTID: s.gtid, Args: loadFlags})
	if err != nil {
		return nil, err
	}
	if _, err := server.Root.ExecContext(ctx, createSchema); err != nil {
		server.Close()
		return nil, err
	}
	return &source{MySQL: server, loaded: map[string]bool{}}, nil
}

// memoryDir returns a directory in memory with room for the data and the binlog, or "".
func memoryDir(rows int) string {
	const dir, fixedBytes, bytesPerRow = "/dev/shm", 2 << 30, 5000
	var fs syscall.Statfs_t
	if syscall.Statfs(dir, &fs) != nil || float64(fs.Bavail)*float64(fs.Bsize) < fixedBytes+bytesPerRow*float64(rows) {
		return ""
	}
	return dir
}

// exec runs statements in the benchmark's database.
func (s *source) exec(ctx context.Context, format string, args ...any) error {
	_, err := s.Root.ExecContext(ctx, "USE "+database+"; "+fmt.Sprintf(format, args...))
	return err
}

// connect opens a pool of its own, whose sessions have a setting such as "sql_log_bin=0".
func (s *source) connect(setting string) (*sql.DB, error) {
	return sql.Open("mysql", s.RootDSN(database)+"?"+setting)
}

// eachRow calls fn with the text of each row that a query returns. It reuses the slice.
func (s *source) eachRow(ctx context.Context, query string, fn func(row []string) error) error {
	rows, err := s.Root.QueryContext(ctx, query)
	if err != nil {
		return err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return err
	}
	row, targets := make([]string, len(columns)), make([]any, len(columns))
	for i := range row {
		targets[i] = &row[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		if err := fn(row); err != nil {
			return err
		}
	}
	return rows.Err()
}

// restartBinlog starts a new file and drops the older ones.
func (s *source) restartBinlog(ctx context.Context) (file string, err error) {
	s.latest = nil
	if err := s.exec(ctx, "FLUSH BINARY LOGS"); err != nil {
		return "", err
	}
	err = s.eachRow(ctx, "SHOW BINARY LOGS", func(row []string) error {
		file = row[0]
		return nil
	})
	if err != nil {
		return "", err
	}
	return file, s.exec(ctx, "PURGE BINARY LOGS TO '%s'", file)
}

// insertMarker commits a row whose key, once in Redis, shows that all before it has been handled.
func (s *source) insertMarker(ctx context.Context) (key string, err error) {
	result, err := s.Root.ExecContext(ctx, "INSERT INTO "+database+".marker VALUES ()")
	if err != nil {
		return "", err
	}
	id, err := result.LastInsertId()
	return fmt.Sprint("marker:", id), err
}
