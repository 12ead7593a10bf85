package schema

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"io"
)

// dataQuery is a SELECT of a table's rows. It is read through the driver itself, since database/sql's
// locks and conversions cost as much as reading a narrow row.
type dataQuery struct {
	text string
	args []any
	// transaction, if set, is begun for the query alone.
	transaction *driver.TxOptions
}

func readOnly(level sql.IsolationLevel) *driver.TxOptions {
	return &driver.TxOptions{Isolation: driver.IsolationLevel(level), ReadOnly: true}
}

// each calls fn with every row, which is valid during the call.
func (q dataQuery) each(ctx context.Context, db *sql.DB, fn func([]driver.Value) error) error {
	conn, err := db.Conn(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }()
	return conn.Raw(func(raw any) error {
		if q.transaction != nil {
			tx, err := raw.(driver.ConnBeginTx).BeginTx(ctx, *q.transaction)
			if err != nil {
				return err
			}
			defer func() { _ = tx.Rollback() }()
		}
		return q.stream(ctx, raw.(driver.Conn), fn)
	})
}

// stream prepares even a query without arguments, because only the binary protocol carries all the bits of a FLOAT.
func (q dataQuery) stream(ctx context.Context, conn driver.Conn, fn func([]driver.Value) error) error {
	statement, err := conn.(driver.ConnPrepareContext).PrepareContext(ctx, q.text)
	if err != nil {
		return err
	}
	defer func() { _ = statement.Close() }()
	args := make([]driver.NamedValue, len(q.args))
	for i, arg := range q.args {
		args[i] = driver.NamedValue{Ordinal: i + 1, Value: arg}
	}
	rows, err := statement.(driver.StmtQueryContext).QueryContext(ctx, args)
	if err != nil {
		return err
	}
	for row := make([]driver.Value, len(rows.Columns())); err == nil; {
		if err = rows.Next(row); err == nil {
			err = fn(row)
		} else if errors.Is(err, io.EOF) {
			return rows.Close()
		}
	}
	_ = conn.Close() // closing the rows would read the rest of them
	return err
}
