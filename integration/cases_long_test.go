//go:build long && linux

package integration

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/cachesync/cachesync/internal/harness"
)

// Run it without -race, which multiplies the daemon's memory.
func TestTenMillionRowTransactionFitsIn100MB(t *testing.T) {
	const rows, step, limit = 10_000_000, 100_000, 100_000_000
	e := newEnv(t, onMySQL(ownMySQL(t, "--innodb-buffer-pool-size=1G", "--loose-innodb-redo-log-capacity=1G")))
	e.exec("CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20)); CREATE TABLE steps (n INT PRIMARY KEY)")
	e.exec("INSERT INTO steps SELECT n FROM " + harness.Sequence(1, step))
	e.configure(`audit: {rate: 0}
		caches: [{name: del, table: t, key: "del:{id}", bloom: {error_rate: 0.01}},
		  {name: ref, table: t, key: "ref:{id}", on_change: refresh, columns: [v]}]`)
	daemon := e.start()
	var opaque []string
	for id := step; id <= rows; id += step {
		opaque = append(opaque, fmt.Sprint("del:", id))
		e.set(fmt.Sprint("del:", id), caseNullMarker, time.Hour)
		e.set(fmt.Sprint("ref:", id), caseNullMarker, time.Hour)
	}

	var transaction strings.Builder
	for first := 0; first < rows; first += step {
		fmt.Fprintf(&transaction, "INSERT INTO t SELECT %d + n, 'inserted' FROM steps;", first)
	}
	e.exec("BEGIN;" + transaction.String() + "COMMIT")
	committed := time.Now()
	harness.Within(t, 20*time.Minute, func() error {
		_, err := e.app.Output(e.ctx, "wait", "--timeout", "1m")
		return err
	})
	took := time.Since(committed)

	e.now(e.gone(opaque...), e.filterPasses("del", opaque...))
	for id := step; id <= rows; id += step {
		e.now(e.holds(fmt.Sprint("ref:", id), `{"v":"inserted"}`))
	}
	e.eventually(e.filterRejects("del", harness.Keys("del:%d", 2*rows, 2*rows+999)...))
	peak, filter := peakResidentBytes(t, daemon), int(caseMetric(t, daemon, "filter_bytes", "del"))
	t.Logf("in Redis %s after the commit; peak RSS %d MB, of which the filter is %d MB", took.Round(time.Second), peak/1e6, filter/1e6)
	if peak-filter > limit {
		t.Errorf("the daemon took more than %d MB beside its filter", limit/1_000_000)
	}
}

func TestTwoThousandLargeRowsFitIn100MB(t *testing.T) { expectBoundedMemoryInAStall(t, 2000) }

func peakResidentBytes(t *testing.T, daemon *harness.Daemon) int {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", daemon.PID()))
	must(t, err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	var kibibytes int
	_, err = fmt.Sscan(rest, &kibibytes)
	must(t, err)
	return kibibytes << 10
}
