package integration

import (
	"database/sql"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/cachesync/cachesync/internal/harness"
	"github.com/cachesync/cachesync/internal/testserver"
)

// linkMySQL has the config reach MySQL through a link.
func (e *env) linkMySQL() *testserver.Link {
	link := testserver.NewLink(e.t, e.mysql.Addr)
	e.dsn = strings.Replace(e.dsn, e.mysql.Addr, link.Addr, 1)
	return link
}

// writeTo makes exec go to another server.
func (e *env) writeTo(server *testserver.MySQL) {
	e.t.Helper()
	must(e.t, e.db.Close())
	var err error
	e.db, err = sql.Open("mysql", server.RootDSN(e.database)+"?multiStatements=true")
	must(e.t, err)
}

func TestMySQLFailoverResumesUnlessCommitsWereLost(t *testing.T) {
	t.Parallel()
	first := testserver.NewMySQL(t, testserver.MySQLOptions{GTID: true, Args: []string{"--log-slave-updates"}})
	second, err := first.StartReplica(t.Context(), "--read-only")
	must(t, err)
	t.Cleanup(second.Close)
	e := newShop(t, eachKindCount, onMySQL(first))
	must(t, e.app.WriteConfig(fmt.Sprintf("mysql: {dsn: %q, failover: [%q]}\nredis: {url: %q}\n%s", e.dsn, second.Addr, e.redisURL, cacheOfEachKind)))
	e.start()
	e.set(bystander, "opaque", 0)

	// The old primary lives on, read-only, so that no connection breaks.
	e.repriceAll("11")
	e.exec("SET GLOBAL read_only = ON")
	must(t, second.CatchUp(e.ctx, first))
	must(t, second.StopReplicating(e.ctx))
	e.writeTo(second)
	e.exec("SET GLOBAL read_only = OFF")
	e.repriceAll("12")
	e.eventually(append(e.eachKindShows("12.00"), e.wasNotSwept())...)

	// Back to the first, which never got that change.
	e.awaitTwoCheckpoints()
	second.Kill()
	e.writeTo(first)
	e.eventually(append(e.eachKindShows("11.00"), e.gone(bystander))...)

	// While it is read-only, the other may be taking inserts out of the daemon's sight.
	e.wait()
	e.now(e.filterPasses("product", absentKeys(200)...))
	e.exec("SET GLOBAL read_only = OFF")
	e.eventually(e.filterRejects("product", absentKeys(200)...))
}

func TestPurgeSweepsOnlyIfChangesWereMissed(t *testing.T) {
	t.Parallel()
	e := newShop(t, eachKindCount, onMySQL(ownMySQL(t)))
	daemon := e.startWithBystander()
	e.exec("CREATE TABLE unwatched (id INT); INSERT INTO unwatched VALUES (1)")
	e.wait()
	must(t, e.mysql.PurgeBinlog(e.ctx))
	e.wait()
	must(t, daemon.Stop())
	daemon = e.start()
	e.now(e.wasNotSwept())

	e.repriceAll("11")
	must(t, daemon.Stop())
	e.repriceAll("12")
	e.addProducts(farID, farID)
	must(t, e.mysql.PurgeBinlog(e.ctx))
	e.start()
	e.now(append(e.eachKindShows("12.00"), e.gone(bystander), e.filterPasses("product", productKeys(farID, farID)...))...)
}

func TestSilentMySQLIsNoticed(t *testing.T) {
	t.Parallel()
	e := newShop(t, eachKindCount)
	link := e.linkMySQL()
	daemon := e.startWithBystander()
	link.Silence()
	harness.Within(t, 2*10*time.Second, isUnreadyFor(daemon, "connecting again")) // 10 s, on a busy machine
	e.repriceAll("11")
	e.now(e.filterPasses("product", absentKeys(200)...), answers(daemon, "/healthz", http.StatusOK))
	must(t, link.Mend())
	e.eventually(append(e.eachKindShows("11.00"), e.wasNotSwept())...)
}

func TestInterruptionsWithinALargeTransactionLoseNoKey(t *testing.T) {
	t.Parallel()
	const count = 100_000
	e := newShop(t, count, onMySQL(ownMySQL(t)))
	link := e.linkMySQL()
	e.configure(`audit: {rate: 0}
		caches: [{name: product, table: products, key: "product:{id}", on_change: write, ` + productColumns + `}]`)
	daemon := e.start()
	reached := func(id int) check { return e.holdsProducts(id, id, "11.00") }

	link.Throttle(1 << 20) // the transaction has about 6 MB
	e.exec("UPDATE products SET price = 11")
	e.eventually(reached(1))
	link.Cut()
	e.now(e.gone(productKeys(count, count)...))
	must(t, link.LeadTo(e.mysql.Addr))
	e.eventually(reached(count / 4))
	daemon.Kill()
	e.now(e.gone(productKeys(count, count)...))

	must(t, link.Mend())
	e.start()
	e.now(e.holdsProducts(1, count, "11.00"))
}
