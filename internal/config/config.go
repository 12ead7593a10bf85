// Package config reads cachesync.yaml. It checks all that can be checked without a server.
package config

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/cachesync/cachesync/internal/access"
	"github.com/cachesync/cachesync/internal/mysqlconn"
	"github.com/cachesync/cachesync/internal/redisconn"
	engine "github.com/cachesync/cachesync/sync"
	"github.com/cachesync/cachesync/sync/cache"
)

const (
	maxFileSize = 1 << 20

	// DefaultListen is on loopback, since the status page has no login.
	DefaultListen     = "127.0.0.1:9464"
	defaultFillWindow = 30 * time.Second
	defaultSweepRate  = 10_000
	defaultAuditRate  = 200
)

// Config is a checked config with its defaults filled in.
type Config struct {
	engine.Options
	Listen string
}

type fileSettings struct {
	Name  string `yaml:"name"`
	MySQL struct {
		DSN      string   `yaml:"dsn"`
		Failover []string `yaml:"failover"`
		TimeZone string   `yaml:"time_zone"`
		UseGTID  *bool    `yaml:"use_gtid"`
		access.Credentials
	} `yaml:"mysql"`
	Redis struct {
		URL      string `yaml:"url"`
		Mode     string `yaml:"mode"`
		Tracking *bool  `yaml:"tracking"`
		access.Credentials
	} `yaml:"redis"`
	Listen     string         `yaml:"listen"`
	FillWindow *time.Duration `yaml:"fill_window"`
	GiveWay    *bool          `yaml:"give_way"`
	Sweep      struct {
		Rate *int `yaml:"rate"`
	} `yaml:"sweep"`
	Audit struct {
		Rate *int `yaml:"rate"`
	} `yaml:"audit"`
	Caches []cacheSettings `yaml:"caches"`
}

// Load reads a config file. Its error lists every problem, each with its line.
func Load(path string) (*Config, error) {
	text, err := readFile(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the config: %w; name it with --config FILE, or write one with `cachesync init`", err)
	}
	return Parse(path, text)
}

func readFile(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(io.LimitReader(file, maxFileSize+1))
}

// CacheNames returns the names that can be made out in a config, whatever is wrong with it:
// a shell that completes them seldom has the daemon's passwords.
func CacheNames(path string) (names []string) {
	text, _ := readFile(path) // no text holds no settings
	root, err := onlyDocument(path, text)
	if err != nil {
		return nil
	}
	var settings fileSettings
	newDecoder(path).decode(root, reflect.ValueOf(&settings).Elem(), "")
	for _, c := range settings.Caches {
		if validName.MatchString(c.Name) {
			names = append(names, c.Name)
		}
	}
	return names
}

// Parse is Load for a file's text. Relative paths in it start at the file's folder.
func Parse(path string, text []byte) (*Config, error) {
	if len(text) > maxFileSize {
		return nil, fmt.Errorf("%s: larger than 1 MiB: is this the right file?", path)
	}
	root, err := onlyDocument(path, text)
	if err != nil {
		return nil, err
	}
	d := newDecoder(path)
	var settings fileSettings
	if d.decode(root, reflect.ValueOf(&settings).Elem(), ""); d.values > maxValues {
		return nil, errors.Join(d.problems...)
	}
	d.partial = len(d.problems) > 0
	config := d.config(settings)
	if len(d.problems) > 0 {
		return nil, errors.Join(d.problems...)
	}
	return config, nil
}

func onlyDocument(path string, text []byte) (*yaml.Node, error) {
	var root *yaml.Node
	for documents := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		err := documents.Decode(&document)
		switch {
		case errors.Is(err, io.EOF) && root != nil && root.Kind == yaml.MappingNode:
			return root, nil
		case errors.Is(err, io.EOF):
			return nil, fmt.Errorf("%s: holds no settings: it needs mysql, redis and caches", path)
		case err != nil:
			return nil, errors.Join(syntaxError(path, err), oddSpace(path, text))
		case document.Content[0].ShortTag() == "!!null":
		case root != nil:
			return nil, fmt.Errorf("%s:%d: a second YAML document starts here: remove the --- line", path, document.Line)
		default:
			root = document.Content[0]
		}
	}
}

var validName = regexp.MustCompile(`^[\pL\pN_.$-]{1,64}$`)

