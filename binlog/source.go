package binlog

import (
	"context"
	"crypto/tls"
	"database/sql"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/go-mysql-org/go-mysql/mysql"
)

// queryTimeout bounds every query, so that a silent server is noticed.
const queryTimeout = 5 * time.Second

var (
	errNoBinlog      = errors.New("the server writes no binary log: start it with log_bin")
	errServerChanged = errors.New("another server now answers at the address")
)

// Endpoint says how to reach the server for a replication connection.
type Endpoint struct {
	Network, Addr, User, Password string
	TLS                           *tls.Config
	// NoGTID follows files and offsets even if the server has GTIDs.
	NoGTID bool
}

// Source is the log of one server, as it was set up when Open was called. Open
// another after a connection has failed: the address may lead elsewhere by
// then. It is safe for concurrent use and needs no closing.
type Source struct {
	db       *sql.DB
	endpoint Endpoint

	flavor     string
	server     string
	instance   string
	useGTIDs   bool
	lowerNames bool // the server stores table names in lower case
	headQuery  string

	mu      sync.Mutex
	running map[*Stream]context.CancelCauseFunc
}

// Open reads the flavour, identity and GTID mode of the server, which both db
// and endpoint must lead to.
func Open(ctx context.Context, db *sql.DB, endpoint Endpoint) (*Source, error) {
	s := &Source{db: db, endpoint: endpoint, running: map[*Stream]context.CancelCauseFunc{}}
	vars, err := s.variables(ctx, identityQuery)
	if err != nil {
		return nil, fmt.Errorf("identify the MySQL server: %w", err)
	}
	s.flavor, s.headQuery = mysql.MySQLFlavor, "SHOW MASTER STATUS"
	if strings.Contains(vars["version"], "MariaDB") {
		s.flavor = mysql.MariaDBFlavor
	} else if order, err := mysql.CompareServerVersions(vars["version"], "8.2.0-0"); err == nil && order >= 0 {
		s.headQuery = "SHOW BINARY LOG STATUS"
	}
	s.server = serverIdentity(vars)
	s.instance = s.server + "@" + vars["hostname"] + ":" + vars["port"]
	s.useGTIDs = !endpoint.NoGTID && (s.isMariaDB() || vars["gtid_mode"] == "ON")
	s.lowerNames = vars["lower_case_table_names"] == "1"
	return s, nil
}

const identityQuery = `SHOW GLOBAL VARIABLES WHERE Variable_name IN ('version', 'server_uuid',
	'server_id', 'hostname', 'port', 'datadir', 'gtid_mode', 'lower_case_table_names')`

// serverIdentity names the owner of a log, across restarts. MariaDB has no
// UUID. Its host name is left out, because containers change theirs.
func serverIdentity(vars map[string]string) string {
	if id := vars["server_uuid"]; id != "" {
		return id
	}
	return fmt.Sprintf("%s%x", mariaDBPrefix(vars["server_id"]), xxhash.Sum64String(vars["port"]+vars["datadir"]))
}

func mariaDBPrefix(serverID string) string { return "mariadb-" + serverID + "/" }

func (s *Source) isMariaDB() bool { return s.flavor == mysql.MariaDBFlavor }

// Instance tells two running servers apart, even copies with one server_id.
func (s *Source) Instance() string { return s.instance }

// Head returns the end of the log, for Stream.Await and Stream.RunUntil. Commits
// just before it may not be visible yet; a first stream begins at Start.
func (s *Source) Head(ctx context.Context) (Position, error) {
	read := s.placesRead()
	status, err := s.logStatus(ctx)
	if err != nil {
		return Position{}, err
	}
	head := Position{Server: s.server, File: status["File"]}
	if head.Offset, err = strconv.ParseUint(status["Position"], 10, 64); err != nil {
		return Position{}, fmt.Errorf("%s: %w", s.headQuery, err)
	}
	if s.useGTIDs && !s.isMariaDB() {
		head.HasGTIDs, head.GTIDs = true, strings.ReplaceAll(status["Executed_Gtid_Set"], "\n", "")
	}
	for stream, place := range read {
		if head.place().before(place) {
			s.interrupt(stream, errLogShrank)
		}
	}
	return head, nil
}

func (s *Source) logStatus(ctx context.Context) (map[string]string, error) {
	rows, err := s.show(ctx, s.headQuery)
	if err != nil {
		return nil, err
	}
	if len(rows) == 0 {
		return nil, errNoBinlog
	}
	return rows[0], nil
}

// show returns a statement's rows by column name, since the columns of SHOW
// differ between versions. NULL reads as "".
func (s *Source) show(ctx context.Context, query string) ([]map[string]string, error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	rows, err := s.db.QueryContext(ctx, query)
	if err != nil {
		return nil, fmt.Errorf("read the binlog's state: %w", err)
	}
	defer rows.Close()
	names, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	values, targets := make([]sql.NullString, len(names)), make([]any, len(names))
	for i := range values {
		targets[i] = &values[i]
	}
	var result []map[string]string
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return nil, err
		}
		row := make(map[string]string, len(names))
		for i, name := range names {
			row[name] = values[i].String
		}
		result = append(result, row)
	}
	return result, rows.Err()
}

// variables runs a SHOW VARIABLES or SHOW STATUS. Names come in lower case.
func (s *Source) variables(ctx context.Context, query string) (map[string]string, error) {
	rows, err := s.show(ctx, query)
	vars := make(map[string]string, len(rows))
	for _, row := range rows {
		vars[strings.ToLower(row["Variable_name"])] = row["Value"]
	}
	return vars, err
}

// value selects one of this package's own expressions.
func (s *Source) value(ctx context.Context, expression string) (string, error) {
	rows, err := s.show(ctx, "SELECT "+expression+" AS value")
	if err != nil {
		return "", err
	}
	return rows[0]["value"], nil
}

func (s *Source) gtidVariable(ctx context.Context, name string) (mysql.GTIDSet, error) {
	text, err := s.value(ctx, "@@global."+name)
	if err != nil {
		return nil, err
	}
	return mysql.ParseGTIDSet(s.flavor, text)
}

// gtidsOf returns p's set, or nil if it has none that this server can use.
func (s *Source) gtidsOf(p Position) mysql.GTIDSet {
	if !s.useGTIDs || !p.HasGTIDs {
		return nil
	}
	set, err := mysql.ParseGTIDSet(s.flavor, p.GTIDs)
	if err != nil {
		return nil // the other flavour's
	}
	return set
}
