package mysqlconn

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"sync"
)

// ErrOtherServer says that a new connection reached a different server than the pool's first.
var ErrOtherServer = errors.New("another MySQL server now answers at this address")

// oneServer prepares each connection of a pool, and refuses one that would read rows from
// a different server, or in a different time zone, than the binlog is read from.
type oneServer struct {
	driver.Connector

	mu       sync.Mutex
	identity string
	timeZone string
}

func (o *oneServer) Connect(ctx context.Context) (driver.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	conn, err := o.Connector.Connect(ctx)
	if err != nil {
		return nil, err
	}
	if err := o.prepare(ctx, conn); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, nil
}

func (o *oneServer) prepare(ctx context.Context, conn driver.Conn) error {
	for _, statement := range []string{
		"SET NAMES utf8mb4, character_set_results = utf8mb4, sql_mode = '', autocommit = 1, " +
			"sql_select_limit = 18446744073709551615, lock_wait_timeout = 10",
		"SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED, READ ONLY",
	} {
		if _, err := conn.(driver.ExecerContext).ExecContext(ctx, statement, nil); err != nil {
			return err
		}
	}
	rows, err := conn.(driver.QueryerContext).QueryContext(ctx,
		"SELECT CONCAT_WS(' ', @@server_id, @@hostname, @@port, @@datadir), @@session.time_zone", nil)
	if err != nil {
		return err
	}
	row := make([]driver.Value, 2)
	err = rows.Next(row)
	identity, timeZone := fmt.Sprintf("%s", row[0]), fmt.Sprintf("%s", row[1])
	if err := errors.Join(err, rows.Close()); err != nil {
		return err
	}

	o.mu.Lock()
	defer o.mu.Unlock()
	if o.identity == "" {
		o.identity, o.timeZone = identity, timeZone
	}
	if identity != o.identity {
		return ErrOtherServer
	}
	if timeZone != o.timeZone {
		_, err = conn.(driver.ExecerContext).ExecContext(ctx, fmt.Sprintf("SET time_zone = x'%x'", o.timeZone), nil)
	}
	return err
}
