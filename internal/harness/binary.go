package harness

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"

	"github.com/cachesync/cachesync/internal/testserver"
)

// Binary returns the path of cachesync: $CACHESYNC_BIN, or else one built from this checkout on
// the first call, with the race detector if the caller has it.
var Binary = sync.OnceValues(func() (string, error) {
	if path := os.Getenv("CACHESYNC_BIN"); path != "" {
		return filepath.Abs(path)
	}
	return Build(context.Background(), "cmd/cachesync")
})

// Build compiles the program in a directory of this checkout, which may be a module of its own.
// The result is removed when this process ends.
func Build(ctx context.Context, dir string) (string, error) {
	goMod, err := exec.CommandContext(ctx, "go", "env", "GOMOD").Output()
	if err != nil {
		return "", fmt.Errorf("find the checkout with `go env GOMOD`: %w", err)
	}
	target, _, err := testserver.TempDir("bin")
	if err != nil {
		return "", err
	}
	path := filepath.Join(target, filepath.Base(dir))
	build := exec.CommandContext(ctx, "go", "build", fmt.Sprint("-race=", raceDetectorOn()), "-buildvcs=false", "-o", path, ".")
	build.Dir = filepath.Join(filepath.Dir(strings.TrimSpace(string(goMod))), dir)
	if output, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build %s: %w\n%s", dir, err, output)
	}
	return path, nil
}

func raceDetectorOn() bool {
	info, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
}
