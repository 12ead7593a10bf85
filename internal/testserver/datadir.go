package testserver

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// fixedAtInit matches the flags that cannot change once a data directory exists.
var fixedAtInit = regexp.MustCompile(`^--(lower.case.table.names|innodb.page.size)`)

// copyEmptyData fills data from a cached, initialised directory: initialising takes seconds.
func (m *MySQL) copyEmptyData(ctx context.Context, data string) error {
	fixed := slices.DeleteFunc(slices.Clone(m.options.Args), func(arg string) bool { return !fixedAtInit.MatchString(arg) })
	recipe := sha256.Sum256(fmt.Append(nil, m.program.banner, lightFlags, fixed))
	empty, err := cachedDir(ctx, fmt.Sprintf("data-%s-%x", m.Version, recipe[:6]), func(dir string) error {
		flags := append(m.commonFlags(dir), fixed...)
		if m.IsMariaDB() {
			return m.initialiseMariaDB(ctx, dir, flags)
		}
		return m.initialiseMySQL(ctx, dir, flags)
	})
	if err != nil {
		return fmt.Errorf("initialise a data directory: %w", err)
	}
	return os.CopyFS(data, os.DirFS(empty))
}

func (m *MySQL) initialiseMySQL(ctx context.Context, data string, flags []string) error {
	if _, err := run(m.program.command(ctx, append(flags, "--initialize-insecure")...)); err != nil {
		return err
	}
	// Without auto.cnf, each copy makes up a server UUID of its own.
	if err := os.Remove(filepath.Join(data, "auto.cnf")); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// initialiseMariaDB feeds the server its system tables itself, because mariadb-install-db needs
// client programs that the server's package lacks.
func (m *MySQL) initialiseMariaDB(ctx context.Context, data string, flags []string) error {
	script := "CREATE DATABASE mysql;\nUSE mysql;\n"
	for _, part := range []string{"system_tables", "performance_tables", "system_tables_data"} {
		pattern := filepath.Join(m.baseDir(), "share", "m*", "m*_"+part+".sql")
		paths, _ := filepath.Glob(pattern)
		if len(paths) == 0 {
			return fmt.Errorf("MariaDB's installation lacks %s", pattern)
		}
		statements, err := os.ReadFile(paths[0])
		if err != nil {
			return err
		}
		script += string(statements)
	}
	if err := os.Mkdir(data, 0o700); err != nil {
		return err
	}
	cmd := m.program.command(ctx, append(flags, "--bootstrap")...)
	cmd.Stdin = strings.NewReader(script)
	_, err := run(cmd)
	return err
}
