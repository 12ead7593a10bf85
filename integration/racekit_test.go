package integration

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/cachesync/cachesync/internal/harness"
)

// promisedSecond is what a test allows for "within a second", on a busy machine and under the race
// detector. It is far below the default fill window, and the audit is off, so neither can stand in.
const promisedSecond = 3 * time.Second

// These tell cachesync's queries of products apart.
const (
	rowLookupText  = "`price`"
	filterScanText = "ORDER BY `id`"
)

// configureUnaudited is configure without the audit, which would in time mend what a test wants mended otherwise.
func (e *env) configureUnaudited(yaml string) {
	e.t.Helper()
	e.configure("audit: {rate: 0}\n" + yaml)
}

// productCacheWith is the config's caches for configureProducts' settings.
func productCacheWith(settings string) string {
	return `caches: [{name: product, table: products, key: "product:{id}", ` + settings + `}]`
}

// passBy fails the test unless every check passes by the deadline.
func (e *env) passBy(deadline time.Time, checks ...check) {
	e.t.Helper()
	for _, c := range checks {
		harness.Within(e.t, time.Until(deadline), c)
	}
}

func (e *env) withinASecond(checks ...check) {
	e.t.Helper()
	e.passBy(time.Now().Add(promisedSecond), checks...)
}

// keepPassing fails the test if a check fails at any moment of a period.
func (e *env) keepPassing(period time.Duration, checks ...check) {
	e.t.Helper()
	for end := time.Now().Add(period); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
		e.now(checks...)
	}
}

// repeatInBackground calls step, with a pause after each call, until the returned function is called.
func (e *env) repeatInBackground(pause time.Duration, step func() error) (stop func()) {
	ctx, cancel := context.WithCancel(e.ctx)
	var loop errgroup.Group
	loop.Go(func() error {
		for ; ctx.Err() == nil; time.Sleep(pause) {
			if err := step(); err != nil && e.ctx.Err() == nil {
				return err
			}
		}
		return nil
	})
	stop = sync.OnceFunc(func() {
		cancel()
		if err := loop.Wait(); err != nil {
			e.t.Error(err)
		}
	})
	e.t.Cleanup(stop)
	return stop
}

// beginCommand starts a command that must exit 0. The returned function waits for it.
func (e *env) beginCommand(args ...string) (finish func()) {
	var command errgroup.Group
	command.Go(func() error {
		ctx, cancel := context.WithTimeout(e.ctx, commandTimeout)
		defer cancel()
		_, err := e.app.Output(ctx, args...)
		return err
	})
	return func() {
		e.t.Helper()
		must(e.t, command.Wait())
	}
}

// execUnlogged runs SQL that the binlog does not hear of.
func (e *env) execUnlogged(statements string) {
	e.t.Helper()
	e.exec("SET sql_log_bin = 0; " + statements + "; SET sql_log_bin = 1")
}

// readAside is an application's read of a product: on a miss it selects from db and calls fill.
func (e *env) readAside(db *sql.DB, key string, id int, fill func(value string) error) error {
	if cached, err := e.redis.Exists(e.ctx, key).Result(); err != nil || cached == 1 {
		return err
	}
	var price string
	err := db.QueryRowContext(e.ctx, "SELECT price FROM "+e.database+".products WHERE id = ?", id).Scan(&price)
	if err != nil {
		return err
	}
	return fill(productJSON(id, price))
}

// keepReadingAside reads a product without pause, and stores it without TTL.
func (e *env) keepReadingAside(db *sql.DB, key string, id int) (stop func()) {
	return e.repeatInBackground(5*time.Millisecond, func() error {
		return e.readAside(db, key, id, func(value string) error { return e.redis.Set(e.ctx, key, value, 0).Err() })
	})
}

// missingOr checks that a key is missing or holds want. It reads once, as the key may come back at any moment.
func (e *env) missingOr(key, want string) check {
	return func() error {
		got, err := e.redis.Get(e.ctx, key).Result()
		if errors.Is(err, redis.Nil) {
			return nil
		}
		if err == nil && got != want {
			return fmt.Errorf("%s holds %s, want %s or nothing", key, got, want)
		}
		return err
	}
}

// seriesValue reads the one series of a name from /metrics; a missing one is an error.
func seriesValue(daemon *harness.Daemon, name string) (float64, error) {
	_, page := daemon.Get("/metrics")
	match := regexp.MustCompile(`(?m)^cachesync_` + name + `(?:\{.*\})? (\S+)$`).FindStringSubmatch(page)
	if match == nil {
		return 0, errors.New("/metrics has no " + name)
	}
	return strconv.ParseFloat(match[1], 64)
}

func seriesBetween(daemon *harness.Daemon, name string, low, high float64) check {
	return func() error {
		value, err := seriesValue(daemon, name)
		if err == nil && (value < low || value > high) {
			return fmt.Errorf("%s is %g, want %g to %g", name, value, low, high)
		}
		return err
	}
}

// refuseTracking makes the next configure connect as a user who may do all but CLIENT TRACKING.
// Redis 6.2 cannot take a subcommand away, so that user is given the others.
func (e *env) refuseTracking() {
	e.t.Helper()
	must(e.t, e.redis.Do(e.ctx, "acl", "setuser", "untracked", "on", ">secret", "~*", "&*", "+@all", "-client",
		"+client|id", "+client|setname", "+client|list", "+client|kill").Err())
	e.redisURL = "redis://untracked:secret@" + e.redisServer.Addr + "/0"
}

// cutTracking closes the connection that notices arrive on, and runs more in the same transaction,
// so that no notice tells of it.
func (e *env) cutTracking(more func(redis.Pipeliner)) {
	e.t.Helper()
	pipe := e.redis.TxPipeline()
	killed := pipe.ClientKillByFilter(e.ctx, "type", "pubsub")
	more(pipe)
	_, err := pipe.Exec(e.ctx)
	must(e.t, err)
	if killed.Val() == 0 {
		e.t.Fatal("there was no tracking connection to cut")
	}
}

// eachDaemonPresence runs a test with a daemon, and without.
func eachDaemonPresence(t *testing.T, test func(t *testing.T, withDaemon bool)) {
	for _, withDaemon := range []bool{true, false} {
		t.Run(fmt.Sprint("daemon=", withDaemon), func(t *testing.T) {
			t.Parallel()
			test(t, withDaemon)
		})
	}
}
