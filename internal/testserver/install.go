package testserver

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/gofrs/flock"
)

// cachedDir returns a directory in the user's cache that fill has filled, now or in an earlier
// run. Processes take turns, and what an interrupted fill left is thrown away.
func cachedDir(ctx context.Context, name string, fill func(dir string) error) (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	dir := filepath.Join(cache, "cachesync", "testserver", name)
	if err := os.MkdirAll(filepath.Dir(dir), 0o755); err != nil {
		return "", err
	}
	lock := flock.New(dir + ".lock")
	if _, err := lock.TryLockContext(ctx, 50*time.Millisecond); err != nil {
		return "", fmt.Errorf("lock %s: %w", dir, err)
	}
	defer func() { _ = lock.Close() }()

	complete := filepath.Join(dir, ".complete")
	if _, err := os.Stat(complete); err == nil {
		return dir, nil
	}
	if err := os.RemoveAll(dir); err != nil {
		return "", err
	}
	if err := fill(dir); err != nil {
		return "", err
	}
	return dir, os.WriteFile(complete, nil, 0o644)
}

func installFromConda(ctx context.Context, p product) (program, error) {
	dir, err := cachedDir(ctx, "conda-"+strings.ReplaceAll(p.conda, "=", "-"), func(dir string) error {
		micromamba, err := exec.LookPath("micromamba")
		if err != nil {
			return err
		}
		announce("Installing %s from conda-forge into %s, once.", p.title, dir)
		_, err = run(exec.CommandContext(ctx, micromamba, "create", "--yes", "--quiet", "--prefix", dir,
			"--override-channels", "--channel", "conda-forge", p.conda))
		return err
	})
	return program{path: filepath.Join(dir, "bin", p.binary)}, err
}

// installFromDebian unpacks packages instead of installing them, which needs no root and starts
// no system service.
func installFromDebian(ctx context.Context, p product) (program, error) {
	dir, err := cachedDir(ctx, "debian-"+p.debian, func(dir string) error {
		if _, err := exec.LookPath("apt-get"); err != nil {
			return err
		}
		announce("Unpacking Debian's %s into %s, once.", p.debian, dir)
		return unpackDebian(ctx, p.debian, dir)
	})
	if err != nil {
		return program{}, err
	}
	paths, _ := filepath.Glob(filepath.Join(dir, "usr", "*bin", p.binary))
	if len(paths) == 0 {
		return program{}, fmt.Errorf("%s holds no %s", dir, p.binary)
	}
	libraries, _ := filepath.Glob(filepath.Join(dir, "usr", "lib", "*-linux-*"))
	older, _ := filepath.Glob(filepath.Join(dir, "lib", "*-linux-*"))
	return program{path: paths[0], env: []string{"LD_LIBRARY_PATH=" + strings.Join(append(libraries, older...), ":")}}, nil
}

// unpackDebian extracts a package, and those of its dependencies that the machine lacks, into dir.
func unpackDebian(ctx context.Context, name, dir string) error {
	scratch, remove, err := TempDir("apt")
	if err != nil {
		return err
	}
	defer remove()
	// Package lists of our own: the machine's may be missing or old, and only root can update them.
	lists := filepath.Join(scratch, "lists")
	if err := errors.Join(os.MkdirAll(filepath.Join(lists, "partial"), 0o755), os.MkdirAll(dir, 0o755)); err != nil {
		return err
	}
	apt := func(args ...string) (string, error) {
		cmd := exec.CommandContext(ctx, "apt-get", append([]string{"-o", "Dir::State::Lists=" + lists, "-o", "Dir::Cache=" + scratch}, args...)...)
		cmd.Dir = scratch
		return run(cmd)
	}
	if _, err := apt("update"); err != nil {
		return err
	}
	plan, err := apt("install", "--simulate", "--no-install-recommends", name)
	if err != nil {
		return err
	}
	download := []string{"download"}
	for _, match := range regexp.MustCompile(`(?m)^Inst (\S+)`).FindAllStringSubmatch(plan, -1) {
		download = append(download, match[1])
	}
	if _, err := apt(download...); err != nil {
		return err
	}
	archives, _ := filepath.Glob(filepath.Join(scratch, "*.deb"))
	for _, archive := range archives {
		if _, err := run(exec.CommandContext(ctx, "dpkg", "--extract", archive, dir)); err != nil {
			return err
		}
	}
	return nil
}
