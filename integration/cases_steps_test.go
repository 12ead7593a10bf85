package integration

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/cachesync/cachesync/internal/harness"
	"github.com/cachesync/cachesync/internal/testserver"
)

// caseSettings keep the audit and the fill guard from mending what the stream has missed.
const caseSettings = "audit: {rate: 0}\nfill_window: 100ms\n"

// caseDefaultRows is the truth for a cache without a @rows directive.
const caseDefaultRows = `SELECT id, CONCAT('{"id":', id, ',"v":', COALESCE(CONCAT('"', v, '"'), 'null'), '}') FROM t`

// caseRun is a case under way.
type caseRun struct {
	*env
	sqlCase
	daemon   *harness.Daemon
	caches   []*caseCache
	rows     map[string]string // the query of each cache's truth
	others   map[string]string // keys that are not cachesync's
	sessions map[string]*sql.Conn
	session  string
	skipping bool
	stale    bool // the last fill has been checked, so the next change needs a new one
}

func newCaseRun(t *testing.T, c sqlCase, version string) *caseRun {
	var server *testserver.MySQL
	if c.ownServer {
		server = testserver.NewMySQL(t, testserver.MySQLOptions{Version: version, GTID: defaultGTID(t), Args: c.flags})
	} else {
		server = sharedMySQL(t, version, defaultGTID(t))
	}
	r := &caseRun{
		env: newEnv(t, onMySQL(server)), sqlCase: c,
		rows: map[string]string{}, others: map[string]string{}, sessions: map[string]*sql.Conn{},
	}
	t.Cleanup(func() {
		for _, session := range r.sessions {
			_ = session.Close()
		}
	})
	r.useConfig("cachesync.yaml")
	return r
}

func (r *caseRun) play() {
	var at caseStep
	defer func() {
		if r.t.Failed() {
			r.t.Logf("at %s/case.sql:%d: %s %.200s", r.dir, at.line, at.directive, at.argument)
		}
	}()
	directives := r.directives()
	for _, at = range r.steps {
		do, known := directives[at.directive]
		if !known {
			r.t.Fatal("unknown directive")
		}
		if !r.skipping || at.directive == "on" {
			do(r.expand(at.argument))
		}
	}
}

func (r *caseRun) directives() map[string]func(argument string) {
	// acting wraps a step that can change what is right.
	acting := func(do func(string)) func(string) {
		return func(argument string) {
			if r.stale {
				r.fill()
			}
			do(argument)
		}
	}
	return map[string]func(string){
		"sql":     acting(func(statement string) { must(r.t, r.send(statement)) }),
		"fails":   acting(r.sendFailing),
		"on":      func(servers string) { r.skipping = !caseServerIn(r.mysql.Version, strings.Fields(servers)) },
		"session": func(name string) { r.session = name },
		"purge":   func(string) { r.purgeBinlogs() },

		"config": acting(r.useConfig),
		"start":  func(string) { r.startDaemon() },
		"stop":   acting(func(string) { must(r.t, r.daemon.Stop()) }),
		"pause":  acting(func(string) { r.daemon.Signal(syscall.SIGSTOP) }),
		"resume": func(string) { r.daemon.Signal(syscall.SIGCONT) },
		"wait":   func(string) { r.wait() },
		"run":    func(command string) { r.mustRun(strings.Fields(command)...) },

		"rows":   r.defineRows,
		"miss":   acting(func(key string) { r.set(key, caseNullMarker, time.Hour) }),
		"other":  r.addOther,
		"forget": func(string) { r.forgetCheckpoint() },

		"check":   func(claims string) { r.check(strings.Fields(claims)) },
		"holds":   func(pair string) { r.eventually(r.holds(caseCut(pair))) },
		"metric":  r.expectMetric,
		"logged":  r.expectLogged,
		"refused": r.expectNoStart,
	}
}

func caseCut(argument string) (first, rest string) {
	first, rest, _ = strings.Cut(argument, " ")
	return first, rest
}

var caseSequence = regexp.MustCompile(`\$seq\(\d+, \d+\)`)

