package config

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// maxValues bounds what aliases can multiply a small file into.
const maxValues = 200_000

// decoder fills structs from YAML nodes. The library's own decoding cannot expand variables,
// forgets lines, and quotes values in its errors, passwords included.
type decoder struct {
	file     string
	lines    map[string]int // by path, such as "caches.0.key"
	problems []error
	values   int
	failed   map[string]bool // by path
	// partial says that some settings could not be read, so that their absence is no further problem.
	partial bool
}

func newDecoder(file string) *decoder {
	return &decoder{file: file, lines: map[string]int{}, failed: map[string]bool{}}
}

// origin returns "file:line" of a path, or of its nearest ancestor that the file has.
func (d *decoder) origin(path string) string {
	for {
		if line, ok := d.lines[path]; ok {
			return d.file + ":" + strconv.Itoa(line)
		}
		dot := strings.LastIndexByte(path, '.')
		if dot < 0 {
			return d.file
		}
		path = path[:dot]
	}
}

func (d *decoder) fail(path, format string, args ...any) {
	if _, given := d.lines[path]; d.partial && (!given || d.failed[path]) {
		return
	}
	d.failed[path] = true
	name := listIndex.ReplaceAllString(path, "")
	d.problems = append(d.problems, fmt.Errorf("%s: %s: %s", d.origin(path), strings.TrimPrefix(name, "caches."), fmt.Sprintf(format, args...)))
}

var listIndex = regexp.MustCompile(`\.\d+\b`)

func (d *decoder) decode(node *yaml.Node, into reflect.Value, path string) {
	if d.values++; d.values > maxValues {
		if d.values == maxValues+1 {
			d.fail(path, "the config has more than %d values: split it between daemons", maxValues)
		}
		return
	}
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if into.Kind() == reflect.Pointer {
		if d.decodeSwitch(node, into) {
			return
		}
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	switch {
	case node.ShortTag() == "!!null" && (node.Value == "" || into.Kind() != reflect.String):
	case into.Kind() == reflect.Struct || into.Kind() == reflect.Map:
		d.decodeMapping(node, into, path)
	case into.Kind() == reflect.Slice:
		d.decodeList(node, into, path)
	case node.Kind != yaml.ScalarNode:
		d.fail(path, "expected one value; put quotes around text that starts with { or [")
	default:
		text, err := expand(node.Value, path == "redis.url")
		if err == nil {
			err = setScalar(into, text)
		}
		if err != nil {
			d.fail(path, "%v", err)
		}
	}
}

// decodeSwitch lets an optional section be written as true, for its defaults, or false.
func (d *decoder) decodeSwitch(node *yaml.Node, into reflect.Value) bool {
	on, ok := booleans[strings.ToLower(node.Value)]
	if !ok || node.Kind != yaml.ScalarNode || into.Type().Elem().Kind() != reflect.Struct {
		return node.ShortTag() == "!!null" && into.Type().Elem().Kind() != reflect.Struct
	}
	if on {
		into.Set(reflect.New(into.Type().Elem()))
	}
	return true
}

func (d *decoder) decodeList(node *yaml.Node, into reflect.Value, path string) {
	items := node.Content
	if node.Kind == yaml.ScalarNode && into.Type().Elem().Kind() == reflect.String {
		items = []*yaml.Node{node}
	} else if node.Kind != yaml.SequenceNode {
		d.fail(path, `expected a list: start each item with "- "`)
		return
	}
	into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
	for i, item := range items {
		itemPath := path + "." + strconv.Itoa(i)
		d.lines[itemPath] = item.Line
		d.decode(item, into.Index(i), itemPath)
	}
}

func (d *decoder) decodeMapping(node *yaml.Node, into reflect.Value, path string) {
	var entries map[string]yaml.Node // the library resolves << and finds repeated keys
	if node.Kind != yaml.MappingNode {
		d.fail(path, `expected settings as "name: value" lines, with a space after the colon`)
		return
	}
	if err := node.Decode(&entries); err != nil {
		d.problems = append(d.problems, syntaxError(d.file, err))
		return
	}
	keyLines := map[string]int{}
	for key := range slices.Chunk(node.Content, 2) {
		keyLines[key[0].Value] = key[0].Line
	}
	for key, value := range entries {
		if keyLines[key] == 0 {
			keyLines[key] = value.Line
		}
	}
	keys := slices.Sorted(maps.Keys(entries))
	slices.SortStableFunc(keys, func(a, b string) int { return keyLines[a] - keyLines[b] })
	for _, key := range keys {
		value := entries[key]
		d.decodeEntry(key, keyLines[key], &value, into, path)
	}
}

func (d *decoder) decodeEntry(key string, line int, value *yaml.Node, into reflect.Value, parent string) {
	name := strings.ToLower(key)
	path := strings.TrimPrefix(parent+"."+name, ".")
	earlier, repeated := d.lines[path]
	d.lines[path] = line
	if repeated {
		d.fail(path, "also set on line %d, in another letter case: keep one", earlier)
		return
	}
	if into.Kind() == reflect.Map {
		if into.IsNil() {
			into.Set(reflect.MakeMap(into.Type()))
		}
		item := reflect.New(into.Type().Elem()).Elem()
		d.decode(value, item, path)
		into.SetMapIndex(reflect.ValueOf(key), item)
		return
	}
	var known []string
	for _, field := range reflect.VisibleFields(into.Type()) {
		if tag := field.Tag.Get("yaml"); tag == name && tag != "" {
			d.decode(value, into.FieldByIndex(field.Index), path)
			return
		} else if tag != "" {
			known = append(known, tag)
		}
	}
	// "password:secret" without a space is one key, and so is what follows a comma in {password: a,secret}.
	shown := " " + strconv.Quote(plainKey.FindString(key))
	if value.ShortTag() == "!!null" && (parent == "mysql" || parent == "redis") {
		shown = " without a value: put a space after each colon, and quotes around a value with a comma"
	}
	d.problems = append(d.problems, fmt.Errorf("%s:%d: unknown key%s; the keys here are %s", d.file, line, shown, strings.Join(known, ", ")))
}

var plainKey = regexp.MustCompile(`^[^:=\s]*`)

var booleans = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}

