package integration

import (
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/cachesync/cachesync/internal/harness"
	"github.com/cachesync/cachesync/sync/lease"
)

func TestStandbyTakesOver(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			t.Parallel()
			e := newShop(t, eachKindCount)
			leader := e.startWithBystander()
			standby := e.launchStandby()
			e.now(answers(standby, "/healthz", http.StatusOK))

			leader.Signal(signal)
			leader.Wait()
			holder, err := lease.Read(e.ctx, e.redis, e.database)
			must(t, err)
			if signal == syscall.SIGTERM && holder != nil && holder.PID == leader.PID() {
				t.Error("the leader left without handing the lease over")
			}
			e.repriceAll("11")
			harness.Within(t, 3*5*time.Second, e.holdsProducts(1, eachKindCount, "11.00")) // 5 s, on a busy machine
			e.eventually(answers(standby, "/readyz", http.StatusOK))
			e.now(append(e.eachKindShows("11.00"), e.wasNotSwept())...)
		})
	}
}

// The old leader wakes with an old change in its socket.
func TestFrozenLeaderWritesNothingWhenItWakes(t *testing.T) {
	t.Parallel()
	e := newShop(t, eachKindCount)
	leader := e.startWithBystander()
	standby := e.launchStandby()
	var oldWriter string
	for client := range strings.Lines(e.redis.ClientList(e.ctx).Val()) {
		if strings.Contains(client, "name=cachesync-writer") {
			oldWriter = strings.Fields(client)[0] + " "
		}
	}

	leader.Signal(syscall.SIGSTOP)
	e.repriceAll("11")
	e.eventually(answers(standby, "/readyz", http.StatusOK))
	if clients := e.redis.ClientList(e.ctx).Val(); oldWriter == "" || strings.Contains("\n"+clients, "\n"+oldWriter) {
		t.Errorf("the old writer's connection %q must be closed:\n%s", oldWriter, clients)
	}
	e.repriceAll("12")
	e.wait()
	must(t, e.redis.ConfigResetStat(e.ctx).Err())

	leader.Signal(syscall.SIGCONT)
	e.eventually(isUnreadyFor(leader, "standby"))
	e.now(e.holdsProducts(1, eachKindCount, "12.00"))
	if stats := e.redis.Info(e.ctx, "commandstats").Val(); strings.Contains(stats, "cmdstat_psetex") {
		t.Errorf("a value was written after the leader woke:\n%s", stats)
	}
}

func TestNameHeldByAnotherJob(t *testing.T) {
	t.Parallel()
	e := newShop(t, eachKindCount)
	leader := e.startWithBystander()

	otherSource := newShop(t, 1, onRedis(e.redisServer))
	otherSource.configure("name: " + e.database + "\n" + cacheOfEachKind)
	if result := otherSource.run("run"); result.ExitCode != 2 || !strings.Contains(result.Stderr, "another source") {
		t.Errorf("a daemon with another source must be refused: %s", result)
	}

	otherCaches := e.secondInstallation()
	otherCaches.configure(`caches: [{name: list, table: products, key: "list:{category_id}"}]`)
	daemon := otherCaches.launch()
	e.eventually(answers(daemon, "/healthz", http.StatusServiceUnavailable))
	if _, body := daemon.Get("/healthz"); !strings.Contains(body, "other caches") {
		t.Errorf("/healthz must name the conflict: %s", body)
	}
	e.repriceAll("11")
	e.eventually(append(e.eachKindShows("11.00"), e.wasNotSwept())...)

	must(t, leader.Stop()) // as in a rolling change of config
	e.eventually(answers(daemon, "/healthz", http.StatusOK), answers(daemon, "/readyz", http.StatusOK))
}
