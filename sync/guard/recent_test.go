package guard

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

// Few buckets overflow all the time, and the long pauses wrap the 16-bit ticks.
func TestRecentNeverForgetsEarly(t *testing.T) {
	const keep, keys = 10 * time.Second, 300
	for _, buckets := range []int{1, 8, 1024} {
		for seed := range uint64(5) {
			t.Run(fmt.Sprintf("buckets=%d/seed=%d", buckets, seed), func(t *testing.T) {
				random, now := rand.New(rand.NewPCG(seed, 1)), epoch
				r := newRecent(keep, now)
				r.buckets = make([]bucket, buckets)
				hashes, changes := make([]uint64, keys), make([]time.Time, keys)
				for i := range hashes {
					hashes[i] = random.Uint64() &^ (0xff << 56) // so that fingerprints collide too
				}
				for range 20_000 {
					now = now.Add(randomPause(random, r.tick))
					i, at := random.IntN(keys), now
					if random.IntN(10) == 0 { // a sweep dates a change back
						at = now.Add(-time.Duration(random.Int64N(int64(keep))))
					}
					r.add(hashes[i], r.tickOf(at), r.tickOf(now))
					changes[i] = later(changes[i], at)

					i = random.IntN(keys)
					if found, _ := r.find(hashes[i], r.tickOf(now)); now.Sub(changes[i]) <= keep && found.Before(changes[i]) {
						t.Fatalf("at %s, a change at %s is remembered as %s", now, changes[i], found)
					}
				}
			})
		}
	}
}

func randomPause(random *rand.Rand, tick time.Duration) time.Duration {
	switch random.IntN(2000) {
	case 0:
		return tick * time.Duration(1<<16-random.IntN(600))
	case 1:
		return tick * time.Duration(random.IntN(1000))
	}
	return time.Duration(random.Int64N(int64(3 * tick)))
}

func TestRecentSeldomAnswersForOtherKeysAndForgetsInTheEnd(t *testing.T) {
	const keep, keys = 30 * time.Second, 1_000_000
	r := newRecent(keep, epoch)
	count := func(seed uint64, now time.Time) (found int) {
		random := rand.New(rand.NewPCG(seed, 1))
		for range keys / 10 {
			if changed, _ := r.find(random.Uint64(), r.tickOf(now)); !changed.IsZero() {
				found++
			}
		}
		return found
	}
	random := rand.New(rand.NewPCG(1, 1))
	for range keys {
		r.add(random.Uint64(), r.tickOf(epoch), r.tickOf(epoch))
	}
	if found := count(2, epoch); found > 20 {
		t.Errorf("%d of %d keys that never changed are found", found, keys/10)
	}
	if found := count(1, epoch.Add(keep)); found != keys/10 {
		t.Errorf("only %d of %d keys are found at the end of their time", found, keys/10)
	}
	if found := count(1, epoch.Add(keep+3*r.tick)); found != 0 {
		t.Errorf("%d keys are found after their time", found)
	}
}
