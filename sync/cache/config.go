// Package cache describes the caches of a config and binds them to the tables of a server.
package cache

import (
	"encoding/json"
	"fmt"
	"math/bits"
	"regexp"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/cachesync/cachesync/schema"
	"github.com/cachesync/cachesync/sync/stride"
	"github.com/cachesync/cachesync/warmup"
)

// OwnPrefix starts every key that cachesync keeps for itself. No cache owns such a key.
const OwnPrefix = "cachesync:"

// Mode is what a row's change does to its key.
type Mode string

// The values of on_change.
const (
	Delete  Mode = "delete"
	Refresh Mode = "refresh" // rewrite if cached, keeping the TTL
	Write   Mode = "write"   // always write
)

// Config is one cache as the user described it.
type Config struct {
	Name       string
	Table      schema.Pattern
	Spec       schema.Spec
	OnChange   Mode
	Lifetime   Lifetime
	NullMarker string
	// OwnsPrefix or any Exclude says that every other key that fits the template is this cache's.
	OwnsPrefix bool
	Exclude    []*regexp.Regexp
	Bloom      *Bloom
	Warmup     *warmup.Plan
	// Origin returns "file:line" of a setting, or of the cache where it has none.
	Origin func(setting string) string

	valueSize atomic.Int64 // see BatchSize
}

// HasColumns reports whether the config says what a value holds.
func (c *Config) HasColumns() bool { return c.Spec.AllColumns || len(c.Spec.Columns) > 0 }

// Pins reports whether the cache's hot keys never expire.
func (c *Config) Pins() bool { return c.Warmup != nil && c.Warmup.Pin }

// WritesValues reports whether cachesync ever stores a row under this cache's keys.
func (c *Config) WritesValues() bool { return c.OnChange != Delete || c.Warmup != nil }

// Errorf returns an error that points at one of the cache's settings.
func (c *Config) Errorf(setting, format string, args ...any) error {
	return fmt.Errorf("%s: cache %q: %w", c.Origin(setting), c.Name, fmt.Errorf(format, args...))
}

// Fingerprint changes with any setting that changes which keys and values are right.
// It is stored in the checkpoint: a new setting must leave it alone while unused.
func (c *Config) Fingerprint() string {
	s := c.Spec
	return Digest([]any{
		c.Table.String(), s.Key.String(), s.Columns, s.AllColumns, s.Format, s.Rename, s.CamelCase,
		s.DecimalAsNumber, s.TinyintAsBool, s.Times, s.SoftDelete, s.SoftDeleteValues, c.OnChange, c.NullMarker,
	})
}

// Digest is a short fingerprint of plain data.
func Digest(data any) string {
	text, _ := json.Marshal(data) // plain data always encodes
	return strconv.FormatUint(xxhash.Sum64(text), 36)
}

const (
	batchBytes     = 2 << 20
	firstBatchKeys = 16
	shortStepKeys  = 80
	// MaxBatchKeys is the most that BatchSize returns.
	MaxBatchKeys = 2500
)

// BatchSize is how many keys to read at once, so that a batch of values like those seen lately stays small.
func (c *Config) BatchSize() int {
	size := c.valueSize.Load()
	if size == 0 {
		return firstBatchKeys
	}
	return int(min(max(batchBytes/size, 1), MaxBatchKeys))
}

// Lookups is the work of reading or writing rows by key in the background.
func (c *Config) Lookups() stride.Work {
	full := c.BatchSize()
	return stride.Work{Short: max(min(full/10, shortStepKeys), min(full, firstBatchKeys/2)), Full: full, Every: 4 * time.Millisecond}
}

// SawValues tells BatchSize of count values of this total size. It shrinks batches at once and grows them slowly.
func (c *Config) SawValues(count, bytes int) {
	if count > 0 {
		c.valueSize.Store(max(int64(bytes/count), c.valueSize.Load()*3/4, 1))
	}
}

// Lifetime is a span of TTLs.
type Lifetime struct {
	TTL    time.Duration
	Jitter time.Duration
}

// Spread deals TTLs evenly over a Lifetime: any run of them has no clusters, as random ones would.
// It is safe for concurrent use.
type Spread struct{ turn atomic.Uint64 }

// Next returns a TTL from l.TTL to l.TTL + l.Jitter.
func (s *Spread) Next(l Lifetime) time.Duration {
	const goldenRatio = 0x9E3779B97F4A7C15 // as a fraction of 2^64
	extra, _ := bits.Mul64(s.turn.Add(goldenRatio), uint64(l.Jitter))
	return l.TTL + time.Duration(extra)
}
