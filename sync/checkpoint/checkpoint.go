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
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/binlog"
	"github.com/cachesync/cachesync/sync/cache"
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
	Run      string          `json:"run"`    // random, one for each Store
	Serial   uint64          `json:"serial"` // counts saves
	Saved    time.Time       `json:"saved"`
	Position binlog.Position `json:"position"`
	// Trail is earlier positions, oldest first. The changes since the first were still under guard.
	Trail  []Mark           `json:"trail,omitempty"`
	Caches map[string]Cache `json:"caches"`
	Copies []string         `json:"copies,omitempty"` // the keys of the shards' copies

	// Incomplete is set by Load if Position proves nothing: a shard's copy is gone, or is from another
	// run. Since a run may begin with a rewind, its later save can vouch for less than an earlier run's.
	Incomplete bool `json:"-"`

	found map[string]uint64 // the serial that Load saw in each key
}

// Mark is where the stream was at some time.
type Mark struct {
	At       time.Time       `json:"at,omitzero"`
	Position binlog.Position `json:"position"`
}

// Cache is one cache's state at the checkpoint's position.
type Cache struct {
	Config   string         `json:"config"`          // its settings' fingerprint
	Shape    string         `json:"shape,omitempty"` // its tables' fingerprint; none while in doubt
	KeyTypes cache.KeyTypes `json:"key_types,omitempty"`
	Sweep    cache.Scope    `json:"sweep,omitempty"` // owed or under way
	Filter   Filter         `json:"filter,omitzero"`
}

// Filter is the state of a cache's filter.
type Filter struct {
	Build    int64  `json:"build,omitempty,string"` // the build that holds every row; none while one is owed
	Settings string `json:"settings,omitempty"`     // their fingerprint
	Segments int    `json:"segments,omitempty"`     // how many may be in Redis
	Capacity uint64 `json:"capacity,omitempty"`     // of a BF filter
	Members  uint64 `json:"members,omitempty"`      // of a BF filter
	Deleted  uint64 `json:"deleted,omitempty"`      // rows that still pass
}

// Key is the Redis key of a name's checkpoint.
func Key(name string) string { return cache.OwnPrefix + name + ":checkpoint" }

// Load returns the oldest copy of the checkpoint, or nil if there is none that can be read.
func Load(ctx context.Context, client redis.Cmdable, name string) (*Checkpoint, error) {
	oldest, err := read(ctx, client, Key(name))
	if oldest == nil {
		return nil, err
	}
	incomplete, found := false, map[string]uint64{Key(name): oldest.Serial}
	for _, key := range oldest.Copies {
		onShard, err := read(ctx, client, key)
		if err != nil {
			return nil, err
		}
		if onShard == nil {
			incomplete = true
			continue
		}
		found[key] = onShard.Serial
		incomplete = incomplete || onShard.Run != oldest.Run
		if onShard.Serial < oldest.Serial {
			oldest = onShard
		}
	}
	oldest.Incomplete, oldest.found = incomplete, found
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
