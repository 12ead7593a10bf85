// Package fillkey names the lock that the Go reader holds while it loads a key.
// The daemon deletes that lock when the key's row changes, and the reader then stores nothing.
package fillkey

import (
	"strings"

	"github.com/cachesync/cachesync/internal/slot"
)

// Prefix starts every lock of the config with this name.
func Prefix(name string) string { return "cachesync:" + name + ":fill:" }

// Of returns the lock of key, which lies in key's Cluster slot.
func Of(name, key string) string { return Prefix(name) + slot.Tag(slot.Of(key)) + key }

// Locked returns the key of a lock that starts with prefix. Any other key it returns as it is.
func Locked(prefix, lock string) (key string, ok bool) {
	if rest, ok := strings.CutPrefix(lock, prefix); ok {
		_, key, ok = strings.Cut(rest, "}")
		return key, ok
	}
	return lock, false
}
