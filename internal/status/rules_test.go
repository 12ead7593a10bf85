package status

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/cachesync/cachesync/internal/testserver"
)

func readDeployed(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(filepath.Join("../../deploy", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestAlertRules(t *testing.T) {
	if _, err := testserver.Promtool(t.Context(), "test", "rules", "../../deploy/prometheus/alerts_test.yml"); err != nil {
		t.Error(err)
	}
	tests := readDeployed(t, "prometheus/alerts_test.yml")
	for _, alert := range regexp.MustCompile(`alert: (\w+)`).FindAllStringSubmatch(readDeployed(t, "prometheus/alerts.yml"), -1) {
		if !strings.Contains(tests, "alertname: "+alert[1]+"\n") {
			t.Errorf("no test makes %s fire", alert[1])
		}
	}
}

func TestDashboardQueriesParse(t *testing.T) {
	var dashboard struct {
		Panels []struct{ Targets []struct{ Expr string } }
	}
	text := strings.NewReplacer("$__rate_interval", "1m", "$__range", "1h").Replace(readDeployed(t, "grafana/dashboard.json"))
	if err := json.Unmarshal([]byte(text), &dashboard); err != nil {
		t.Fatal(err)
	}
	rules := "groups:\n- name: dashboard\n  rules:\n"
	for i, panel := range dashboard.Panels {
		for j, target := range panel.Targets {
			rules += fmt.Sprintf("  - {record: query%d_%d, expr: %q}\n", i, j, target.Expr)
		}
	}
	path := filepath.Join(t.TempDir(), "rules.yml")
	if err := os.WriteFile(path, []byte(rules), 0o600); err != nil {
		t.Fatal(err)
	}
	if output, err := testserver.Promtool(t.Context(), "check", "rules", path); err != nil || strings.Contains(output, " 0 rules") {
		t.Error(output, err)
	}
}
