package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/cachesync/cachesync/internal/testserver"
)

// mysqlPair is a primary and its read-only replica. The daemons reach both through links;
// the application goes straight to the primary.
type mysqlPair struct {
	servers [2]*testserver.MySQL // the primary first
	links   [2]*testserver.Link  // in the same order

	app     *sql.DB
	appAddr atomic.Pointer[string]
	writers gate
}

func (p *mysqlPair) primary() *testserver.MySQL { return p.servers[0] }
func (p *mysqlPair) replica() *testserver.MySQL { return p.servers[1] }

// No fault here takes the machine down, so nothing need reach the disk.
var serverFlags = []string{"--log-slave-updates", "--sync-binlog=0"}

// The driver would report each connection that a fault breaks.
func init() { _ = mysql.SetLogger(&mysql.NopLogger{}) }

func startServers(ctx context.Context) (servers [2]*testserver.MySQL, err error) {
	if servers[0], err = testserver.StartMySQL(ctx, testserver.MySQLOptions{GTID: true, Args: serverFlags}); err != nil {
		return servers, err
	}
	if servers[1], err = servers[0].StartReplica(ctx); err != nil {
		return servers, err
	}
	_, createErr := servers[0].Root.ExecContext(ctx, "CREATE DATABASE "+database)
	return servers, errors.Join(createErr, setReadOnly(ctx, servers[1], true))
}

func closeServers(servers [2]*testserver.MySQL) {
	for _, server := range servers {
		if server != nil {
			server.Close()
		}
	}
}

func setReadOnly(ctx context.Context, server *testserver.MySQL, on bool) error {
	_, err := server.Root.ExecContext(ctx, fmt.Sprint("SET GLOBAL read_only = ", on))
	return err
}

func (p *mysqlPair) start(ctx context.Context) (err error) {
	if p.servers, err = startServers(ctx); err != nil {
		return err
	}
	for i, server := range p.servers {
		if p.links[i], err = testserver.StartLink(ctx, server.Addr); err != nil {
			return err
		}
	}
	p.appAddr.Store(&p.primary().Addr)
	config := mysql.NewConfig()
	config.User, config.DBName = "root", database
	config.DialFunc = func(ctx context.Context, _, _ string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", *p.appAddr.Load())
		return gatedConn{conn, &p.writers}, err
	}
	connector, err := mysql.NewConnector(config)
	if err == nil {
		p.app = sql.OpenDB(connector)
	}
	return err
}

func (p *mysqlPair) close() {
	p.writers.open()
	if p.app != nil {
		_ = p.app.Close()
	}
	for _, link := range p.links {
		if link != nil {
			link.Close()
		}
	}
	closeServers(p.servers)
}

// exec runs statements on the primary, past the gate.
func (p *mysqlPair) exec(ctx context.Context, statements string) error {
	_, err := p.primary().Root.ExecContext(ctx, "USE "+database+"; "+statements)
	return err
}

// quiesce holds the writers, and returns once the statements that they had sent are done.
func (p *mysqlPair) quiesce(ctx context.Context) error {
	p.writers.shut()
	return patiently(ctx, func() error {
		var running int
		err := p.primary().Root.QueryRowContext(ctx,
			"SELECT COUNT(*) FROM information_schema.processlist WHERE command = 'Query' AND id <> CONNECTION_ID() AND user = 'root'").Scan(&running)
		if err == nil && running > 0 {
			return fmt.Errorf("%d statements are still running", running)
		}
		return err
	})
}

func (p *mysqlPair) cutLinks() {
	for _, link := range p.links {
		link.Cut()
	}
}

func (p *mysqlPair) mendLinks() error { return errors.Join(p.links[0].Mend(), p.links[1].Mend()) }

func (r *rig) crashMySQL(ctx context.Context) error {
	r.mysql.primary().Kill()
	return r.mysql.primary().Restart(ctx)
}

func (r *rig) cutMySQL(context.Context) error {
	r.mysql.cutLinks()
	r.linger(2 * time.Second)
	return r.mysql.mendLinks()
}

// silenceMySQL lasts, at times, longer than the daemon takes to notice.
func (r *rig) silenceMySQL(context.Context) error {
	for _, link := range r.mysql.links {
		link.Silence()
	}
	r.linger(7 * time.Second)
	return r.mysql.mendLinks()
}

// failMySQLOver promotes a replica that has commits which the daemons have not read.
func (r *rig) failMySQLOver(ctx context.Context) error {
	p := r.mysql
	old, promoted := p.primary(), p.replica()
	p.cutLinks()
	r.linger(time.Second)
	if err := errors.Join(p.quiesce(ctx), promoted.CatchUp(ctx, old)); err != nil {
		return err
	}
	old.Kill()
	p.servers, p.links = [2]*testserver.MySQL{promoted, old}, [2]*testserver.Link{p.links[1], p.links[0]}
	err := errors.Join(promoted.StopReplicating(ctx), setReadOnly(ctx, promoted, false), p.links[0].Mend())
	p.appAddr.Store(&promoted.Addr)
	p.writers.open()
	r.afterwards(func(ctx context.Context) error {
		return errors.Join(old.Restart(ctx), setReadOnly(ctx, old, true), old.ReplicateFrom(ctx, promoted), old.CatchUp(ctx, promoted), p.mendLinks())
	})
	return err
}

// replaceMySQL puts unrelated servers behind the addresses, with rows that the daemons never saw change.
func (r *rig) replaceMySQL(ctx context.Context) error {
	p := r.mysql
	servers, err := startServers(ctx)
	defer func() { closeServers(servers) }()
	if err != nil {
		return err
	}
	p.cutLinks()
	r.linger(time.Second)
	if err := errors.Join(p.quiesce(ctx), copyTable(ctx, "items", p.primary(), servers[0]), copyTable(ctx, "probes", p.primary(), servers[0])); err != nil {
		return err
	}
	p.servers, servers = servers, p.servers
	servers[0].Kill()
	p.appAddr.Store(&p.primary().Addr)
	p.writers.open()
	return errors.Join(p.links[0].LeadTo(p.primary().Addr), p.links[1].LeadTo(p.replica().Addr))
}

func copyTable(ctx context.Context, table string, from, to *testserver.MySQL) error {
	var create string
	if err := from.Root.QueryRowContext(ctx, "SHOW CREATE TABLE "+database+"."+table).Scan(new(string), &create); err != nil {
		return err
	}
	rows, err := firstColumn(ctx, from.Root, "SELECT CONCAT('(', id, ',', version, ')') FROM "+database+"."+table)
	if err == nil {
		_, err = to.Root.ExecContext(ctx, fmt.Sprintf("USE %s; %s; INSERT INTO %s VALUES %s", database, create, table, strings.Join(rows, ",")))
	}
	return err
}

func firstColumn(ctx context.Context, db *sql.DB, query string) (values []string, err error) {
	rows, err := db.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var value string
		if err := rows.Scan(&value); err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, rows.Err()
}

func (r *rig) purgeBinlog(ctx context.Context) error {
	p := r.mysql
	p.cutLinks()
	r.linger(time.Second)
	err := errors.Join(p.quiesce(ctx), p.replica().CatchUp(ctx, p.primary()), p.primary().PurgeBinlog(ctx))
	p.writers.open()
	return errors.Join(err, p.mendLinks())
}
