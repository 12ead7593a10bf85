package guard

import (
	"math/rand/v2"
	"testing"
	"time"
)

const (
	testWindow = 30 * time.Second
	testKey    = "product:1"
	step       = 10 * time.Millisecond

	stale uint64 = 1
	fresh uint64 = 2
)

func anyKey(string) bool { return true }

// opaqueKey plays Redis and the daemon around one key, on a clock of its own.
type opaqueKey struct {
	*Guard
	t       *testing.T
	now     time.Time
	digest  uint64 // of what the key holds; 0 is nothing
	deletes int    // by the guard
}

// newChangedKey returns a key whose row has just changed.
func newChangedKey(t *testing.T) *opaqueKey {
	k := &opaqueKey{Guard: NewMemory(testWindow, true, epoch).NewGuard(false), t: t, now: epoch}
	k.change()
	return k
}

func (k *opaqueKey) change() {
	k.Changed([]byte(testKey), k.At(k.now))
	k.digest = 0
}

// write is an application's; 0 deletes.
func (k *opaqueKey) write(digests ...uint64) {
	for _, k.digest = range digests {
		k.Noticed(testKey, true, anyKey, k.now)
	}
}

func (k *opaqueKey) pass(period time.Duration) {
	for end := k.now.Add(period); k.now.Before(end); k.now = k.now.Add(step) {
		looks, _ := k.DueLooks(k.now, 1)
		for _, look := range looks {
			if k.Saw(look, k.digest, k.now) {
				k.digest = 0
				k.deletes++
			}
		}
	}
}

func (k *opaqueKey) expectAfter(period time.Duration, want uint64) {
	k.t.Helper()
	if k.pass(period); k.digest != want {
		k.t.Fatalf("%s after the start the key holds %d, want %d", k.now.Sub(epoch), k.digest, want)
	}
}

func TestFirstFillIsDeletedWhereverInTheWindow(t *testing.T) {
	for _, stall := range []time.Duration{0, time.Second, testWindow / 2, testWindow - step, testWindow} {
		k := newChangedKey(t)
		k.pass(stall)
		k.write(stale)
		k.expectAfter(time.Second, 0)
	}
}

func TestAnswerIsTrustedUntilTheWindowEnds(t *testing.T) {
	k := newChangedKey(t)
	k.write(stale)
	k.expectAfter(time.Second, 0)
	k.write(fresh)
	k.expectAfter(time.Second, fresh)
	k.write(fresh) // the same bytes, or a renewed TTL
	k.expectAfter(testWindow-3*time.Second, fresh)
	k.expectAfter(2*time.Second, 0)
	k.pass(5 * time.Second)
	k.write(fresh)
	k.expectAfter(testWindow, fresh)
	if k.Suspects() != 0 {
		t.Errorf("%d suspects are left", k.Suspects())
	}
}

func TestEveryOverwriteOfATrustedFillIsDeleted(t *testing.T) {
	k := newChangedKey(t)
	k.write(fresh)
	for range 10 {
		k.expectAfter(time.Second, 0)
		k.write(fresh)
		k.expectAfter(time.Second, fresh)
		k.write(stale)
	}
}

func TestBurstIsTrustedOnceItRepeats(t *testing.T) {
	k := newChangedKey(t)
	k.write(fresh)
	k.expectAfter(time.Second, 0)
	k.write(fresh, stale)
	k.expectAfter(time.Second, 0)
	k.write(fresh, fresh)
	k.pass(time.Second)
	k.write(fresh, fresh)
	k.expectAfter(time.Second, fresh)
}

func TestApplicationsDeleteDoesNotCountAsTheFirstFill(t *testing.T) {
	k := newChangedKey(t)
	k.write(0)
	k.pass(time.Second)
	k.write(stale)
	k.expectAfter(time.Second, 0)
}

func TestAnotherChangeVoidsTrustAndLooksInFlight(t *testing.T) {
	k := newChangedKey(t)
	k.write(stale)
	k.expectAfter(time.Second, 0)
	k.write(fresh)
	looks, _ := k.DueLooks(k.now, 1)
	k.change()
	k.write(fresh) // by now a late fill
	k.Saw(looks[0], fresh, k.now)
	k.expectAfter(time.Second, 0)
}

func TestWriteThatRacesALookIsLookedAtAgain(t *testing.T) {
	k := newChangedKey(t)
	k.write(stale)
	k.expectAfter(time.Second, 0)
	k.write(fresh)
	k.pass(time.Second)
	k.write(fresh)
	looks, _ := k.DueLooks(k.now, 1)
	k.write(stale)
	k.Saw(looks[0], fresh, k.now)
	k.expectAfter(time.Second, 0)
}

// The reader refills at once, in one command or several, and may stamp each value with the time.
func TestContinuousReaderIsDeletedAtMostFourTimes(t *testing.T) {
	for commands := 1; commands <= 3; commands++ {
		for _, stamped := range []bool{false, true} {
			k, value := newChangedKey(t), fresh
			for range 2 * testWindow / step {
				if k.digest == 0 {
					if stamped {
						value++
					}
					for range commands {
						k.write(value)
					}
				}
				k.pass(step)
			}
			if k.deletes > 4 {
				t.Errorf("%d commands a fill, stamped %t: %d deletes", commands, stamped, k.deletes)
			}
		}
	}
}

func TestNoFillWithinTheWindowOutlivesIt(t *testing.T) {
	k, random := newChangedKey(t), rand.New(rand.NewPCG(1, 1))
	for range 200 {
		k.change()
		end := k.now.Add(testWindow)
		for pause := time.Duration(0); !k.now.Add(pause).After(end); pause = step << random.IntN(11) {
			if k.pass(pause); random.IntN(40) == 0 {
				k.change()
				end = k.now.Add(testWindow)
			}
			k.write(random.Uint64N(4))
		}
		k.expectAfter(end.Sub(k.now)+time.Second, 0)
	}
}
