package integration

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/cachesync/cachesync/internal/harness"
)

func TestSampleConfigRuns(t *testing.T) {
	t.Parallel()
	e := newShop(t, 10)
	sample, err := os.ReadFile("../examples/cachesync.yaml")
	must(t, err)
	must(t, e.app.WriteConfig(strings.NewReplacer(
		"127.0.0.1:3306)/shop", e.mysql.Addr+")/"+e.database, "127.0.0.1:6379", e.redisServer.Addr, "shop.products", e.database+".products",
	).Replace(string(sample))))
	e.app.Env = []string{"MYSQL_PASSWORD=cdc"}
	e.start()
	e.now(e.holdsProducts(1, 10, "10.00"), e.neverExpires(productKeys(1, 10)...))
}

func TestDemoRuns(t *testing.T) {
	t.Parallel()
	binary, err := harness.Binary()
	must(t, err)
	demo, err := harness.Build(t.Context(), "examples/demo")
	must(t, err)
	cmd := exec.CommandContext(t.Context(), demo)
	cmd.Env = append(os.Environ(), "CACHESYNC_BIN="+binary)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	expectText(t, string(output), `"price":"51.90"`, `"price":"56.90"`, "absent product:7654321")
}