func (d *decoder) config(s fileSettings) *Config {
	c := &Config{Listen: cmp.Or(s.Listen, DefaultListen), Options: engine.Options{
		MySQL:      d.mysql(s),
		Redis:      d.redis(s),
		FillWindow: within(d, "fill_window", s.FillWindow, defaultFillWindow, 100*time.Millisecond, 24*time.Hour),
		FullStride: s.GiveWay != nil && !*s.GiveWay,
		SweepRate:  within(d, "sweep.rate", s.Sweep.Rate, defaultSweepRate, 0, 1<<30),
		AuditRate:  within(d, "audit.rate", s.Audit.Rate, defaultAuditRate, 0, 1<<30),
	}}
	database := "unknown" // so that a bad DSN hides no other problem, and causes none
	if c.MySQL.DSN != nil {
		database = c.MySQL.DSN.DBName
	}
	if c.Name = cmp.Or(s.Name, database); !validName.MatchString(c.Name) {
		d.fail("name", "set it to letters, digits, _ . and -; it prefixes cachesync's own keys, and defaults to the DSN's database")
	}
	if err := CheckListen(c.Listen); err != nil {
		d.fail("listen", "%v", err)
	}
	if len(s.Caches) == 0 {
		d.fail("caches", "list at least one cache, with its name, table and key")
	}
	for i, settings := range s.Caches {
		path := fmt.Sprintf("caches.%d.", i)
		if j := slices.IndexFunc(s.Caches[:i], func(other cacheSettings) bool { return other.Name == settings.Name }); j >= 0 && settings.Name != "" {
			d.fail(path+"name", "%q is taken by the cache at %s: give each its own", settings.Name, c.Caches[j].Origin("name"))
		}
		c.Caches = append(c.Caches, d.cache(path, settings, database))
	}
	return c
}

// CheckListen checks the form of the status page's address.
func CheckListen(address string) error {
	_, port, _ := net.SplitHostPort(address)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return errors.New("write it as host:port, such as " + DefaultListen)
	}
	return nil
}

func (d *decoder) mysql(s fileSettings) mysqlconn.Options {
	dsn, err := mysqlconn.ParseDSN(s.MySQL.DSN)
	if err != nil {
		d.fail("mysql.dsn", "%v", err)
	}
	for _, addr := range s.MySQL.Failover {
		if _, _, err := net.SplitHostPort(addr); err != nil || strings.Contains(addr, "@") {
			d.fail("mysql.failover", "write each address as host:port; they share the DSN's user and password")
		}
	}
	return mysqlconn.Options{
		DSN: dsn, Failover: s.MySQL.Failover, TimeZone: s.MySQL.TimeZone,
		NoGTID:      s.MySQL.UseGTID != nil && !*s.MySQL.UseGTID,
		Credentials: d.credentials("mysql", s.MySQL.Credentials),
	}
}

func (d *decoder) redis(s fileSettings) redisconn.Options {
	options := redisconn.Options{
		URL:         s.Redis.URL,
		Mode:        oneOf(d, "redis.mode", s.Redis.Mode, redisconn.Single, redisconn.Sentinel, redisconn.Cluster),
		NoTracking:  s.Redis.Tracking != nil && !*s.Redis.Tracking,
		Credentials: d.credentials("redis", s.Redis.Credentials),
	}
	if err := options.Check(); err != nil {
		d.fail("redis.url", "%v", err)
	}
	return options
}

func (d *decoder) credentials(section string, c access.Credentials) access.Credentials {
	files := []*string{&c.PasswordFile}
	if c.TLS != nil {
		files = append(files, &c.TLS.CAFile, &c.TLS.CertFile, &c.TLS.KeyFile)
	}
	for _, file := range files {
		if *file != "" && !filepath.IsAbs(*file) {
			*file = filepath.Join(filepath.Dir(d.file), *file)
		}
	}
	if err := c.Check(); err != nil {
		d.fail(section, "%v", err)
	}
	return c
}

// oneOf returns the choice that text names in any letter case. The first is the default.
func oneOf[T ~string](d *decoder, path, text string, choices ...T) T {
	var names []string
	for _, choice := range choices {
		if text == "" || strings.EqualFold(strings.TrimSpace(text), string(choice)) {
			return choice
		}
		names = append(names, string(choice))
	}
	d.fail(path, "%q is not one of %s", text, strings.Join(names, ", "))
	return choices[0]
}

// within returns a setting that lies from least to most, or the default if it is not set.
func within[T cmp.Ordered](d *decoder, path string, value *T, fallback, least, most T) T {
	if value == nil {
		return fallback
	}
	if cmp.Less(*value, least) || *value > most {
		d.fail(path, "%v is out of range: choose from %v to %v", *value, least, most)
	}
	return *value
}

// Cache returns the cache of this name, or an error that lists those there are.
func (c *Config) Cache(name string) (*cache.Config, error) {
	var names []string
	for _, config := range c.Caches {
		if config.Name == name {
			return config, nil
		}
		names = append(names, config.Name)
	}
	return nil, fmt.Errorf("the config has no cache %q; it has %s", name, strings.Join(names, ", "))
}
