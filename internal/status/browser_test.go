package status

import (
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"github.com/rs/zerolog"

	engine "github.com/cachesync/cachesync/sync"
)

func TestOnLoopbackThePageAnswersOnlyLocalNames(t *testing.T) {
	monitor := NewMonitor(engine.New(engine.Options{}, zerolog.Nop()), "test")
	for _, c := range []struct {
		bound, host string
		refused     bool
	}{
		{"127.0.0.1:9464", "127.0.0.1:9464", false},
		{"127.0.0.1:9464", "LocalHost:8000", false}, // through a tunnel
		{"127.0.0.1:9464", "configured.test:9464", false},
		{"[::1]:9464", "[::1]:9464", false},
		{"127.0.0.1:9464", "foreign.test:9464", true},
		{"127.0.0.1:9464", "localhost.foreign.test", true},
		{"[::1]:9464", "127.0.0.1.foreign.test", true},
		{"0.0.0.0:9464", "foreign.test:9464", false},
	} {
		handler := NewServer(monitor, "configured.test:9464", net.TCPAddrFromAddrPort(netip.MustParseAddrPort(c.bound))).Handler
		for path, guarded := range map[string]bool{"/": true, "/page.js": true, "/status.json": true, "/metrics": false, "/healthz": false} {
			answer := httptest.NewRecorder()
			handler.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "http://"+c.host+path, nil))
			want := http.StatusOK
			if guarded && c.refused {
				want = http.StatusForbidden
			}
			if answer.Code != want {
				t.Errorf("%s%s on %s: %d, want %d", c.host, path, c.bound, answer.Code, want)
			}
			if policy := answer.Header().Get("Content-Security-Policy"); guarded && !c.refused && !strings.HasPrefix(policy, "default-src 'none'") {
				t.Errorf("%s has the policy %q", path, policy)
			}
		}
	}
}
