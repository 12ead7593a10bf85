//go:build dist

package integration

import (
	"debug/elf"
	"debug/macho"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/cachesync/cachesync/internal/harness"
	"github.com/cachesync/cachesync/internal/testserver"
)

// These tests read what `make dist` left in dist/. Run them with `make test-dist`.

func TestPackageArchives(t *testing.T) {
	archives := builtPackages(t, "*.tar.gz")
	packageTool(t, "../dist", nil, "sha256sum", "--check", "SHA256SUMS")
	for _, archive := range archives {
		dir := t.TempDir()
		packageTool(t, dir, nil, "tar", "--strip-components=1", "-xzf", archive)
		binary, arm := filepath.Join(dir, "cachesync"), strings.Contains(filepath.Base(archive), "_arm64")
		if strings.Contains(filepath.Base(archive), "_darwin_") {
			file, err := macho.Open(binary)
			must(t, err)
			if (file.Cpu == macho.CpuArm64) != arm {
				t.Errorf("%s is for %s", archive, file.Cpu)
			}
			continue
		}
		file, err := elf.Open(binary)
		must(t, err)
		if (file.Machine == elf.EM_AARCH64) != arm || file.Section(".interp") != nil {
			t.Errorf("%s is for %s, or is not static", archive, file.Machine)
		}
		if arm == (runtime.GOARCH == "arm64") {
			runPackagedJob(t, filepath.Join(dir, "examples/cachesync.yaml"), binary, "run", "--config", filepath.Join(dir, "examples/cachesync.yaml"))
		}
	}
}

// TestPackageDeb unpacks the package instead of installing it, and runs the unit's own command line.
func TestPackageDeb(t *testing.T) {
	root := t.TempDir()
	packageTool(t, root, nil, "dpkg-deb", "--raw-extract", builtPackages(t, "*_"+runtime.GOARCH+".deb")[0], ".")
	expectText(t, packageTool(t, root, nil, "cat", "DEBIAN/conffiles"), "/etc/cachesync/cachesync.yaml\n", "/etc/cachesync/environment\n")
	for _, script := range []string{"postinst", "prerm", "postrm"} {
		packageTool(t, root, nil, "sh", "-n", "DEBIAN/"+script)
	}
	unit := packageTool(t, root, nil, "cat", "lib/systemd/system/cachesync.service")
	command := strings.Fields(regexp.MustCompile(`(?m)^ExecStart=(.*)`).FindStringSubmatch(unit)[1])
	for i, word := range command {
		if filepath.IsAbs(word) {
			command[i] = root + word
		}
	}
	runPackagedJob(t, root+"/etc/cachesync/cachesync.yaml", command...)
}

// TestPackageGoInstall has git serve the module's path from this checkout. Its dependencies come
// from the module cache, so nothing is asked of the network.
func TestPackageGoInstall(t *testing.T) {
	checkout, err := filepath.Abs("..")
	must(t, err)
	ask := func(command ...string) string { return strings.TrimSpace(packageTool(t, checkout, nil, command...)) }
	ask("go", "mod", "download")
	module, home := ask("go", "list", "-m"), t.TempDir()
	packageTool(t, home, []string{
		"GOBIN=" + home, "GOMODCACHE=" + filepath.Join(home, "modules"), "GOFLAGS=-modcacherw -trimpath", "CGO_ENABLED=0",
		"GONOPROXY=" + module, "GOPROXY=file://" + ask("go", "env", "GOMODCACHE") + "/cache/download", "GOSUMDB=off",
		"GIT_ALLOW_PROTOCOL=file", "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://" + checkout + ".insteadOf", "GIT_CONFIG_VALUE_0=https://" + module,
	}, "go", "install", module+"/cmd/cachesync@"+ask("git", "rev-parse", "HEAD"))
	config := filepath.Join(home, "cachesync.yaml")
	ask("cp", "examples/cachesync.yaml", config)
	runPackagedJob(t, config, filepath.Join(home, "cachesync"), "run", "--config", config)
}

func builtPackages(t *testing.T, pattern string) []string {
	t.Helper()
	pattern, err := filepath.Abs("../dist/" + pattern)
	must(t, err)
	paths, _ := filepath.Glob(pattern)
	if len(paths) == 0 {
		t.Fatalf("no %s: run `make dist` first", pattern)
	}
	return paths
}

func packageTool(t *testing.T, dir string, env []string, command ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), command[0], command[1:]...)
	cmd.Dir, cmd.Env = dir, append(os.Environ(), env...)
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %v\n%s", command, err, output)
	}
	return string(output)
}

// runPackagedJob points the sample config at test servers, and runs command as a daemon in an empty
// directory with nothing but the password in its environment.
func runPackagedJob(t *testing.T, config string, command ...string) {
	t.Helper()
	e := newShop(t, 10)
	sample, err := os.ReadFile(config)
	must(t, err)
	must(t, os.WriteFile(config, []byte(strings.NewReplacer(
		"127.0.0.1:3306)/shop", e.mysql.Addr+")/"+e.database, "shop.products", e.database+".products",
		"127.0.0.1:6379", e.redisServer.Addr, "127.0.0.1:9464", e.app.Listen,
	).Replace(string(sample))), 0o600))

	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.Env, cmd.Stderr = t.TempDir(), []string{"MYSQL_PASSWORD=cdc"}, t.Output()
	process, err := testserver.StartProcess(cmd)
	must(t, err)
	defer process.Kill()
	daemon := &harness.Daemon{Process: process, URL: "http://" + e.app.Listen}
	e.eventually(answers(daemon, "/readyz", http.StatusOK), answers(daemon, "/page.js", http.StatusOK), e.holdsProducts(1, 10, "10.00"))
	e.exec("UPDATE products SET price = 12.50")
	e.eventually(e.holdsProducts(1, 10, "12.50"))
	must(t, daemon.Stop())
}
