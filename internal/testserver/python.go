package testserver

import (
	"context"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/cespare/xxhash/v2"
)

// What examples/python needs to run and to be linted: as conda-forge's packages, and as modules.
const (
	pythonPackages = "python=3.12 flask=3.1 redis-py=7 pymysql=1 mmh3=5 ruff=0.16 mypy=1.20 types-pymysql"
	pythonModules  = "flask, redis, pymysql, mmh3, ruff, mypy"
)

// Python returns the path of an interpreter for examples/python: the machine's python3 if it has
// the modules, or else one that is installed into the user's cache directory.
func Python(ctx context.Context) (string, error) {
	if exec.CommandContext(ctx, "python3", "-c", "import "+pythonModules).Run() == nil {
		return exec.LookPath("python3")
	}
	dir, err := cachedDir(ctx, fmt.Sprintf("conda-python-%x", xxhash.Sum64String(pythonPackages)), func(dir string) error {
		announce("Installing Python and its packages from conda-forge into %s, once.", dir)
		args := []string{"create", "--yes", "--quiet", "--prefix", dir, "--override-channels", "--channel", "conda-forge"}
		_, err := run(exec.CommandContext(ctx, "micromamba", append(args, strings.Fields(pythonPackages)...)...))
		return err
	})
	if err != nil {
		return "", fmt.Errorf("cannot get Python: put a python3 with %s on PATH, or install micromamba (%w)", pythonModules, err)
	}
	return filepath.Join(dir, "bin", "python3"), nil
}
