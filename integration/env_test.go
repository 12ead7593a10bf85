package integration

import (
	"context"
	"database/sql"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/internal/harness"
	"github.com/cachesync/cachesync/internal/testserver"
)

// commandTimeout bounds a command or a daemon's start.
const commandTimeout = 2 * time.Minute

// env is one test's world: a database, a Redis and an installation of cachesync, all its own.
// Its methods fail the test when something goes wrong.
type env struct {
	t   testing.TB
	ctx context.Context
	app *harness.App

	mysql    *testserver.MySQL
	database string  // also the config's default name
	db       *sql.DB // root, in that database; takes several statements in one Exec

	redis       redis.UniversalClient
	redisServer *testserver.Redis // nil with Sentinel or Cluster

	// What configure writes. Change them first to go through a proxy or as another user.
	dsn, redisURL, redisMode string
	redisTLS                 *testserver.Certificates // if Redis speaks TLS
}

// envOption puts an env on other servers than the shared MySQL and a new single Redis.
type envOption func(*env)

func onMySQL(server *testserver.MySQL) envOption { return func(e *env) { e.mysql = server } }

func onRedis(server *testserver.Redis) envOption {
	return func(e *env) {
		e.redisServer = server
		onTopology("single", server.URL(), server.Client)(e)
	}
}

// onTopology takes a config's redis.mode, as in onTopology("cluster", c.URL(), c.Client).
func onTopology(mode, url string, client redis.UniversalClient) envOption {
	return func(e *env) { e.redisMode, e.redisURL, e.redis = mode, url, client }
}

var databaseCount atomic.Int64

func newEnv(t testing.TB, options ...envOption) *env {
	t.Helper()
	e := &env{t: t, ctx: t.Context(), app: newApp(t), database: fmt.Sprintf("test%04d", databaseCount.Add(1))}
	for _, option := range options {
		option(e)
	}
	if e.mysql == nil {
		e.mysql = sharedMySQL(t, "", defaultGTID(t))
	}
	if e.redis == nil {
		onRedis(testserver.NewRedis(t, testserver.RedisOptions{}))(e)
	}
	_, err := e.mysql.Root.ExecContext(e.ctx, "CREATE DATABASE "+e.database+" CHARACTER SET utf8mb4")
	must(t, err)
	e.dsn = e.mysql.DSN(e.database)
	e.db, err = sql.Open("mysql", e.mysql.RootDSN(e.database)+"?multiStatements=true")
	must(t, err)
	t.Cleanup(func() { _ = e.db.Close() })
	return e
}

func newApp(t testing.TB) *harness.App {
	t.Helper()
	app, err := harness.NewApp()
	must(t, err)
	t.Cleanup(app.Close)
	return app
}

// configure writes the config: one line each for mysql and redis, then yaml, whose lines may be
// indented with tabs.
func (e *env) configure(yaml string) {
	e.t.Helper()
	mysql := fmt.Sprintf("dsn: %q", e.dsn)
	if e.mysql.IsMariaDB() && !defaultGTID(e.t) { // a server that cannot turn its GTIDs off
		mysql += ", use_gtid: false"
	}
	redis := fmt.Sprintf("url: %q, mode: %s", e.redisURL, e.redisMode)
	if e.redisTLS != nil {
		redis += ", tls: " + e.redisTLS.ClientSettings()
	}
	must(e.t, e.app.WriteConfig(fmt.Sprintf("mysql: {%s}\nredis: {%s}\n%s", mysql, redis, yaml)))
}

// exec runs SQL as root in the test's database.
func (e *env) exec(statements string, args ...any) {
	e.t.Helper()
	if _, err := e.db.ExecContext(e.ctx, statements, args...); err != nil {
		e.t.Fatalf("%.200s: %v", statements, err)
	}
}

// start starts the daemon and waits until it is ready.
func (e *env) start() *harness.Daemon {
	e.t.Helper()
	daemon := e.launch()
	ctx, cancel := context.WithTimeout(e.ctx, commandTimeout)
	defer cancel()
	must(e.t, daemon.AwaitReady(ctx))
	return daemon
}

// launch starts the daemon without waiting. When the test ends the daemon is killed, a data race
// or a panic in it fails the test, and a failed test shows its log.
func (e *env) launch() *harness.Daemon {
	e.t.Helper()
	daemon, err := e.app.Launch()
	must(e.t, err)
	e.t.Cleanup(func() {
		daemon.Kill()
		if err := daemon.Fault(); err != nil {
			e.t.Error(err)
		}
		if e.t.Failed() {
			e.t.Logf("log of daemon %d:\n%s", daemon.PID(), daemon.Log())
		}
	})
	return daemon
}

// run runs a command, whatever its exit code.
func (e *env) run(args ...string) harness.Result {
	e.t.Helper()
	ctx, cancel := context.WithTimeout(e.ctx, commandTimeout)
	defer cancel()
	result, err := e.app.Run(ctx, args...)
	must(e.t, err)
	return result
}

// mustRun runs a command that must exit 0.
func (e *env) mustRun(args ...string) harness.Result {
	e.t.Helper()
	result := e.run(args...)
	if result.ExitCode != 0 {
		e.t.Fatalf("cachesync %v: %s", args, result)
	}
	return result
}

// wait returns once all that is committed has reached Redis.
func (e *env) wait() {
	e.t.Helper()
	e.mustRun("wait", "--timeout", harness.Patience.String())
}

// eventually fails the test unless every check comes to pass.
func (e *env) eventually(checks ...check) {
	e.t.Helper()
	for _, c := range checks {
		harness.Eventually(e.t, c)
	}
}

// now fails the test unless every check passes at once.
func (e *env) now(checks ...check) {
	e.t.Helper()
	for _, c := range checks {
		must(e.t, c())
	}
}
