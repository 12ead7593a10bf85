package slot

import (
	"math/rand/v2"
	"testing"

	"github.com/cachesync/cachesync/internal/testserver"
)

func TestSlotsAreThoseOfRedis(t *testing.T) {
	server := testserver.NewCluster(t, testserver.ClusterOptions{})
	random := rand.New(rand.NewPCG(3, 4))
	for range 500 {
		key := make([]byte, random.IntN(12))
		for i := range key {
			key[i] = "{}{}ab:1\x00\xff"[random.IntN(10)]
		}
		for _, key := range []string{string(key), "lock:" + Tag(Of(string(key))) + string(key)} {
			if want, err := server.Client.ClusterKeySlot(t.Context(), key).Result(); err != nil || int(want) != Of(key) {
				t.Fatalf("%q is in slot %d, and Redis says %d (%v)", key, Of(key), want, err)
			}
		}
	}
}

func TestEverySlotHasATag(t *testing.T) {
	for slot := range Count {
		if key := "any" + Tag(slot) + "{key}"; Of(key) != slot {
			t.Fatalf("%q is in slot %d, want %d", key, Of(key), slot)
		}
	}
}
