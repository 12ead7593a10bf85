package cache

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/schema"
)

// EntryKind is what a key holds in Redis.
type EntryKind uint8

// The kinds of entry.
const (
	Missing EntryKind = iota
	NullMarker
	String
	Hash
	OtherType // a type that the cache's format does not read
)

// Entry is what Redis has for a key.
type Entry struct {
	Kind   EntryKind
	Text   string
	Fields map[string]string
	Expiry time.Time // zero if it has none, or that was not asked for
}

// ExpiresBefore reports whether the entry would not last until a time or, if that is zero, for ever.
func (e Entry) ExpiresBefore(until time.Time) bool {
	return !e.Expiry.IsZero() && (until.IsZero() || e.Expiry.Add(time.Second).Before(until))
}

// Read returns the entries of keys, in their order.
func (c *Config) Read(ctx context.Context, client redis.Cmdable, keys []string, expiries bool) ([]Entry, error) {
	type replies struct {
		text   *redis.StringCmd
		fields *redis.MapStringStringCmd
		ttl    *redis.DurationCmd
	}
	pipe := client.Pipeline()
	asked := make([]replies, len(keys))
	for i, key := range keys {
		asked[i].text = pipe.Get(ctx, key) // a hash's null marker is a string too
		if c.Spec.Format == schema.Hash {
			asked[i].fields = pipe.HGetAll(ctx, key)
		}
		if expiries {
			asked[i].ttl = pipe.PTTL(ctx, key)
		}
	}
	cmds, _ := pipe.Exec(ctx) // each reply is checked below
	for _, cmd := range cmds {
		if err := cmd.Err(); err != nil && !errors.Is(err, redis.Nil) && !redis.HasErrorPrefix(err, "WRONGTYPE") {
			return nil, err
		}
	}

	entries := make([]Entry, len(keys))
	var count, bytes int
	for i, reply := range asked {
		e := &entries[i]
		switch err := reply.text.Err(); {
		case errors.Is(err, redis.Nil):
			continue
		case err == nil && reply.text.Val() == c.NullMarker:
			e.Kind = NullMarker
		case err == nil:
			e.Kind, e.Text = String, reply.text.Val()
		case reply.fields != nil && len(reply.fields.Val()) > 0:
			e.Kind, e.Fields = Hash, reply.fields.Val()
		default:
			e.Kind = OtherType
		}
		if reply.ttl != nil && reply.ttl.Val() >= 0 {
			e.Expiry = time.Now().Add(reply.ttl.Val())
		}
		count, bytes = count+1, bytes+e.size()
	}
	c.SawValues(count, bytes)
	return entries, nil
}

func (e Entry) size() int {
	size := len(e.Text)
	for _, value := range e.Fields {
		size += len(value)
	}
	return size
}

// Digest tells entries apart.
func (e Entry) Digest() uint64 {
	digest := xxhash.Sum64String(e.Text) + uint64(e.Kind)
	for name, value := range e.Fields {
		digest += xxhash.Sum64String(name + "\x00" + value)
	}
	return digest
}

// Equals reports whether the entry is, byte for byte, a value rendered in format.
func (e Entry) Equals(format schema.Format, value []byte) bool {
	if format != schema.Hash {
		return e.Kind == String && e.Text == string(value)
	}
	fields := 0
	for name, want := range schema.HashFields(value) {
		if got, ok := e.Fields[string(name)]; !ok || got != string(want) {
			return false
		}
		fields++
	}
	return e.Kind == Hash && fields == len(e.Fields)
}

// holds reports whether text, in any letter case, is a whole hash value or a quoted string in the entry.
func (e Entry) holds(text string) bool {
	for _, value := range e.Fields {
		if strings.EqualFold(value, text) {
			return true
		}
	}
	return strings.Contains(strings.ToLower(e.Text), `"`+strings.ToLower(text)+`"`)
}
