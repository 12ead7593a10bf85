package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/cachesync/cachesync/schema"
	"github.com/cachesync/cachesync/sync/cache"
	"github.com/cachesync/cachesync/sync/pins"
	"github.com/cachesync/cachesync/sync/sweep"
)

// explanation is all that is known about one key.
type explanation struct {
	Key   string            `json:"key"`
	Cache string            `json:"cache"`
	Table string            `json:"table"`
	Row   map[string]string `json:"row"` // the key columns' values
	Redis struct {
		Holds      string   `json:"holds"`
		Value      string   `json:"value,omitempty"`
		TTLSeconds *float64 `json:"ttl_seconds"` // nil without a TTL
	} `json:"redis"`
	MySQL struct {
		Exists bool   `json:"exists"`
		Value  string `json:"value,omitempty"` // as cachesync would write it
	} `json:"mysql"`
	Verdict     sweep.Verdict `json:"verdict"`
	Pinned      bool          `json:"pinned"`
	PinnedUntil time.Time     `json:"pinned_until,omitzero"`
	Filter      string        `json:"filter"`

	where []string // Row, in the template's order
}

var entryKinds = map[cache.EntryKind]string{
	cache.Missing: "nothing", cache.NullMarker: "the null marker", cache.String: "a string", cache.Hash: "a hash", cache.OtherType: "another type",
}

func (a *app) explainCommand() *cobra.Command {
	return a.withJSONFlag(&cobra.Command{
		Use:   "explain KEY",
		Short: "Show a key's cache and row, and Redis beside MySQL",
		Long: "Shows which cache and row a key belongs to, what Redis and MySQL have for it, its TTL, whether it is\n" +
			"pinned, and the filter's answer. It looks once and writes nothing. Exits 1 if the key is no cache's.",
		Example: "  cachesync explain product:42\n  cachesync explain user:email:ann@example.com --json",
		Args:    cobra.ExactArgs(1),
		RunE: a.withServers(func(cmd *cobra.Command, args []string) error {
			index := slices.IndexFunc(a.survey.Caches, func(c *cache.Bound) bool { return c.Fits(args[0]) })
			if index < 0 {
				return a.explainForeign(cmd, args[0])
			}
			e, err := a.explain(cmd.Context(), a.survey.Caches[index], args[0])
			if err != nil {
				return err
			}
			a.sayf(cmd, "%s", e)
			return a.emit(cmd, e)
		}),
	})
}

func (a *app) explainForeign(cmd *cobra.Command, key string) error {
	var all, near []string
	for _, c := range a.config.Caches {
		if all = append(all, c.Spec.Key.String()); strings.HasPrefix(key, c.Spec.Key.Prefix()) {
			near = append(near, c.Spec.Key.String())
		}
	}
	reason := "the templates are " + strings.Join(all, ", ")
	if len(near) > 0 {
		reason = "it starts like " + strings.Join(near, " and ") + ", but is excluded, or the rest is not a value of the columns as cachesync spells it"
	}
	if err := a.emit(cmd, map[string]any{"key": key, "cache": nil}); err != nil {
		return err
	}
	return answerNo{fmt.Errorf("%s belongs to no cache, so cachesync never touches it: %s", printable(key), reason)}
}

func (a *app) explain(ctx context.Context, c *cache.Bound, key string) (*explanation, error) {
	e := &explanation{Key: key, Cache: c.Name, Table: c.Table.String(), Row: map[string]string{}}
	entries, err := c.Read(ctx, a.redis.Client, []string{key}, true)
	if err != nil {
		return nil, err
	}
	rows, err := c.Lookup(ctx, a.mysql.DB, []string{key}, nil)
	if err != nil {
		return nil, err
	}
	pinned, err := pins.Load(ctx, a.redis.Client, a.config.Name)
	if err != nil {
		return nil, err
	}
	evidence := sweep.Evidence{Key: key, Entry: entries[0], Row: rows[0]}
	if pin, ok := pinned[key]; ok && (pin.Until.IsZero() || time.Now().Before(pin.Until)) {
		evidence.Pinned, evidence.Until = true, pin.Until
	}
	e.weigh(c, evidence)
	if e.Filter, err = a.filterAnswer(ctx, c, key); err != nil {
		return nil, err
	}
	return e, a.locateRow(ctx, c, e)
}

