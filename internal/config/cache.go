package config

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/cachesync/cachesync/schema"
	"github.com/cachesync/cachesync/sync/cache"
	"github.com/cachesync/cachesync/warmup"
)

// MaxTTL bounds every lifetime.
const MaxTTL = 10 * 365 * 24 * time.Hour

const (
	defaultTTL          = time.Hour
	defaultNullMarker   = "__NULL__"
	defaultErrorRate    = 0.001
	defaultWarmupLimit  = 1000
	defaultQueryLimit   = 1_000_000 // a query usually has a LIMIT of its own
	defaultRankInterval = time.Minute
)

type cacheSettings struct {
	Name       string         `yaml:"name"`
	Table      string         `yaml:"table"`
	Key        string         `yaml:"key"`
	OnChange   string         `yaml:"on_change"`
	Columns    []string       `yaml:"columns"`
	Format     string         `yaml:"format"`
	TTL        *time.Duration `yaml:"ttl"`
	Jitter     *time.Duration `yaml:"jitter"`
	NullMarker *string        `yaml:"null_marker"`
	OwnsPrefix bool           `yaml:"owns_prefix"`
	Exclude    []string       `yaml:"exclude"`

	Rename           map[string]string `yaml:"rename"`
	FieldCase        string            `yaml:"field_case"`
	Decimals         string            `yaml:"decimals"`
	Times            string            `yaml:"times"`
	Tinyint1         string            `yaml:"tinyint1"`
	SoftDelete       string            `yaml:"soft_delete"`
	SoftDeleteValues []string          `yaml:"soft_delete_values"`

	Bloom  *bloomSettings  `yaml:"bloom"`
	Warmup *warmupSettings `yaml:"warmup"`
}

type warmupSettings struct {
	OrderBy  string         `yaml:"order_by"`
	Where    string         `yaml:"where"`
	Query    string         `yaml:"query"`
	Learn    bool           `yaml:"learn"`
	Limit    *int           `yaml:"limit"`
	Pin      bool           `yaml:"pin"`
	Interval *time.Duration `yaml:"interval"`
	Rate     *int           `yaml:"rate"`
}

type bloomSettings struct {
	ErrorRate *float64 `yaml:"error_rate"`
	Store     string   `yaml:"store"`
	Key       string   `yaml:"key"`
	Member    string   `yaml:"member"`
}

// cache checks one cache's settings, whose paths start with at.
func (d *decoder) cache(at string, s cacheSettings, database string) *cache.Config {
	c := &cache.Config{
		Name:       s.Name,
		Spec:       d.spec(at, s),
		OnChange:   oneOf(d, at+"on_change", s.OnChange, cache.Delete, cache.Refresh, cache.Write),
		NullMarker: *cmp.Or(s.NullMarker, new(defaultNullMarker)),
		OwnsPrefix: s.OwnsPrefix,
		Origin:     func(setting string) string { return d.origin(at + setting) },
	}
	if !validName.MatchString(s.Name) {
		d.fail(at+"name", "each cache needs a name of letters, digits, _ . and -")
	}
	var err error
	if c.Table, err = schema.ParsePattern(s.Table, database); err != nil {
		d.fail(at+"table", "%v", err)
	}
	c.Lifetime.TTL = within(d, at+"ttl", s.TTL, defaultTTL, time.Millisecond, MaxTTL)
	c.Lifetime.Jitter = within(d, at+"jitter", s.Jitter, c.Lifetime.TTL/6, 0, MaxTTL)
	for _, glob := range s.Exclude {
		pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(glob, "*")), `\*`, ".*")
		c.Exclude = append(c.Exclude, regexp.MustCompile("(?s)^"+pattern+"$"))
	}
	if s.Bloom != nil {
		c.Bloom = d.bloom(at+"bloom.", *s.Bloom, c.Spec.Key)
	}
	if s.Warmup != nil {
		c.Warmup = d.warmup(at+"warmup.", *s.Warmup)
	}
	if c.WritesValues() && !c.HasColumns() {
		d.fail(at+"columns", `cache %q writes values, so it must say which columns they hold: add columns: [id, ...], or columns: "*" for all`, s.Name)
	}
	return c
}

