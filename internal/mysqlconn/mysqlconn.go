// Package mysqlconn connects to one MySQL server for queries, table shapes and the binlog.
package mysqlconn

import (
	"context"
	"crypto/tls"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/cachesync/cachesync/binlog"
	"github.com/cachesync/cachesync/internal/access"
	"github.com/cachesync/cachesync/schema"
)

const (
	connectTimeout = 3 * time.Second
	maxConnections = 20

	errDatabaseDenied = 1044
	errAccessDenied   = 1045
	errNoDatabase     = 1049
)

// Options says where MySQL is.
type Options struct {
	DSN *mysql.Config
	// Failover lists more addresses to try with the DSN's user and settings.
	Failover    []string
	Credentials access.Credentials
	TimeZone    string
	NoGTID      bool
}

// ParseDSN parses a go-sql-driver DSN. Its error never quotes the text, which may hold a password.
func ParseDSN(text string) (*mysql.Config, error) {
	dsn, err := mysql.ParseDSN(text)
	if err != nil || !slices.Contains([]string{"tcp", "tcp4", "tcp6", "unix"}, dsn.Net) || text == "" {
		return nil, errors.New("not a valid DSN: write it as user:password@tcp(host:3306)/database")
	}
	return dsn, nil
}

// Addresses lists every address, the DSN's first.
func (o Options) Addresses() []string { return append([]string{o.DSN.Addr}, o.Failover...) }

// Server is a connection pool that stays with one running server.
type Server struct {
	Addr    string
	DB      *sql.DB
	Source  *binlog.Source
	Catalog *schema.Catalog
	// Fallback is set if this server is read-only while another listed one is out of reach. That one
	// may take commits that this one lacks, so being caught up with this one proves nothing.
	Fallback bool

	options Options
}

// Connect picks the first address that takes writes, or else the first that answers.
func Connect(ctx context.Context, options Options) (*Server, error) {
	chosen, err := options.choose(ctx)
	if err != nil {
		return nil, err
	}
	s := &Server{Addr: chosen.dsn.Addr, DB: chosen.db, Fallback: chosen.fallback, options: options}
	if err := s.open(ctx, chosen.dsn); err != nil {
		s.Close()
		return nil, fmt.Errorf("MySQL at %s: %w", s.Addr, err)
	}
	return s, nil
}

func (s *Server) open(ctx context.Context, dsn *mysql.Config) error {
	ctx, cancel := context.WithTimeout(ctx, 3*connectTimeout)
	defer cancel()
	endpoint := binlog.Endpoint{Network: dsn.Net, Addr: dsn.Addr, User: dsn.User, Password: dsn.Passwd, TLS: dsn.TLS, NoGTID: s.options.NoGTID}
	if dsn.AllowFallbackToPlaintext {
		var name, cipher string
		if err := s.DB.QueryRowContext(ctx, "SHOW SESSION STATUS LIKE 'Ssl_cipher'").Scan(&name, &cipher); err != nil {
			return err
		}
		if cipher == "" {
			endpoint.TLS = nil
		}
	}
	var err error
	if s.Source, err = binlog.Open(ctx, s.DB, endpoint); err != nil {
		return err
	}
	s.Catalog, err = schema.OpenCatalog(ctx, s.DB, s.options.TimeZone)
	return err
}

// Close closes the pool.
func (s *Server) Close() { _ = s.DB.Close() }

// Superseded reports whether this server is read-only while another listed one takes writes,
// or was a Fallback and is one no longer. Either calls for connecting again.
func (s *Server) Superseded(ctx context.Context) bool {
	if len(s.options.Failover) == 0 {
		return false
	}
	if writable, err := takesWrites(ctx, s.DB); writable || err != nil {
		return writable && s.Fallback
	}
	chosen, err := s.options.choose(ctx)
	if err != nil {
		return false
	}
	_ = chosen.db.Close()
	return chosen.writable && chosen.dsn.Addr != s.Addr || s.Fallback && !chosen.fallback
}

// probe is one address's answer.
type probe struct {
	db                 *sql.DB
	dsn                *mysql.Config
	writable, fallback bool
	err                error
	done               chan struct{}
}

