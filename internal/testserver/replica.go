package testserver

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// StartReplica starts a server like m, with more flags if given, that replicates m by GTID and
// logs what it applies. m must have GTIDs.
func (m *MySQL) StartReplica(ctx context.Context, args ...string) (*MySQL, error) {
	options := m.options
	options.Args = slices.Concat(options.Args, []string{"--log-slave-updates"}, args)
	replica, err := StartMySQL(ctx, options)
	if err != nil {
		return nil, err
	}
	if err := replica.ReplicateFrom(ctx, m); err != nil {
		replica.Close()
		return nil, err
	}
	return replica, nil
}

// ReplicateFrom makes m a GTID replica of source, in place of any source that it had.
func (m *MySQL) ReplicateFrom(ctx context.Context, source *MySQL) error {
	const oldSyntax = `STOP SLAVE; CHANGE MASTER TO MASTER_HOST = '%s', MASTER_PORT = %d, MASTER_USER = 'cdc',
		MASTER_PASSWORD = 'cdc', MASTER_CONNECT_RETRY = 1, `
	statements := `STOP REPLICA; CHANGE REPLICATION SOURCE TO SOURCE_HOST = '%s', SOURCE_PORT = %d, SOURCE_USER = 'cdc',
		SOURCE_PASSWORD = 'cdc', SOURCE_CONNECT_RETRY = 1, SOURCE_AUTO_POSITION = 1, GET_SOURCE_PUBLIC_KEY = 1; START REPLICA`
	switch m.Version {
	case "mariadb":
		statements = oldSyntax + "MASTER_USE_GTID = current_pos; START SLAVE"
	case "5.7":
		statements = oldSyntax + "MASTER_AUTO_POSITION = 1; START SLAVE"
	}
	if _, err := m.Root.ExecContext(ctx, fmt.Sprintf(statements, loopback, source.Port)); err != nil {
		return fmt.Errorf("start replication, which needs MySQLOptions.GTID on both servers: %w", err)
	}
	return nil
}

// StopReplicating makes m forget its source, as a promotion does.
func (m *MySQL) StopReplicating(ctx context.Context) error {
	statements := "STOP REPLICA; RESET REPLICA ALL"
	if m.IsMariaDB() || m.Version == "5.7" {
		statements = "STOP SLAVE; RESET SLAVE ALL"
	}
	_, err := m.Root.ExecContext(ctx, statements)
	return err
}

// CatchUp returns once m has applied all that source had committed before the call.
func (m *MySQL) CatchUp(ctx context.Context, source *MySQL) error {
	ask, wait := "SELECT @@global.gtid_executed", "SELECT WAIT_FOR_EXECUTED_GTID_SET(?, 1) = 0"
	if m.IsMariaDB() {
		ask, wait = "SELECT @@global.gtid_binlog_pos", "SELECT MASTER_GTID_WAIT(?, 1) = 0"
	}
	var position string
	if err := source.Root.QueryRowContext(ctx, ask).Scan(&position); err != nil {
		return err
	}
	return poll(ctx, "the replica to reach "+position, func() (reached bool, err error) {
		err = m.Root.QueryRowContext(ctx, wait, position).Scan(&reached)
		return reached, err
	})
}

// PurgeBinlog starts a new binlog file, and returns once all earlier ones are gone.
func (m *MySQL) PurgeBinlog(ctx context.Context) error {
	if _, err := m.Root.ExecContext(ctx, "FLUSH BINARY LOGS"); err != nil {
		return err
	}
	// The server keeps a file for as long as a reader, or its own recovery, needs it.
	return poll(ctx, "the old binlog files to go", func() (bool, error) {
		index, err := os.ReadFile(filepath.Join(m.Dir, "data", "binlog.index"))
		files := strings.Fields(string(index))
		if err != nil || len(files) == 1 {
			return true, err
		}
		_, _ = m.Root.ExecContext(ctx, "PURGE BINARY LOGS TO '"+filepath.Base(files[len(files)-1])+"'") // refused while one is in use
		return false, nil
	})
}
