package cacheaside

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestLimitEndsWithTheTimeoutOrItsParentAndKeepsValues(t *testing.T) {
	type traceKey struct{}
	const span, never = 10 * time.Second, time.Duration(0)
	for name, c := range map[string]struct{ deadline, cancelAfter, want time.Duration }{
		"a parent that cannot end": {never, never, span},
		"an earlier deadline":      {span / 2, never, span / 2},
		"a later deadline":         {2 * span, never, span},
		"an early cancel":          {never, span / 4, span / 4},
		"a late cancel":            {never, 2 * span, span},
	} {
		synctest.Test(t, func(t *testing.T) {
			parent := context.WithValue(context.Background(), traceKey{}, name)
			var end context.CancelFunc
			if c.deadline != never {
				parent, end = context.WithTimeout(parent, c.deadline)
				defer end()
			}
			if c.cancelAfter != never {
				parent, end = context.WithCancel(parent)
				time.AfterFunc(c.cancelAfter, end)
			}
			began := time.Now()
			ctx, release := (&timeouts{span: span}).limit(parent)
			defer release()
			<-ctx.Done()
			deadline, _ := ctx.Deadline()
			if took := time.Since(began); took != c.want || ctx.Err() == nil || deadline.Sub(began) > span || ctx.Value(traceKey{}) != name {
				t.Errorf("%s: ended after %v with %v, the deadline %v and the value %v", name, took, ctx.Err(), deadline, ctx.Value(traceKey{}))
			}
		})
	}
}
