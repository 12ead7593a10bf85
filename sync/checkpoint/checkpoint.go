// Package checkpoint keeps in Redis how far Redis is known to be right.
//
// The checkpoint is written after the writes that it vouches for, over the same connections.
// So a Redis that loses its last writes loses the checkpoint with them, and the daemon rewinds.
// On Cluster, where each shard can lose writes alone, every shard holds a copy and the oldest counts.
package checkpoint

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/binlog"
	"github.com/cachesync/cachesync/internal/redisconn"
	"github.com/cachesync/cachesync/internal/slot"
	"github.com/cachesync/cachesync/sync/cache"
	"github.com/cachesync/cachesync/sync/writer"
)

const formatVersion = 1

var (
	// ErrNewerFormat says that a later release wrote the checkpoint.
	ErrNewerFormat = errors.New("the checkpoint in Redis was written by a newer cachesync: upgrade this one")
	// ErrRewound says that Redis holds another checkpoint than the one last saved.
	ErrRewound = errors.New("the checkpoint has changed under the writer, so Redis has lost writes")
)

// Checkpoint is a stored format.
type Checkpoint struct {
	Version  int             `json:"version"`
	Serial   uint64          `json:"serial"` // counts saves
	Saved    time.Time       `json:"saved"`
	Position binlog.Position `json:"position"`
	// Trail is earlier positions, oldest first. The changes since the first were still under guard.
	Trail  []Mark           `json:"trail,omitempty"`
	Caches map[string]Cache `json:"caches"`
	Copies []string         `json:"copies,omitempty"` // the keys of the shards' copies

	// Incomplete is set by Load if a shard's copy is gone, so that Position proves nothing.
	Incomplete bool `json:"-"`
}

// Mark is where the stream was at some time.
type Mark struct {
	At       time.Time       `json:"at,omitzero"`
	Position binlog.Position `json:"position"`
}

// Cache is one cache's state at the checkpoint's position.
type Cache struct {
	Config   string      `json:"config"`          // its settings' fingerprint
	Shape    string      `json:"shape,omitempty"` // its tables' fingerprint; none while in doubt
	KeyTypes []string    `json:"key_types,omitempty"`
	Sweep    cache.Scope `json:"sweep,omitempty"` // owed or under way
	Filter   Filter      `json:"filter,omitzero"`
}

// Filter is the state of a cache's filter.
type Filter struct {
	Build     int64   `json:"build,omitempty,string"` // the build that holds every row; none while one is owed
	Segments  int     `json:"segments,omitempty"`     // how many may be in Redis
	ErrorRate float64 `json:"error_rate,omitempty"`
	Deleted   uint64  `json:"deleted,omitempty"` // rows that still pass
}

// Key is the Redis key of a name's checkpoint.
func Key(name string) string { return cache.OwnPrefix + name + ":checkpoint" }

// Load returns the oldest copy of the checkpoint, or nil if there is none that can be read.
func Load(ctx context.Context, client redis.Cmdable, name string) (*Checkpoint, error) {
	oldest, err := read(ctx, client, Key(name))
	if oldest == nil {
		return nil, err
	}
	incomplete := false
	for _, key := range oldest.Copies {
		onShard, err := read(ctx, client, key)
		if err != nil {
			return nil, err
		}
		if onShard == nil {
			incomplete = true
		} else if onShard.Serial < oldest.Serial {
			oldest = onShard
		}
	}
	oldest.Incomplete = incomplete
	return oldest, nil
}

func read(ctx context.Context, client redis.Cmdable, key string) (*Checkpoint, error) {
	text, err := client.Get(ctx, key).Bytes()
	if errors.Is(err, redis.Nil) || redis.HasErrorPrefix(err, "WRONGTYPE") {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", key, err)
	}
	var c Checkpoint
	unreadable := json.Unmarshal(text, &c) != nil
	if c.Version > formatVersion {
		return nil, ErrNewerFormat
	}
	if unreadable || c.Version != formatVersion {
		return nil, nil
	}
	return &c, nil
}

// swapScript returns the serial that it replaced, or 0. Its DEL lets the SET through on a full Redis.
const swapScript = `
local old = redis.pcall('GET', KEYS[1])
local serial = type(old) == 'string' and tonumber(string.match(old, '"serial":(%d+)')) or 0
if serial ~= 0 and ARGV[2] ~= '0' and serial ~= tonumber(ARGV[2]) then
	return serial
end
redis.call('DEL', KEYS[1])
redis.call('SET', KEYS[1], ARGV[1])
return serial`

// Store saves the checkpoints of one writer. It is not safe for concurrent use.
type Store struct {
	writer *writer.Writer
	name   string
	serial uint64
	copies []string
	saved  map[string]uint64 // the serial that this store last left in each key
}

// NewStore returns a store that goes on from loaded, which may be nil.
func NewStore(w *writer.Writer, name string, loaded *Checkpoint) *Store {
	// A first serial from the clock keeps a copy left by an earlier history from matching by chance.
	s := &Store{writer: w, name: name, serial: uint64(time.Now().UnixMilli()), saved: map[string]uint64{}}
	if loaded != nil {
		s.serial, s.copies = loaded.Serial, loaded.Copies
	}
	return s
}

// Save stores c on every shard. vanished reports that an earlier save had been flushed or evicted.
func (s *Store) Save(ctx context.Context, c Checkpoint, topology redisconn.Topology) (vanished bool, err error) {
	s.serial++
	c.Version, c.Serial, c.Saved, c.Copies = formatVersion, s.serial, time.Now(), s.copyKeys(topology)
	text, err := json.Marshal(c)
	if err != nil {
		return false, err
	}
	// The copies go first, so that the main key never names one that was not written.
	for _, keys := range [][]string{c.Copies, {Key(s.name)}} {
		gone, err := s.swap(ctx, keys, text)
		if err != nil {
			return false, err
		}
		vanished = vanished || gone
	}
	var obsolete []writer.Command
	for _, key := range s.copies {
		if !slices.Contains(c.Copies, key) {
			obsolete = append(obsolete, writer.Cmd("unlink", key))
			delete(s.saved, key)
		}
	}
	s.copies = c.Copies
	_, err = s.writer.Must(ctx, obsolete...)
	return vanished, err
}

func (s *Store) swap(ctx context.Context, keys []string, text []byte) (vanished bool, err error) {
	var commands []writer.Command
	for _, key := range keys {
		commands = append(commands, writer.Command{Key: key, Args: []any{"eval", swapScript, 1, key, text, s.saved[key]}})
	}
	replies, err := s.writer.Must(ctx, commands...)
	if err != nil {
		return false, fmt.Errorf("saving the checkpoint: %w", err)
	}
	for i, key := range keys {
		found, _ := replies[i].Uint64()
		if expected := s.saved[key]; expected != 0 && found == 0 {
			vanished = true
		} else if expected != 0 && found != expected {
			return false, ErrRewound
		}
		s.saved[key] = s.serial
	}
	return vanished, nil
}

// copyKeys returns one key on each master of a Cluster.
func (s *Store) copyKeys(topology redisconn.Topology) []string {
	if topology.Slots == nil {
		return nil
	}
	var keys []string
	for master := range topology.Masters {
		if first := slices.Index(topology.Slots, uint16(master)); first >= 0 {
			keys = append(keys, Key(s.name)+":"+slot.Tag(first))
		}
	}
	return keys
}