func (r *caseRun) expand(text string) string {
	text = strings.NewReplacer("$db", r.database, "$dir", r.mysql.Dir).Replace(text)
	return caseSequence.ReplaceAllStringFunc(text, func(call string) string {
		var first, last int
		_, err := fmt.Sscanf(call, "$seq(%d, %d)", &first, &last)
		must(r.t, err)
		return harness.Sequence(first, last)
	})
}

func (r *caseRun) connection() *sql.Conn {
	if r.sessions[r.session] == nil {
		session, err := r.db.Conn(r.ctx)
		must(r.t, err)
		r.sessions[r.session] = session
	}
	return r.sessions[r.session]
}

func (r *caseRun) send(statement string) error {
	_, err := r.connection().ExecContext(r.ctx, statement)
	return err
}

func (r *caseRun) sendFailing(argument string) {
	code, statement := caseCut(argument)
	if err := r.send(statement); err == nil || !strings.Contains(err.Error(), "Error "+code) {
		r.t.Fatalf("got %v, want error %s", err, code)
	}
}

// purgeBinlogs leaves only a new file. A file stays for as long as a closed stream's thread has it open.
func (r *caseRun) purgeBinlogs() {
	r.exec("FLUSH BINARY LOGS")
	r.eventually(func() error {
		files, err := filepath.Glob(filepath.Join(r.mysql.Dir, "data", "binlog.0*"))
		if err != nil || len(files) == 1 {
			return err
		}
		r.exec("PURGE BINARY LOGS TO '" + filepath.Base(files[len(files)-1]) + "'")
		return fmt.Errorf("%d binlogs remain", len(files))
	})
}

// useConfig takes a file of the case's folder, or else the one of that name that all cases share.
func (r *caseRun) useConfig(name string) {
	text, err := os.ReadFile(filepath.Join(r.dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		text, err = os.ReadFile(filepath.Join(r.dir, "..", name))
	}
	must(r.t, err)
	r.configure(caseSettings + r.expand(string(text)))
	var config struct{ Caches []*caseCache }
	must(r.t, yaml.Unmarshal(text, &config))
	for _, c := range config.Caches {
		for _, earlier := range r.caches {
			if earlier.Name == c.Name {
				c.filled, c.sweeps = earlier.filled, earlier.sweeps
			}
		}
	}
	r.caches = config.Caches
}

func (r *caseRun) startDaemon() {
	first := r.daemon == nil
	r.daemon = r.start()
	for _, c := range r.caches {
		c.sweeps = 0
	}
	r.stale = r.stale || first
}

func (r *caseRun) defineRows(argument string) {
	caches, query := caseCut(argument)
	for name := range strings.SplitSeq(caches, ",") {
		r.rows[name] = query
	}
}

func (r *caseRun) rowsQuery(c *caseCache) string {
	return cmp.Or(r.rows[c.Name], r.rows["*"], caseDefaultRows)
}

func (r *caseRun) addOther(pair string) {
	key, value := caseCut(pair)
	r.set(key, value, 0)
	r.others[key] = value
}

func (r *caseRun) forgetCheckpoint() {
	keys, err := r.redis.Keys(r.ctx, "cachesync:*").Result()
	must(r.t, err)
	must(r.t, r.redis.Del(r.ctx, keys...).Err())
}

// caseMetric reads one cache's series from /metrics.
func caseMetric(t testing.TB, daemon *harness.Daemon, name, cache string) float64 {
	t.Helper()
	_, page := daemon.Get("/metrics")
	_, rest, found := strings.Cut(page, fmt.Sprintf("\ncachesync_%s{cache=%q} ", name, cache))
	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(text, 64)
	if !found || err != nil {
		t.Fatalf("/metrics has no %s for %s:\n%s", name, cache, page)
	}
	return value
}

func (r *caseRun) expectMetric(argument string) {
	name, rest := caseCut(argument)
	cache, want := caseCut(rest)
	if got := fmt.Sprint(caseMetric(r.t, r.daemon, name, cache)); got != want {
		r.t.Fatalf("got %s", got)
	}
}

func (r *caseRun) expectLogged(text string) {
	if !strings.Contains(r.daemon.Log(), text) {
		r.t.Fatal("the daemon has not logged that")
	}
}

func (r *caseRun) expectNoStart(text string) {
	if result := r.run("run"); result.ExitCode != 2 || !strings.Contains(result.Stderr, text) {
		r.t.Fatalf("got %s", result)
	}
}
