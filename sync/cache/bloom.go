package cache

import (
	"bytes"
	"cmp"
	"context"

	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/bloomstore"
)

// Store is how a filter is kept in Redis.
type Store string

// The values of bloom.store.
const (
	Bitmap Store = "bitmap"
	BF     Store = "bf" // RedisBloom's commands
)

// Bloom configures a cache's filter.
type Bloom struct {
	ErrorRate float64
	Store     Store
	// For BF: the filter's key and the members' template, or "" for the defaults.
	Key, Member string
	Respell     func(key []byte) []byte `json:"-"` // by Member
}

// FilterReader tests keys as an application does, and fails open.
type FilterReader interface {
	Absent(ctx context.Context, client redis.Cmdable, keys []string) ([]bool, error)
}

// FilterReader returns a reader of the cache's filter, under the config's name.
func (c *Config) FilterReader(name string) FilterReader {
	if c.Bloom.Store == BF {
		return c.BFKeys(name)
	}
	return bloomstore.NewReader(c.BitmapKeys(name))
}

// BitmapKeys names the cache's filter in the Bitmap store.
func (c *Config) BitmapKeys(name string) bloomstore.Keys {
	return bloomstore.Keys{Name: name, Cache: c.Name}
}

// BFKeys names the cache's filter in the BF store.
func (c *Config) BFKeys(name string) bloomstore.BFKeys {
	keys := bloomstore.BFKeys{Name: name, Key: cmp.Or(c.Bloom.Key, OwnPrefix+name+":bloom:"+c.Name), Member: c.Bloom.Respell}
	if keys.Member == nil {
		keys.Member = bytes.Clone
	}
	return keys
}

// FilterTrusted reports whether a daemon vouches for the cache's filter now.
func (c *Config) FilterTrusted(ctx context.Context, client redis.Cmdable, name string) (bool, error) {
	key := c.BitmapKeys(name).Trust(0)
	if c.Bloom.Store == BF {
		key = c.BFKeys(name).Trust()
	}
	count, err := client.Exists(ctx, key).Result()
	return count == 1, err
}
