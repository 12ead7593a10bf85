package testserver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
)

// conda-forge's prometheus holds only the server.
var promtool = product{title: "promtool", binary: "promtool", banner: `promtool, version`, debian: "prometheus"}

// Promtool runs Prometheus's promtool, installed if need be, and returns its output.
func Promtool(ctx context.Context, args ...string) (string, error) {
	p, err := promtool.find(ctx)
	if err != nil {
		return "", err
	}
	return run(p.command(ctx, args...))
}

// Chromium runs a headless browser with an empty profile, and returns its standard output.
// The browser resolves no name, so it reaches only 127.0.0.1.
func Chromium(ctx context.Context, args ...string) (string, error) {
	path, err := findChromium()
	if err != nil {
		return "", err
	}
	profile, remove, err := TempDir("chromium")
	if err != nil {
		return "", err
	}
	defer remove()
	flags := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--disable-extensions", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--user-data-dir=" + profile,
	}
	if os.Geteuid() == 0 { // as root it does not start otherwise
		flags = append(flags, "--no-sandbox")
	}
	output, err := exec.CommandContext(ctx, path, slices.Concat(flags, args)...).Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return "", fmt.Errorf("%s: %w", path, errors.Join(err, outputError(exit.Stderr)))
	}
	return string(output), err
}

// findChromium installs nothing: unlike a server, a browser does not run from an unpacked package.
func findChromium() (string, error) {
	for _, name := range []string{os.Getenv("CACHESYNC_TEST_CHROMIUM"), "chromium", "chromium-browser", "google-chrome"} {
		if path, err := exec.LookPath(name); err == nil {
			return path, nil
		}
	}
	return "", errors.New("no chromium on PATH: install it, as with `apt-get install chromium`, or set $CACHESYNC_TEST_CHROMIUM to its path")
}
