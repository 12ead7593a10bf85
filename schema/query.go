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

// eachRow scans every row of a catalog query into dest and then calls fn.
func eachRow(ctx context.Context, db preparer, query string, args, dest []any, fn func() error) error {
	statement, err := db.PrepareContext(ctx, query)
	if err != nil {
		return err
	}
	defer func() { _ = statement.Close() }()
	rows, err := statement.QueryContext(ctx, args...)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		if err := rows.Scan(dest...); err != nil {
			return err
		}
		if err := fn(); err != nil {
			return err
		}
	}
	return rows.Err()
}

// repeatList returns n copies of item with commas between.
func repeatList(item string, n int) string {
	return strings.TrimSuffix(strings.Repeat(item+",", n), ",")
}
