package binlog

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-mysql-org/go-mysql/mysql"
	driver "github.com/go-sql-driver/mysql"
)

// SetupError is a setting or a missing grant that would hide changes.
type SetupError struct{ Problem, Remedy string }

func (e *SetupError) Error() string { return e.Problem + ": " + e.Remedy }

// Check reports, joined, a *SetupError for everything that would keep changes
// to the watched schemas from a stream. Any other error among them is a check
// that could not run.
func (s *Source) Check(ctx context.Context, schemas func(name string) bool) error {
	vars, err := s.variables(ctx, `SHOW GLOBAL VARIABLES WHERE Variable_name IN
		('log_bin', 'binlog_format', 'log_slave_updates', 'log_replica_updates', 'read_only')`)
	if err != nil {
		return err
	}
	var problems []error
	// A server without the variable logs nothing but rows.
	if format, ok := vars["binlog_format"]; ok && format != "ROW" {
		problems = append(problems, &SetupError{
			"binlog_format is " + format + ", so the binlog does not say which rows changed",
			"run SET GLOBAL binlog_format = 'ROW', put binlog_format=ROW in the server's configuration, and reconnect the applications",
		})
	}
	if vars["log_bin"] != "ON" {
		return errors.Join(append(problems, &SetupError{
			"the binary log is off",
			"put log_bin=binlog and a server_id other than 0 in the server's configuration, and restart it",
		})...)
	}
	status, err := s.logStatus(ctx)
	if err != nil {
		problems = append(problems, s.explainDenial(ctx, err, "REPLICATION CLIENT"))
	} else {
		problems = append(problems, s.checkFilters(ctx, status, schemas)...)
		problems = append(problems, s.checkReplica(ctx, vars))
	}
	// With no file name, as when the status was denied, the server sends its first file.
	if _, err := s.probe(ctx, dumpStart{file: status["File"]}); err != nil {
		problems = append(problems, s.explainDenial(ctx, err, "REPLICATION SLAVE"))
	}
	return errors.Join(problems...)
}

// explainDenial turns a refusal into the GRANT that mends it. Privileges are
// tried, not read from SHOW GRANTS, because roles hide them there.
func (s *Source) explainDenial(ctx context.Context, err error, privilege string) error {
	if code := serverErrorCode(err); code != mysql.ER_SPECIFIC_ACCESS_DENIED_ERROR && code != mysql.ER_ACCESS_DENIED_ERROR {
		return err
	}
	account, err := s.value(ctx, "CURRENT_USER()")
	if err != nil {
		return err
	}
	quote := strings.NewReplacer("'", "''", `\`, `\\`).Replace
	at := max(strings.LastIndexByte(account, '@'), 0)
	return &SetupError{
		fmt.Sprintf("the user %s lacks the %s privilege", account, privilege),
		fmt.Sprintf("run GRANT %s ON *.* TO '%s'@'%s'", privilege, quote(account[:at]), quote(account[at+1:])),
	}
}

// serverErrorCode returns the number of an error that the server sent over
// either kind of connection, or 0.
func serverErrorCode(err error) uint16 {
	if refusal, ok := errors.AsType[*mysql.MyError](err); ok {
		return refusal.Code
	}
	if refusal, ok := errors.AsType[*driver.MySQLError](err); ok {
		return refusal.Number
	}
	return 0
}

func (s *Source) checkFilters(ctx context.Context, status map[string]string, watched func(string) bool) []error {
	var problems []error
	// The server does not consult binlog-ignore-db when binlog-do-db is set.
	if status["Binlog_Do_DB"] == "" {
		for name := range strings.SplitSeq(status["Binlog_Ignore_DB"], ",") {
			if name != "" && watched(name) {
				problems = append(problems, &SetupError{
					"binlog-ignore-db keeps the schema " + name + " out of the binlog",
					"remove binlog-ignore-db=" + name + " from the server's configuration, and restart it",
				})
			}
		}
		return problems
	}
	databases, err := s.show(ctx, "SHOW DATABASES")
	if err != nil {
		return []error{err}
	}
	logged := strings.Split(status["Binlog_Do_DB"], ",")
	for _, row := range databases {
		if name := row["Database"]; watched(name) && !isSystemSchema(name) && !slices.Contains(logged, name) {
			problems = append(problems, &SetupError{
				"binlog-do-db leaves the schema " + name + " out of the binlog",
				"add binlog-do-db=" + name + " to the server's configuration, and restart it",
			})
		}
	}
	return problems
}

func (s *Source) checkReplica(ctx context.Context, vars map[string]string) error {
	setting, query := "log_slave_updates", "SHOW SLAVE STATUS"
	if _, ok := vars["log_replica_updates"]; ok {
		setting, query = "log_replica_updates", "SHOW REPLICA STATUS"
	}
	if vars[setting] == "ON" {
		return nil
	}
	if replica, err := s.isReplica(ctx, query, vars["read_only"] != "OFF"); err != nil || !replica {
		return err
	}
	return &SetupError{
		"the server is a replica that keeps replicated changes out of its binlog",
		"connect to the primary, or put " + setting + "=ON in this server's configuration and restart it",
	}
}

// isReplica takes a writable server whose replication is stopped for a
// promoted one.
func (s *Source) isReplica(ctx context.Context, statusQuery string, readOnly bool) (bool, error) {
	if s.isMariaDB() { // where SHOW SLAVE STATUS needs another privilege
		running, err := s.value(ctx, `(SELECT VARIABLE_VALUE FROM information_schema.GLOBAL_STATUS
			WHERE VARIABLE_NAME = 'SLAVES_RUNNING') > 0 OR (@@read_only AND @@gtid_slave_pos <> '')`)
		return running == "1", err
	}
	channels, err := s.show(ctx, statusQuery)
	return slices.ContainsFunc(channels, func(channel map[string]string) bool {
		return readOnly || channel["Slave_SQL_Running"] == "Yes" || channel["Replica_SQL_Running"] == "Yes"
	}), err
}
