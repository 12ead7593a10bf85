package guard

import (
	"slices"
	"strings"
)

// Redis compares every write, of any key, with each tracked prefix: 200 of them made it seven times
// slower. A notice of a key that is not ours costs it about as much as 30.
const (
	// manyPrefixes is how many are tracked before those that start alike are tracked as one.
	manyPrefixes = 16
	// tooManyPrefixes is how many, no two of which start alike, cost more than tracking every key.
	tooManyPrefixes = 40
)

// tracked returns few prefixes, none of which starts with another, that cover the given ones.
func tracked(prefixes []string) []string {
	kept := outermost(prefixes)
	for len(kept) > manyPrefixes {
		first, shared := 0, ""
		for i := range len(kept) - 1 {
			if start := commonStart(kept[i], kept[i+1]); len(start) > len(shared) {
				first, shared = i, start
			}
		}
		if shared == "" && len(kept) < tooManyPrefixes {
			break
		}
		kept = slices.DeleteFunc(kept, func(prefix string) bool { return strings.HasPrefix(prefix, shared) })
		kept = slices.Insert(kept, first, shared)
	}
	return kept
}

func commonStart(a, b string) string {
	length := 0
	for length < min(len(a), len(b)) && a[length] == b[length] {
		length++
	}
	return a[:length]
}

// outermost sorts prefixes, and drops each that starts with another.
func outermost(prefixes []string) []string {
	var kept []string
	for _, prefix := range slices.Sorted(slices.Values(prefixes)) {
		if len(kept) == 0 || !strings.HasPrefix(prefix, kept[len(kept)-1]) {
			kept = append(kept, prefix)
		}
	}
	return kept
}

// Owners finds whom a notice may concern, without asking each of many caches.
type Owners[T any] struct {
	prefixes []string // the outermost
	under    [][]T
}

// NewOwners indexes items by their prefixes.
func NewOwners[T any](items []T, prefixOf func(T) string) Owners[T] {
	prefixes := make([]string, len(items))
	for i, item := range items {
		prefixes[i] = prefixOf(item)
	}
	o := Owners[T]{prefixes: outermost(prefixes)}
	o.under = make([][]T, len(o.prefixes))
	for i, item := range items {
		index := o.indexOf(prefixes[i])
		o.under[index] = append(o.under[index], item)
	}
	return o
}

func (o Owners[T]) indexOf(key string) int {
	index, found := slices.BinarySearch(o.prefixes, key)
	if found {
		return index
	}
	if index > 0 && strings.HasPrefix(key, o.prefixes[index-1]) {
		return index - 1
	}
	return -1
}

// Of returns the items whose prefix starts key, and perhaps others whose prefixes overlap theirs.
func (o Owners[T]) Of(key string) []T {
	if index := o.indexOf(key); index >= 0 {
		return o.under[index]
	}
	return nil
}
