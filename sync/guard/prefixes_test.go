package guard

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func randomWords(random *rand.Rand, count, letters int) []string {
	words := make([]string, count)
	for i := range words {
		for range 1 + random.IntN(6) {
			words[i] += string(rune('0' + random.IntN(letters)))
		}
	}
	return words
}

func TestTrackedPrefixesAreFewAndCoverAll(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		given := randomWords(random, 1+random.IntN(1<<random.IntN(9)), 2+random.IntN(70))
		got := tracked(given)
		for _, prefix := range given {
			if !slices.ContainsFunc(got, func(start string) bool { return strings.HasPrefix(prefix, start) }) {
				t.Fatalf("%q is not covered by %q", prefix, got)
			}
		}
		exact := outermost(given)
		if !slices.Equal(got, outermost(got)) || len(got) >= tooManyPrefixes || len(exact) <= manyPrefixes && !slices.Equal(got, exact) {
			t.Fatalf("%q are tracked as %q", given, got)
		}
	}
}

func TestOwnersHaveEveryItemWhosePrefixStartsAKey(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 200 {
		prefixes := randomWords(random, 1+random.IntN(30), 3)
		owners := NewOwners(prefixes, func(prefix string) string { return prefix })
		for _, key := range randomWords(random, 50, 4) {
			other := func(prefix string) bool { return !strings.HasPrefix(key, prefix) }
			want := slices.DeleteFunc(slices.Clone(prefixes), other)
			if got := owners.Of(key); !slices.Equal(slices.DeleteFunc(slices.Clone(got), other), want) || len(want) == 0 && len(got) > 0 {
				t.Fatalf("%q among %q: got %q, want %q", key, prefixes, got, want)
			}
		}
	}
}
