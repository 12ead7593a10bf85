package schema

import (
	"context"
	"database/sql"
	"strings"
)

// preparer is a pool, a connection or a transaction.
type preparer interface {
	PrepareContext(ctx context.Context, query string) (*sql.Stmt, error)
}

// eachRow scans every row of a query into dest and then calls fn. It prepares
// even a query without arguments, because only the binary protocol carries all
// the bits of a FLOAT.
func eachRow(ctx context.Context, db preparer, query string, args, dest []any, fn func() error) error {
	statement, err := db.PrepareContext(ctx, query)
	if err != nil {
		return err
	}
	defer func() { _ = statement.Close() }()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	rows, err := statement.QueryContext(ctx, args...)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		if err = rows.Scan(dest...); err == nil {
			err = fn()
		}
		if err != nil {
			cancel() // Close alone would read the rest of the result.
			return err
		}
	}
	return rows.Err()
}

// inTransaction runs fn in a read-only transaction.
func inTransaction(ctx context.Context, db *sql.DB, level sql.IsolationLevel, fn func(*sql.Tx) error) error {
	tx, err := db.BeginTx(ctx, &sql.TxOptions{Isolation: level, ReadOnly: true})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	return fn(tx)
}

// repeatList returns n copies of item with commas between.
func repeatList(item string, n int) string {
	return strings.TrimSuffix(strings.Repeat(item+",", n), ",")
}