func setScalar(into reflect.Value, text string) error {
	if into.Kind() == reflect.String {
		into.SetString(text)
		return nil
	}
	text = strings.ToLower(strings.TrimSpace(text))
	switch into.Interface().(type) {
	case bool:
		on, ok := booleans[text]
		if !ok {
			return fmt.Errorf("%q is neither true nor false", text)
		}
		into.SetBool(on)
	case time.Duration:
		duration, err := ParseDuration(text)
		into.SetInt(int64(duration))
		return err
	case int:
		number, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 64)
		if err != nil {
			return fmt.Errorf("%q is not a whole number: write plain digits, such as 1000", text)
		}
		into.SetInt(number)
	case float64:
		number, err := strconv.ParseFloat(text, 64)
		if err != nil {
			return fmt.Errorf("%q is not a number: write it like 0.001", text)
		}
		into.SetFloat(number)
	}
	return nil
}

var leadingDays = regexp.MustCompile(`^(\d{1,4})d(\d.*|)$`)

// ParseDuration reads Go's durations, and days too.
func ParseDuration(text string) (time.Duration, error) {
	hours := text
	if parts := leadingDays.FindStringSubmatch(text); parts != nil {
		days, _ := strconv.Atoi(parts[1])
		hours = strconv.Itoa(24*days) + "h" + parts[2]
	}
	duration, err := time.ParseDuration(hours)
	if err != nil {
		return 0, fmt.Errorf("%q is not a duration: give it a unit, such as 30s, 10m, 1h or 7d", text)
	}
	return duration, nil
}

var variable = regexp.MustCompile(`\$?\$\{(\w+)\}`)

// expand replaces each ${NAME}; $${NAME} stands for the text itself. In the login
// part of a URL the value is escaped, so that any password stays a password.
func expand(text string, isURL bool) (string, error) {
	var result strings.Builder
	var missing []error
	done := 0
	for _, at := range variable.FindAllStringSubmatchIndex(text, -1) {
		result.WriteString(text[done:at[0]])
		done = at[1]
		if text[at[0]+1] == '$' {
			result.WriteString(text[at[0]+1 : at[1]])
			continue
		}
		name := text[at[2]:at[3]]
		value, ok := os.LookupEnv(name)
		if !ok {
			missing = append(missing, fmt.Errorf("the environment variable %s is not set: export it, or write $${%[1]s} for the text itself", name))
		}
		if before := text[:at[0]]; isURL && strings.Contains(before, "://") && (strings.Contains(text[done:], "@") || strings.HasSuffix(before, "password=")) {
			value = strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
		}
		result.WriteString(value)
	}
	return result.String() + text[done:], errors.Join(missing...)
}
