package checkpoint

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cachesync/cachesync/internal/redisconn"
	"github.com/cachesync/cachesync/internal/slot"
	"github.com/cachesync/cachesync/sync/writer"
)

// swapScript stores ARGV[1] if the key has the serial ARGV[2], or if that is 0. It returns the serial
// that it found, or 0. Its PERSIST lets the SET through on a full Redis, as in package lease.
const swapScript = `
local old = redis.pcall('GET', KEYS[1])
local serial = type(old) == 'string' and tonumber(string.match(old, '"serial":(%d+)')) or 0
if ARGV[2] == '0' or serial == tonumber(ARGV[2]) then
	redis.call('PERSIST', KEYS[1])
	redis.call('SET', KEYS[1], ARGV[1])
end
return serial`

// Store saves the checkpoints of one writer. It is not safe for concurrent use.
type Store struct {
	writer   *writer.Writer
	name     string
	run      string
	serial   uint64
	copies   []string
	expected map[string]uint64 // the serial that each key was loaded with, or last saved with
	hasSaved bool
}

// NewStore returns a store that goes on from loaded, which may be nil. Its first save fails unless the
// writer finds that very checkpoint: during a failover, it may have been read from the old master.
func NewStore(w *writer.Writer, name string, loaded *Checkpoint) *Store {
	// A first serial from the clock keeps a copy left by an earlier run from matching by chance.
	s := &Store{writer: w, name: name, run: rand.Text(), serial: uint64(time.Now().UnixMilli()), expected: map[string]uint64{}}
	if loaded != nil {
		s.copies = loaded.Copies
		maps.Copy(s.expected, loaded.found)
	}
	return s
}

// Save stores c on every shard. vanished reports that an earlier save had been flushed or evicted.
func (s *Store) Save(ctx context.Context, c Checkpoint, topology redisconn.Topology) (vanished bool, err error) {
	s.serial++
	c.Version, c.Run, c.Serial, c.Saved, c.Copies = formatVersion, s.run, s.serial, time.Now(), s.copyKeys(topology)
	text, err := json.Marshal(c)
	if err != nil {
		return false, err
	}
	// The copies go first, so that the main key never names one that was not written.
	for _, keys := range [][]string{c.Copies, {Key(s.name)}} {
		gone, err := s.swap(ctx, keys, text)
		if err == nil && len(gone) > 0 {
			vanished, err = true, s.restore(ctx, gone, text, topology)
		}
		if err != nil {
			return false, err
		}
	}
	s.hasSaved = true
	return vanished, s.keepOnly(ctx, c.Copies)
}

// swap stores text in the keys that hold what is expected, and returns those that hold nothing.
func (s *Store) swap(ctx context.Context, keys []string, text []byte) (gone []string, err error) {
	var commands []writer.Command
	for _, key := range keys {
		commands = append(commands, writer.Command{Key: key, Args: []any{"eval", swapScript, 1, key, text, s.expected[key]}})
	}
	replies, err := s.writer.Must(ctx, commands...)
	if err != nil {
		return nil, fmt.Errorf("saving the checkpoint: %w", err)
	}
	for i, key := range keys {
		switch found, _ := replies[i].Uint64(); {
		case s.expected[key] == 0 || s.expected[key] == found:
			s.expected[key] = s.serial
		case found == 0 && s.hasSaved:
			gone = append(gone, key)
		default:
			return nil, ErrRewound
		}
	}
	return gone, nil
}

// restore writes keys that were flushed or evicted. On Cluster a key can also be missing
// because a redirect has led to a promoted replica that never got it.
func (s *Store) restore(ctx context.Context, keys []string, text []byte, topology redisconn.Topology) error {
	if topology.Slots != nil {
		if _, err := s.writer.Topology(ctx); err != nil {
			return err
		}
	}
	for _, key := range keys {
		delete(s.expected, key)
	}
	_, err := s.swap(ctx, keys, text)
	return err
}

// keepOnly deletes the copies that resharding has made obsolete.
func (s *Store) keepOnly(ctx context.Context, copies []string) error {
	var obsolete []writer.Command
	for _, key := range s.copies {
		if !slices.Contains(copies, key) {
			obsolete = append(obsolete, writer.Cmd("unlink", key))
			delete(s.expected, key)
		}
	}
	s.copies = copies
	_, err := s.writer.Must(ctx, obsolete...)
	return err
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