// choose tries all addresses at once, so that dead ones cost one timeout together.
func (o Options) choose(ctx context.Context) (*probe, error) {
	ctx, cancel := context.WithCancel(ctx)
	var probes []*probe
	for _, addr := range o.Addresses() {
		p := &probe{done: make(chan struct{})}
		probes = append(probes, p)
		go func() {
			defer close(p.done)
			if p.db, p.dsn, p.err = o.pool(addr); p.err == nil {
				p.writable, p.err = takesWrites(ctx, p.db)
			}
			if p.err != nil {
				p.err = o.explain(addr, p.err)
			}
		}()
	}

	var best *probe
	var failures []error
	for _, p := range probes {
		<-p.done
		failures = append(failures, p.err)
		if p.err == nil && (best == nil || p.writable && !best.writable) {
			best = p
		}
		if p.writable {
			cancel()
		}
	}
	cancel()
	for _, p := range probes {
		if p != best && p.db != nil {
			_ = p.db.Close()
		}
	}
	if best == nil {
		return nil, errors.Join(failures...)
	}
	best.fallback = !best.writable && errors.Join(failures...) != nil
	return best, nil
}

func takesWrites(ctx context.Context, db *sql.DB) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	var writable bool
	err := db.QueryRowContext(ctx, "SELECT CAST(@@global.read_only AS CHAR) IN ('0', 'OFF')").Scan(&writable)
	return writable, err
}

// pool overrides whatever in the DSN would change how values are read.
func (o Options) pool(addr string) (*sql.DB, *mysql.Config, error) {
	dsn := o.DSN.Clone()
	dsn.ParseTime, dsn.InterpolateParams, dsn.MultiStatements, dsn.ColumnsWithAlias = false, false, false, false
	dsn.Logger = &mysql.NopLogger{}
	var err error
	if dsn.Passwd, err = o.Credentials.PasswordOr(dsn.Passwd); err != nil {
		return nil, nil, err
	}
	if dsn.TLS != nil && dsn.TLS.ServerName == hostOf(dsn.Addr) {
		dsn.TLS.ServerName = "" // each address has its own
	}
	if dsn.TLS, err = o.Credentials.TLSOr(dsn.TLS); err != nil {
		return nil, nil, err
	}
	dsn.Addr = addr
	nameServer(dsn.TLS, addr)
	dsn.AllowFallbackToPlaintext = dsn.AllowFallbackToPlaintext && o.Credentials.TLS == nil

	connector, err := mysql.NewConnector(dsn)
	if err != nil {
		return nil, nil, err
	}
	db := sql.OpenDB(&oneServer{Connector: connector})
	db.SetMaxOpenConns(maxConnections)
	db.SetMaxIdleConns(maxConnections)
	db.SetConnMaxIdleTime(time.Minute)
	return db, dsn, nil
}

func nameServer(config *tls.Config, addr string) {
	if config != nil && config.ServerName == "" {
		config.ServerName = hostOf(addr)
	}
}

func hostOf(addr string) string {
	host, _, _ := net.SplitHostPort(addr) // a socket path has none
	return host
}

func (o Options) explain(addr string, err error) error {
	remedy := ""
	if refusal, ok := errors.AsType[*mysql.MySQLError](err); ok {
		switch refusal.Number {
		case errAccessDenied:
			remedy = "; check the user and password in mysql.dsn"
		case errDatabaseDenied:
			remedy = fmt.Sprintf("; check the database's name, or run: GRANT SELECT ON `%s`.* TO '%s'", o.DSN.DBName, o.DSN.User)
		case errNoDatabase:
			remedy = "; check the database's name in mysql.dsn"
		}
	} else if _, ok := errors.AsType[net.Error](err); ok {
		remedy = "; check that the server runs, and its address in mysql.dsn"
	}
	return fmt.Errorf("MySQL at %s: %w%s", addr, access.Explain("mysql", err), remedy)
}

// Dropped reports whether the server hung up, as one that is starting or behind a proxy may.
func Dropped(err error) bool {
	return errors.Is(err, mysql.ErrInvalidConn) || errors.Is(err, driver.ErrBadConn)
}