func (d *decoder) warmup(at string, s warmupSettings) *warmup.Plan {
	limit := defaultWarmupLimit
	if s.Query != "" {
		limit = defaultQueryLimit
	}
	plan := &warmup.Plan{
		OrderBy: s.OrderBy, Where: s.Where, Query: s.Query, Pin: s.Pin, Learn: s.Learn,
		Limit:    within(d, at+"limit", s.Limit, limit, 1, 1<<31-1),
		Interval: within(d, at+"interval", s.Interval, defaultRankInterval, 100*time.Millisecond, MaxTTL),
		Rate:     within(d, at+"rate", s.Rate, 0, 0, 1<<30),
	}
	switch {
	case s.Learn && (s.OrderBy+s.Where+s.Query != "" || plan.Limit > warmup.MaxLearned):
		d.fail(at+"learn", "it ranks up to %d keys by Redis's own counts: keep limit within that, and remove order_by, where and query", warmup.MaxLearned)
	case s.Query != "" && s.OrderBy+s.Where != "":
		d.fail(at+"query", "it is the whole ranking: move order_by and where into it")
	case s.Query != "" && !warmup.IsQuery(s.Query):
		d.fail(at+"query", "it must be one read-only SELECT that returns the key columns")
	}
	return plan
}

func (d *decoder) bloom(at string, s bloomSettings, key *schema.Template) *cache.Bloom {
	bloom := &cache.Bloom{
		ErrorRate: within(d, at+"error_rate", s.ErrorRate, defaultErrorRate, 1e-9, 0.5),
		Store:     oneOf(d, at+"store", s.Store, cache.Bitmap, cache.BF), Key: s.Key, Member: s.Member,
	}
	if bloom.Store != cache.BF && s.Key+s.Member != "" {
		d.fail(at+"store", "key and member belong to store: bf; add that, or remove them")
	}
	if strings.ContainsAny(s.Key, "{}") {
		d.fail(at+"key", "this is the name of the one key that holds the filter, and takes no braces")
	}
	if s.Member != "" && key != nil {
		var err error
		if bloom.Respell, err = key.Respell(s.Member); err != nil {
			d.fail(at+"member", "%v", err)
		}
	}
	return bloom
}

func (d *decoder) spec(at string, s cacheSettings) schema.Spec {
	spec := schema.Spec{
		Columns:          s.Columns,
		Format:           oneOf(d, at+"format", s.Format, schema.JSON, schema.Hash),
		Rename:           s.Rename,
		CamelCase:        oneOf(d, at+"field_case", s.FieldCase, "column", "camel") == "camel",
		DecimalAsNumber:  oneOf(d, at+"decimals", s.Decimals, "string", "number") == "number",
		TinyintAsBool:    oneOf(d, at+"tinyint1", s.Tinyint1, "number", "boolean") == "boolean",
		Times:            oneOf(d, at+"times", s.Times, schema.TimeMySQL, schema.TimeRFC3339, schema.TimeEpochMillis),
		SoftDelete:       s.SoftDelete,
		SoftDeleteValues: s.SoftDeleteValues,
	}
	if slices.Contains(s.Columns, "*") {
		if spec.Columns, spec.AllColumns = nil, true; len(s.Columns) > 1 {
			d.fail(at+"columns", `"*" already means every column: list nothing beside it`)
		}
	}
	if len(s.SoftDeleteValues) > 0 && s.SoftDelete == "" {
		d.fail(at+"soft_delete_values", "name their column with soft_delete")
	}
	var err error
	if spec.Key, err = schema.ParseTemplate(s.Key); err != nil {
		d.fail(at+"key", "%s", strings.TrimPrefix(err.Error(), "key "))
	} else if strings.HasPrefix(spec.Key.Prefix(), cache.OwnPrefix) {
		d.fail(at+"key", "keys that start with %s are cachesync's own: choose another prefix", cache.OwnPrefix)
	}
	return spec
}
