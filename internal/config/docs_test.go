package config

import (
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

var (
	yamlBlock = regexp.MustCompile("(?ms)^( *)```ya?ml\n(.*?)^ *```")
	// foreignKey starts the examples that are not cachesync's: those for Prometheus, Compose or Kubernetes.
	foreignKey = regexp.MustCompile(`(?m)^(scrape_configs|rule_files|groups|services|apiVersion|\w+Probe):`)
	fileName   = regexp.MustCompile(`(?m)(\w+_file): [^\s,}]+`)
)

func readText(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestExamplesInTheDocsParse(t *testing.T) {
	pages, _ := filepath.Glob("../../docs/*.md")
	atRoot, _ := filepath.Glob("../../*.md")
	examples := 0
	for _, page := range append(pages, atRoot...) {
		for _, block := range yamlBlock.FindAllStringSubmatch(readText(t, page), -1) {
			text := strings.ReplaceAll("\n"+block[2], "\n"+block[1], "\n")
			if foreignKey.MatchString(text) {
				continue
			}
			for _, name := range variable.FindAllStringSubmatch(text, -1) {
				t.Setenv(name[1], "x")
			}
			text = fileName.ReplaceAllString(text, `$1: ""`) // the files exist only on the reader's machine
			for _, example := range alternatives(text) {
				examples++
				if _, err := Parse(page, completed(t, example)); err != nil {
					t.Errorf("%v\nin the example:%s", err, example)
				}
			}
		}
	}
	if examples < 10 {
		t.Errorf("found only %d examples", examples)
	}
}

// alternatives splits an example that shows one setting in several ways, a line each.
func alternatives(text string) []string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	setting, _, _ := strings.Cut(lines[0], ":")
	if slices.ContainsFunc(lines, func(line string) bool { return !strings.HasPrefix(line, setting+":") }) {
		return []string{text}
	}
	return lines
}

type mapping = map[string]any

// completed makes a whole config of one, of some sections, of a list of caches, or of one cache's settings.
func completed(t *testing.T, example string) []byte {
	t.Helper()
	var shown any
	if err := yaml.Unmarshal([]byte(example), &shown); err != nil {
		t.Fatalf("%v\nin the example:%s", err, example)
	}
	product := mapping{"name": "product", "table": "products", "key": "product:{id}", "columns": "*"}
	whole := mapping{"mysql": mapping{"dsn": "cdc@tcp(db:3306)/shop"}, "redis": mapping{"url": "redis://cache"}, "caches": []any{product}}
	settings, isMapping := shown.(mapping)
	if !isMapping {
		whole["caches"] = shown
	}
	for key, value := range settings {
		section, isSection := whole[key].(mapping)
		switch given, ok := value.(mapping); {
		case isSection && ok:
			maps.Copy(section, given)
		case slices.Contains(settingPaths(reflect.TypeFor[fileSettings](), ""), key):
			whole[key] = value
		default:
			product[key] = value
		}
	}
	text, err := yaml.Marshal(whole)
	if err != nil {
		t.Fatal(err)
	}
	return text
}

func settingPaths(settings reflect.Type, prefix string) (paths []string) {
	if settings.Kind() == reflect.Pointer {
		settings = settings.Elem()
	}
	if settings.Kind() != reflect.Struct {
		return nil
	}
	for _, field := range reflect.VisibleFields(settings) {
		if tag := field.Tag.Get("yaml"); tag != "" {
			paths = append(append(paths, prefix+tag), settingPaths(field.Type, prefix+tag+".")...)
		}
	}
	return paths
}

func TestReferenceListsEveryKey(t *testing.T) {
	reference := readText(t, "../../docs/config.md")
	for _, path := range slices.Concat(settingPaths(reflect.TypeFor[fileSettings](), ""), settingPaths(reflect.TypeFor[cacheSettings](), "")) {
		path = strings.TrimPrefix(strings.TrimPrefix(path, "mysql."), "redis.") // these have tables of their own
		if !strings.Contains(reference, "| `"+path+"`") && !strings.Contains(reference, "| `"+path+".") {
			t.Errorf("docs/config.md has no row for %s", path)
		}
	}
}
