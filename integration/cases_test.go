package integration

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// TestCases runs each folder under cases. Its README describes them.
func TestCases(t *testing.T) {
	t.Parallel()
	version := sharedMySQL(t, "", defaultGTID(t)).Version
	runCases(t, "", func(c sqlCase) bool { return c.appliesTo(version) })
}

// TestCasesOnMariaDB runs the cases that name MariaDB, which are those where it differs most.
func TestCasesOnMariaDB(t *testing.T) {
	t.Parallel()
	runCases(t, "mariadb", func(c sqlCase) bool { return slices.Contains(c.servers, "mariadb") })
}

func runCases(t *testing.T, version string, chosen func(sqlCase) bool) {
	scripts, err := filepath.Glob("cases/*/case.sql")
	if err != nil || len(scripts) == 0 {
		t.Fatalf("no cases found: %v", err)
	}
	for _, script := range scripts {
		if c := readCase(t, script); chosen(c) {
			t.Run(filepath.Base(c.dir), func(t *testing.T) {
				t.Parallel()
				newCaseRun(t, c, version).play()
			})
		}
	}
}

// sqlCase is a parsed case.sql.
type sqlCase struct {
	dir       string
	servers   []string // nil is all
	ownServer bool
	flags     []string
	steps     []caseStep
}

// caseStep is a directive, or a statement under the directive "sql".
type caseStep struct {
	line                int
	directive, argument string
}

func (c sqlCase) appliesTo(version string) bool {
	return c.servers == nil || caseServerIn(version, c.servers)
}

func caseServerIn(version string, names []string) bool {
	return slices.Contains(names, version) || slices.Contains(names, "all") ||
		slices.Contains(names, "mysql") && version != "mariadb"
}

var caseDirectiveLine = regexp.MustCompile(`^-- @(\w+) *(.*)$`)

func readCase(t testing.TB, script string) sqlCase {
	text, err := os.ReadFile(script)
	must(t, err)
	c := sqlCase{dir: filepath.Dir(script)}
	statement := caseStep{directive: "sql"}
	for index, line := range strings.Split(string(text), "\n") {
		if match := caseDirectiveLine.FindStringSubmatch(line); match != nil {
			c.addDirective(caseStep{index + 1, match[1], match[2]})
		} else if line != "" && !strings.HasPrefix(line, "-- ") {
			statement.line = cmp.Or(statement.line, index+1)
			if statement.argument += line + "\n"; strings.HasSuffix(line, ";") {
				statement.argument = strings.TrimSuffix(statement.argument, ";\n")
				c.steps, statement = append(c.steps, statement), caseStep{directive: "sql"}
			}
		}
	}
	if statement.line != 0 {
		t.Fatalf("%s:%d: the statement lacks its semicolon", script, statement.line)
	}
	return c
}

func (c *sqlCase) addDirective(step caseStep) {
	switch step.directive {
	case "servers":
		c.servers = strings.Fields(step.argument)
	case "ownserver":
		c.ownServer, c.flags = true, strings.Fields(step.argument)
	default:
		c.steps = append(c.steps, step)
	}
}
