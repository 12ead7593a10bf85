package integration

import (
	"os"
	"strings"
	"testing"

	"github.com/cachesync/cachesync/internal/testserver"
)

func expectNoText(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			t.Errorf("%q should not be in:\n%s", part, text)
		}
	}
}

// expectExit runs a command that must end with this code, and returns its standard output.
func (e *env) expectExit(code int, args ...string) string {
	e.t.Helper()
	result := e.run(args...)
	if result.ExitCode != code {
		e.t.Fatalf("cachesync %v: want exit code %d: %s", args, code, result)
	}
	return result.Stdout
}

func (e *env) configText() string {
	e.t.Helper()
	text, err := os.ReadFile(e.app.ConfigPath())
	must(e.t, err)
	return string(text)
}

// Double quotes stand for backticks.
const awkwardSchema = `
	CREATE TABLE users (id INT PRIMARY KEY, email VARCHAR(80) UNIQUE, password_hash CHAR(60), apiToken CHAR(32) UNIQUE,
		passenger_count INT, deleted_at DATETIME NULL);
	CREATE TABLE users_by_email (slug VARCHAR(40) PRIMARY KEY);
	CREATE TABLE "order lines" (shop VARCHAR(9), code VARCHAR(9), n INT, "null" INT, "a: b #c" INT, "${HOME}" INT, "*" INT, "数量" INT,
		PRIMARY KEY (shop, code, n));
	CREATE TABLE order_lines (id BINARY(16) PRIMARY KEY, user_id INT, doc JSON, FOREIGN KEY (user_id) REFERENCES users (id) ON DELETE CASCADE);
	CREATE TABLE cachesync (day DATE, kind ENUM('a', 'b:c'), blob_id VARBINARY(9), PRIMARY KEY (day, kind, blob_id));
	CREATE TABLE "2024" (x DOUBLE PRIMARY KEY, "true" INT UNIQUE);
	CREATE TABLE events (at DATETIME, what TEXT);
	CREATE TABLE "a.b" (id INT PRIMARY KEY);
	CREATE TABLE braces ("{id}" INT PRIMARY KEY);
	CREATE VIEW names AS SELECT email FROM users;
	INSERT INTO users (id, email) VALUES (1, 'Ann@example.com')`

func TestInitDraftsAWorkingConfigForAnAwkwardSchema(t *testing.T) {
	t.Parallel()
	e := newEnv(t)
	e.exec(strings.ReplaceAll(awkwardSchema, `"`, "`"))
	output := e.mustRun("init", "--dsn", e.dsn, "--redis", e.redisURL, "--listen", e.app.Listen).Stdout
	expectText(t, output, "6 caches", "export MYSQL_PASSWORD", "password_hash", "events", "a.b", "braces")
	text := e.configText()
	expectText(t, text, "columns: [id, email, passenger_count, deleted_at]", "# soft_delete: deleted_at", ":{email|lower}")
	expectNoText(t, text, "cdc:cdc", "password_hash", "apiToken")

	e.app.Env = []string{"MYSQL_PASSWORD=cdc"}
	e.mustRun("check")
	// Every suggestion works once it is uncommented.
	uncomment := strings.NewReplacer("# - {", "- {", "# owns_", "owns_", "# soft_", "soft_", "# bloom:", "bloom:", "# warmup:", "warmup:")
	must(t, e.app.WriteConfig(uncomment.Replace(text)))
	e.start()
	e.set("users:1", "cached", 0)
	e.set("users_by_email:ann@example.com", "cached", 0)
	e.exec("UPDATE users SET passenger_count = 2")
	e.eventually(e.gone("users:1", "users_by_email:ann@example.com"))
}

func TestInitReadsTheEnvironmentAndOverwritesNothing(t *testing.T) {
	t.Parallel()
	e := newShop(t, 1)
	e.exec("CREATE TABLE other (id INT PRIMARY KEY)")
	must(t, e.redis.Do(e.ctx, "acl", "setuser", "app", "on", ">s3c/ret", "~*", "&*", "+@all").Err())
	e.app.Env = []string{
		"MYSQL_DSN=" + strings.Replace(e.dsn, "cdc:cdc", "cdc", 1), "MYSQL_PASSWORD=cdc",
		"REDIS_URL=" + strings.Replace(e.redisURL, "//", "//app:s3c%2Fret@", 1), "REDIS_PASSWORD=s3c/ret",
	}
	e.expectRefusal("init goods", "goods")
	printed := e.mustRun("init", "--stdout", "prod*").Stdout
	e.mustRun("init", "products")
	expectNoText(t, printed, "s3c", "other")
	e.mustRun("check")

	e.expectRefusal("init", "exists", "--config")
	if got := e.configText(); got != printed {
		t.Errorf("the config is\n%s\nwant\n%s", got, printed)
	}
}

func TestInitKeepsSentinelPasswordsOut(t *testing.T) {
	t.Parallel()
	e := newShop(t, 1)
	port, err := testserver.ReservePort()
	must(t, err)
	defer port.Release()
	url := "redis://:s3cret1@" + port.Addr + "/0?master_name=m&password=s3cret2"
	text := e.mustRun("init", "--stdout", "--dsn", e.dsn, "--redis", url, "--redis-mode", "sentinel").Stdout
	expectText(t, text, "redis://:${REDIS_SENTINEL_PASSWORD}@"+port.Addr+"/0?master_name=m", "password: ${REDIS_PASSWORD}")
	expectNoText(t, text, "s3cret")
}
