package stride

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

var work = Work{Short: 100, Full: 1000, Every: time.Millisecond}

// run does count items with four workers, and returns the largest step and the time taken.
func run(t *testing.T, s *Stride, count int) (largest int, took time.Duration) {
	t.Helper()
	var mu sync.Mutex
	var workers sync.WaitGroup
	began := time.Now()
	for range 4 {
		workers.Go(func() {
			for left := count / 4; left > 0; {
				size, err := s.Next(t.Context(), work, left)
				if err != nil || size < 1 || size > left {
					t.Errorf("a step of %d with %d left: %v", size, left, err)
					return
				}
				left -= size
				mu.Lock()
				largest = max(largest, size)
				mu.Unlock()
			}
		})
	}
	workers.Wait()
	return largest, time.Since(began)
}

func TestStepsFollowTheStream(t *testing.T) {
	const count = 4000
	paced := count / time.Duration(work.Short) * work.Every
	for name, c := range map[string]struct {
		before func(*Stride)
		size   int
		rests  bool
	}{
		"no change yet":     {func(*Stride) {}, work.Full, false},
		"a change just now": {func(s *Stride) { s.Changed(time.Now()) }, work.Short, true},
		"a change long ago": {func(s *Stride) { s.Changed(time.Now()); time.Sleep(liveFor) }, work.Full, false},
		"one hiccup":        {func(s *Stride) { s.Changed(time.Now()); s.Delayed(time.Second) }, work.Short, true},
		"a slow stream":     {func(s *Stride) { s.Changed(time.Now()); s.Delayed(5 * prompt); s.Delayed(time.Second) }, 5 * work.Short, true},
		"a stream far back": {func(s *Stride) { s.Changed(time.Now()); s.Delayed(time.Hour); s.Delayed(time.Hour) }, work.Full, true},
	} {
		synctest.Test(t, func(t *testing.T) { // whose clock moves only while everything waits
			s := New()
			c.before(s)
			size, took := run(t, s, count)
			want := time.Duration(0)
			if c.rests { // after each step but the last
				want = paced - paced*time.Duration(c.size)/count
			}
			if size != c.size || took != want {
				t.Errorf("%s: steps of %d took %v, want steps of %d and %v", name, size, took, c.size, want)
			}
		})
	}
}

func TestWorkSpeedsUpWhenChangesStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New()
		s.Changed(time.Now())
		if size, took := run(t, s, 1_000_000); size != work.Full || took > 2*liveFor {
			t.Errorf("steps of at most %d took %v", size, took)
		}
	})
}

func TestManyJobsDoNotHoldUpAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New()
		s.Changed(time.Now())
		began := time.Now()
		var jobs sync.WaitGroup
		for range 1000 {
			jobs.Go(func() { _, _ = s.Next(t.Context(), work, work.Full) })
		}
		if jobs.Wait(); time.Since(began) != maxRest {
			t.Errorf("the last step began after %v", time.Since(began))
		}
	})
}

func TestNilStrideNeverGivesWay(t *testing.T) {
	var s *Stride
	s.Changed(time.Now())
	s.Delayed(0)
	if size, _ := run(t, s, 8000); size != work.Full {
		t.Errorf("steps of %d", size)
	}
}

func TestRestEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New()
		s.Changed(time.Now())
		ctx, cancel := context.WithTimeout(t.Context(), work.Every/2)
		defer cancel()
		_, first := s.Next(ctx, work, work.Full)
		_, second := s.Next(ctx, work, work.Full)
		if first != nil || !errors.Is(second, context.DeadlineExceeded) {
			t.Errorf("the steps ended with %v and %v", first, second)
		}
	})
}
