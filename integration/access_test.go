package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/cachesync/cachesync/internal/testserver"
)

var (
	documentedACL = regexp.MustCompile("(?s)ACL SETUSER cachesync (.*?)```")
	sentinelACL   = regexp.MustCompile("On the sentinels, the user needs `(.*?)`")
)

func (e *env) inManual(pattern *regexp.Regexp) string {
	e.t.Helper()
	manual, err := os.ReadFile("../docs/operations.md")
	must(e.t, err)
	return string(pattern.FindSubmatch(manual)[1])
}

// useDocumentedACL has the config log in as the user of the manual, with this test's name and keys.
func (e *env) useDocumentedACL(nodes ...*testserver.Redis) {
	e.t.Helper()
	e.grant(strings.NewReplacer("cachesync:shop:", "cachesync:"+e.database+":", "~product:*", "~product:* ~opaque:* ~hot:*", "PASSWORD", "acl-secret").
		Replace(e.inManual(documentedACL)), nodes...)
	e.redisURL = strings.Replace(e.redisURL, "//", "//cachesync:acl-secret@", 1)
}

func (e *env) grant(rules string, nodes ...*testserver.Redis) {
	e.t.Helper()
	for _, node := range nodes {
		for rule := range strings.FieldsSeq(rules) {
			// Older servers lack some of the commands.
			if err := node.Client.Do(e.ctx, "ACL", "SETUSER", "cachesync", rule).Err(); err != nil && !strings.Contains(err.Error(), "Unknown command") {
				e.t.Fatal(rule, err)
			}
		}
	}
}

func newCertificates(t *testing.T) *testserver.Certificates {
	t.Helper()
	certs, err := testserver.WriteCertificates(t.TempDir())
	must(t, err)
	return &certs
}

// expectNothingDenied also finds the refusals that the daemon has worked around.
func (e *env) expectNothingDenied(nodes ...*testserver.Redis) {
	e.t.Helper()
	for _, node := range nodes {
		denials, err := node.Client.Do(e.ctx, "ACL", "LOG").Slice()
		must(e.t, err)
		for _, denial := range denials {
			e.t.Errorf("the documented ACL denied: %.120s", fmt.Sprint(denial))
		}
	}
}

func TestEveryFeatureWithTheSmallestACL(t *testing.T) {
	t.Parallel()
	e := newShop(t, eachKindCount)
	e.useDocumentedACL(e.redisServer)
	must(t, e.startWithBystander().Stop())
	e.start()
	e.useEveryFeature()
	e.expectNothingDenied(e.redisServer)
}

func TestTLSWithAPrivateCAAndRotatedPasswords(t *testing.T) {
	t.Parallel()
	certs, strangers := newCertificates(t), newCertificates(t)
	e := newShop(t, eachKindCount,
		onMySQL(ownMySQL(t, "--ssl-ca="+certs.CA, "--ssl-cert="+certs.ServerCert, "--ssl-key="+certs.ServerKey)),
		onRedis(testserver.NewRedis(t, testserver.RedisOptions{TLS: certs})))

	const mysqlPassword = "p@ss:/word#1"
	e.exec("ALTER USER cdc IDENTIFIED BY '" + mysqlPassword + "' REQUIRE X509")
	e.app.Env = []string{"MYSQL_PASSWORD=" + mysqlPassword}
	setRedisPassword := func(password string) {
		must(t, os.WriteFile(filepath.Join(e.app.Dir, "redis.secret"), []byte(password+"\n"), 0o600))
		must(t, e.redis.Do(e.ctx, "ACL", "SETUSER", "sync", "resetpass", ">"+password, "on", "allkeys", "allchannels", "allcommands").Err())
	}
	setRedisPassword("first-secret")
	trusting := func(ca string) string {
		client := *certs
		client.CA = ca
		return client.ClientSettings()
	}
	configure := func(mysqlCA, redisCA string) {
		must(t, e.app.WriteConfig(fmt.Sprintf(`
			mysql: {dsn: "cdc@tcp(%s)/%s", password: "${MYSQL_PASSWORD}", tls: %s}
			redis: {url: "rediss://sync@%s", password_file: redis.secret, tls: %s}
			%s`, e.mysql.Addr, e.database, trusting(mysqlCA), e.redisServer.Addr, trusting(redisCA), cacheOfEachKind)))
	}

	for section, cas := range map[string][2]string{"mysql": {strangers.CA, certs.CA}, "redis": {certs.CA, strangers.CA}} {
		configure(cas[0], cas[1])
		if result := e.run("verify"); result.ExitCode != 2 || !strings.Contains(result.Stderr, section+".tls.ca_file") {
			t.Errorf("a certificate of %s from another CA must be refused: %s", section, result)
		}
	}

	configure(certs.CA, certs.CA)
	daemon := e.start()
	setRedisPassword("second-secret")
	must(t, e.redis.ClientKillByFilter(e.ctx, "USER", "sync").Err())
	e.repriceAll("11")
	e.wait()
	e.now(e.eachKindShows("11.00")...)
	if log := daemon.Log(); strings.Contains(log, mysqlPassword) || strings.Contains(log, "-secret") {
		t.Error("a password is in the log")
	}
}
