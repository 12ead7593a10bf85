package guard

import (
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/cachesync/cachesync/sync/cache"
)

// repairTimes runs the clock over a period, and returns how long after epoch each repair was handed out.
func repairTimes(g *Guard, from, to time.Duration, eachStep func(now time.Time)) (times []time.Duration) {
	for since := from; since < to; since += step {
		if eachStep != nil {
			eachStep(epoch.Add(since))
		}
		due, _ := g.DueRepairs(epoch.Add(since), 10)
		for range due {
			times = append(times, since)
		}
	}
	return times
}

func TestOnlyAChangedKeyThatFitsIsRepaired(t *testing.T) {
	g := NewMemory(testWindow, true, epoch).NewGuard(false)
	g.Changed([]byte(testKey), g.At(epoch))
	g.Noticed("product:2", false, anyKey, epoch)
	g.Noticed(testKey, false, func(string) bool { return false }, epoch)
	g.Noticed(testKey, false, anyKey, epoch.Add(2*testWindow))
	if g.Suspects() != 0 {
		t.Fatalf("%d suspects, want none", g.Suspects())
	}
	end := epoch.Add(testWindow)
	g.Noticed(testKey, false, anyKey, end)
	if due, _ := g.DueRepairs(end, 10); !slices.Equal(due, []Repair{{Key: testKey, Scope: cache.Anything}}) {
		t.Errorf("got %v", due)
	}
}

func TestChangeWithoutRowEventsGuardsEveryKey(t *testing.T) {
	g := NewMemory(testWindow, true, epoch).NewGuard(false)
	g.ChangedAll(cache.Vanished, epoch)
	end := epoch.Add(testWindow)
	g.Noticed(testKey, true, anyKey, end)
	g.Noticed("product:2", true, anyKey, end.Add(testWindow))
	if due, _ := g.DueRepairs(end.Add(testWindow), 10); !slices.Equal(due, []Repair{{Key: testKey, Scope: cache.Vanished}}) {
		t.Errorf("got %v", due)
	}
}

func TestKeyThatIsRewrittenWithoutPauseIsRepairedAtAPace(t *testing.T) {
	g := NewMemory(testWindow, true, epoch).NewGuard(false)
	g.Changed([]byte(testKey), g.At(epoch))
	times := repairTimes(g, 0, time.Second, func(now time.Time) { g.Noticed(testKey, false, anyKey, now) })
	if len(times) != int(time.Second/repairGap) {
		t.Errorf("repairs at %v, want one every %s", times, repairGap)
	}
	if last := repairTimes(g, time.Second, testWindow, nil); len(last) != 1 || g.Suspects() != 0 {
		t.Errorf("repairs at %v and %d suspects, want one repair for the last write and no suspect", last, g.Suspects())
	}
}

func TestTimerRevisitsAfterASecondAndAtTheEndOfTheLastChangesWindow(t *testing.T) {
	const again = 10 * time.Second
	g := NewMemory(testWindow, false, epoch).NewGuard(false)
	times := repairTimes(g, 0, 3*testWindow, func(now time.Time) {
		if since := now.Sub(epoch); since == 0 || since == again {
			g.Changed([]byte(testKey), g.At(now))
		}
	})
	for _, want := range []time.Duration{firstFollowUp, again + firstFollowUp, again + testWindow} {
		if !slices.ContainsFunc(times, func(at time.Duration) bool { return want <= at && at < want+time.Second }) {
			t.Errorf("repairs at %v, want one at %s", times, want)
		}
	}
	if len(times) > 6 || g.Suspects() != 0 {
		t.Errorf("repairs at %v and %d suspects, want few repairs and no suspect", times, g.Suspects())
	}
}

func TestFollowUpComesOnlyAfterTheRead(t *testing.T) {
	g := NewMemory(testWindow, true, epoch).NewGuard(false)
	g.FollowUp("never changed", time.Time{}, epoch)
	g.FollowUp("read after the window", epoch, epoch.Add(2*testWindow))
	g.FollowUp(testKey, epoch, epoch.Add(2*firstFollowUp))
	if times := repairTimes(g, 0, 3*testWindow, nil); len(times) != 1 || times[0] < testWindow {
		t.Errorf("repairs at %v, want one at the window's end", times)
	}
}

func TestSuspectsAreBoundedAndOverflowIsReportedOnce(t *testing.T) {
	const room = 100
	for name, c := range map[string]struct{ tracking, opaque bool }{"fills": {true, true}, "repairs": {true, false}, "timer": {}} {
		t.Run(name, func(t *testing.T) {
			memory := NewMemory(testWindow, c.tracking, epoch)
			memory.room = room
			guards := []*Guard{memory.NewGuard(false), memory.NewGuard(false)}
			for i := range room + 1 {
				if memory.Overflowed() {
					t.Fatalf("overflow after %d keys", i)
				}
				g, key := guards[i%2], strconv.Itoa(i)
				if g.Changed([]byte(key), g.At(epoch)); c.tracking {
					g.Noticed(key, c.opaque, anyKey, epoch)
				}
			}
			if first, second := memory.Overflowed(), memory.Overflowed(); !first || second || memory.room != 0 {
				t.Fatalf("overflowed: %t, then %t, with room for %d", first, second, memory.room)
			}

			for now := epoch; now.Before(epoch.Add(2 * testWindow)); now = now.Add(time.Second) {
				for _, g := range guards {
					g.DueRepairs(now, room)
					looks, _ := g.DueLooks(now, room)
					for _, look := range looks {
						g.Saw(look, stale, now)
					}
				}
			}
			if memory.room != room {
				t.Errorf("there is room for %d after the window, want %d", memory.room, room)
			}
		})
	}
}

func TestTrackedPrefixesDoNotOverlap(t *testing.T) {
	got := outermost([]string{"user:profile:", "item:", "user:", "item:", "users:"})
	if want := []string{"item:", "user:", "users:"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