func (e *explanation) weigh(c *cache.Bound, evidence sweep.Evidence) {
	entry := evidence.Entry
	e.Verdict, e.Pinned, e.PinnedUntil = sweep.Judge(c, evidence), evidence.Pinned, evidence.Until
	e.Redis.Holds, e.Redis.Value = entryKinds[entry.Kind], entry.Text
	if entry.Kind == cache.Hash {
		e.Redis.Value = showHash(entry.Fields)
	}
	if !entry.Expiry.IsZero() {
		e.Redis.TTLSeconds = new(time.Until(entry.Expiry).Round(time.Second).Seconds())
	}
	e.MySQL.Exists, e.MySQL.Value = evidence.Row.Exists, string(evidence.Row.Value)
	if c.Spec.Format == schema.Hash && e.MySQL.Value != "" {
		fields := map[string]string{}
		for name, value := range schema.HashFields(evidence.Row.Value) {
			fields[string(name)] = string(value)
		}
		e.MySQL.Value = showHash(fields)
	}
}

func showHash(fields map[string]string) string {
	text, _ := json.Marshal(fields) // strings always encode
	return string(text)
}

// locateRow names the key's columns and, among shards, the table that has its row.
func (a *app) locateRow(ctx context.Context, c *cache.Bound, e *explanation) error {
	for _, mapping := range c.Mappings {
		if values, ok := mapping.KeyValues(e.Key); ok && e.where == nil {
			for i, value := range values {
				name := mapping.Table.Columns[mapping.KeyColumns[i]].Name
				e.Row[name], e.where = value, append(e.where, name+" = "+printable(value))
			}
		}
		err := mapping.Lookup(ctx, a.mysql.DB, []string{e.Key}, schema.KeysOnly, func(int, schema.Row) error {
			e.Table = mapping.Table.Name.String()
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (a *app) filterAnswer(ctx context.Context, c *cache.Bound, key string) (string, error) {
	if c.Bloom == nil {
		return "none", nil
	}
	if trusted, err := c.FilterTrusted(ctx, a.redis.Client, a.config.Name); !trusted {
		return "maybe (no daemon vouches for the filter)", err
	}
	absent, err := c.FilterReader(a.config.Name).Absent(ctx, a.redis.Client, []string{key})
	if err != nil {
		return "", err
	}
	return filterAnswers[absent[0]], nil
}

func (e *explanation) String() string {
	inRedis, inMySQL, ttl, pinned := e.Redis.Holds, "no row", "none", "no"
	if e.Redis.Value != "" {
		inRedis = printable(e.Redis.Value)
	}
	if e.MySQL.Exists {
		inMySQL = printable(cmp.Or(e.MySQL.Value, "a row; the config does not say what its value holds"))
	}
	if e.Redis.TTLSeconds != nil {
		ttl = (time.Duration(*e.Redis.TTLSeconds) * time.Second).String()
	}
	if !e.PinnedUntil.IsZero() {
		pinned = "until " + e.PinnedUntil.Format(time.RFC3339)
	} else if e.Pinned {
		pinned = "yes"
	}
	return fmt.Sprintf("key      %s\ncache    %s\ntable    %s\nrow      %s\nRedis    %s\nMySQL    %s\nverdict  %s\nTTL      %s\npinned   %s\nfilter   %s\n",
		printable(e.Key), e.Cache, e.Table, strings.Join(e.where, ", "), inRedis, inMySQL, e.Verdict, ttl, pinned, e.Filter)
}
