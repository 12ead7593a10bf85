package testserver

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
)

// product is one kind and version of server, and the packages that hold it.
type product struct {
	title  string
	binary string
	banner string // a pattern for the output of --version
	conda  string // a conda-forge package, if there is one
	debian string // a Debian package, if there is one
}

// family is the products that can play one role.
type family struct {
	variable  string // the environment variable that picks the version when the caller does not
	preferred string
	versions  map[string]product
	standIns  []product // used in this order when no version was asked and the preferred one cannot be had
}

var mariaDB = product{title: "MariaDB", binary: "mariadbd", banner: `MariaDB`, debian: "mariadb-server-core"}

var mysqlFamily = family{
	variable:  "CACHESYNC_TEST_MYSQL",
	preferred: "8.4",
	versions: map[string]product{
		"5.7":     {title: "MySQL 5.7", binary: "mysqld", banner: `Ver 5\.7\.`, conda: "mysql=5.7"},
		"8.0":     {title: "MySQL 8.0", binary: "mysqld", banner: `Ver 8\.0\.`, conda: "mysql-server=8.0.33"},
		"8.4":     {title: "MySQL 8.4", binary: "mysqld", banner: `Ver 8\.4\.`, conda: "mysql-server=8.4"},
		"9.6":     {title: "MySQL 9.6", binary: "mysqld", banner: `Ver 9\.6\.`, conda: "mysql-server=9.6"},
		"mariadb": mariaDB,
	},
	standIns: []product{{title: "any MySQL", binary: "mysqld", banner: `Ver (5\.7|8|9)\.`}, mariaDB},
}

var redisFamily = family{
	variable:  "CACHESYNC_TEST_REDIS",
	preferred: "8",
	versions: map[string]product{
		"6.2":     {title: "Redis 6.2", binary: "redis-server", banner: `Redis server v=6\.2\.`, conda: "redis-server=6.2"},
		"7":       {title: "Redis 7", binary: "redis-server", banner: `Redis server v=7\.`, conda: "redis-server=7"},
		"8":       {title: "Redis 8", binary: "redis-server", banner: `Redis server v=8\.`, conda: "redis-server=8"},
		"valkey":  {title: "Valkey", binary: "valkey-server", banner: `v=`, conda: "valkey-server"},
		"kvrocks": {title: "Kvrocks", binary: "kvrocks", banner: `kvrocks`, conda: "kvrocks"},
	},
	standIns: []product{{title: "any Redis", binary: "redis-server", banner: `v=(6\.2|[7-9]|\d\d)\.`, debian: "redis-server"}},
}

// program is a server's executable.
type program struct {
	path   string
	banner string
	env    []string // what it needs beside our own environment
}

func (p program) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, p.path, args...)
	cmd.Env = append(os.Environ(), p.env...)
	return cmd
}

// found remembers programs by family and version, so that a stand-in is announced once.
var found = struct {
	sync.Mutex
	programs map[[2]string]program
}{programs: map[[2]string]program{}}

func (f family) find(ctx context.Context, version string) (program, error) {
	if version == "" {
		version = os.Getenv(f.variable)
	}
	found.Lock()
	defer found.Unlock()
	key := [2]string{f.variable, version}
	if p, ok := found.programs[key]; ok {
		return p, nil
	}
	p, err := f.search(ctx, version)
	if err == nil {
		found.programs[key] = p
	}
	return p, err
}

func (f family) search(ctx context.Context, version string) (program, error) {
	if version != "" {
		wanted, ok := f.versions[version]
		if !ok {
			known := strings.Join(slices.Sorted(maps.Keys(f.versions)), ", ")
			return program{}, fmt.Errorf("unknown server version %q: use one of %s (see $%s)", version, known, f.variable)
		}
		return wanted.find(ctx)
	}
	preferred := f.versions[f.preferred]
	p, err := preferred.find(ctx)
	if err == nil || ctx.Err() != nil {
		return p, err
	}
	problems := []error{err}
	for _, standIn := range f.standIns {
		if p, err = standIn.find(ctx); err == nil {
			announce("%v\nUsing this instead: %s", problems[0], p.banner)
			return p, nil
		}
		problems = append(problems, err)
	}
	return program{}, errors.Join(problems...)
}

// find takes the product from the machine, or else installs it.
func (p product) find(ctx context.Context) (program, error) {
	// Debian puts servers in /usr/sbin, which only root has on PATH.
	for _, dir := range append(filepath.SplitList(os.Getenv("PATH")), "/usr/sbin") {
		if !filepath.IsAbs(dir) {
			continue
		}
		if candidate, err := p.identify(ctx, program{path: filepath.Join(dir, p.binary)}); err == nil {
			return candidate, nil
		}
	}
	install, remedy := installFromConda, "install micromamba, which fetches "+p.conda+" from conda-forge"
	switch {
	case p.debian != "":
		install, remedy = installFromDebian, "install the package "+p.debian
	case p.conda == "":
		return program{}, fmt.Errorf("%s: no fitting %s on PATH", p.title, p.binary)
	}
	candidate, err := install(ctx, p)
	if err == nil {
		candidate, err = p.identify(ctx, candidate)
	}
	if err != nil {
		return program{}, fmt.Errorf("cannot get %s: put its %s on PATH, or %s (%w)", p.title, p.binary, remedy, err)
	}
	return candidate, nil
}

// identify fills in the candidate's banner, or fails if it is another product.
func (p product) identify(ctx context.Context, candidate program) (program, error) {
	banner, err := run(candidate.command(ctx, "--version"))
	if err != nil {
		return program{}, err
	}
	candidate.banner = strings.TrimSpace(banner)
	if !regexp.MustCompile(p.banner).MatchString(banner) {
		return program{}, fmt.Errorf("found %s", candidate.banner)
	}
	return candidate, nil
}

// run returns a command's output, which is part of the error if it fails.
func run(cmd *exec.Cmd) (string, error) {
	output, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w", filepath.Base(cmd.Path), errors.Join(err, outputError(output)))
	}
	return string(output), nil
}

func outputError(output []byte) error {
	if text := strings.TrimSpace(string(output)); text != "" {
		return errors.New(text)
	}
	return nil
}

func announce(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }
