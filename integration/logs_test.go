package integration

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"
)

func TestLogIsJSONOffATerminal(t *testing.T) {
	t.Parallel()
	e := newShop(t, 1)
	e.configureProducts("bloom: {error_rate: 0.001}, " + warmTop(1, ""))
	daemon := e.start()
	// An outage makes the libraries speak, and they must use the same log.
	e.redisServer.Stop()
	e.exec("UPDATE products SET price = 11")
	e.eventually(answers(daemon, "/readyz", http.StatusServiceUnavailable))
	must(t, e.redisServer.Restart(e.ctx))
	e.eventually(answers(daemon, "/readyz", http.StatusOK))
	must(t, daemon.Stop())

	log := daemon.Log()
	if log == "" || strings.Contains(log, "cdc:cdc") {
		t.Error("the log is empty or shows the password")
	}
	for line := range strings.Lines(log) {
		var entry struct{ Level, Message string }
		if err := json.Unmarshal([]byte(line), &entry); err != nil || entry.Level == "" || entry.Message == "" {
			t.Errorf("not a JSON entry with a level and a message: %s", line)
		}
	}
}
