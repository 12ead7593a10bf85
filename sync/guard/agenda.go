package guard

import (
	"container/heap"
	"time"
)

// agenda holds a state for each of some keys, and orders them by when they are due.
type agenda[S any] struct {
	byKey map[string]*item[S]
	order items[S]
	// wake tells the agenda's worker that the earliest time has moved up.
	wake chan struct{}
	room *int // how many more items all agendas together may hold
}

type item[S any] struct {
	key   string
	due   time.Time
	index int
	state S
}

func newAgenda[S any](room *int) agenda[S] {
	return agenda[S]{byKey: map[string]*item[S]{}, wake: make(chan struct{}, 1), room: room}
}

// add returns the key's item, new if need be, or nil if there is no room. The caller schedules it.
func (a *agenda[S]) add(key string) *item[S] {
	it := a.byKey[key]
	if it == nil && *a.room > 0 {
		*a.room--
		it = &item[S]{key: key}
		a.byKey[key] = it
		heap.Push(&a.order, it)
	}
	return it
}

func (a *agenda[S]) schedule(it *item[S], due time.Time) {
	earlier := it.due.IsZero() || due.Before(it.due)
	it.due = due
	heap.Fix(&a.order, it.index)
	if earlier && it.index == 0 {
		select {
		case a.wake <- struct{}{}:
		default:
		}
	}
}

func (a *agenda[S]) remove(it *item[S]) {
	heap.Remove(&a.order, it.index)
	delete(a.byKey, it.key)
	*a.room++
}

// first returns the earliest item if it is due, which the caller must schedule again or remove.
func (a *agenda[S]) first(now time.Time) *item[S] {
	if len(a.order) == 0 || a.order[0].due.After(now) {
		return nil
	}
	return a.order[0]
}

// next is when the earliest item is due, or the zero time.
func (a *agenda[S]) next() time.Time {
	if len(a.order) == 0 {
		return time.Time{}
	}
	return a.order[0].due
}

type items[S any] []*item[S]

func (h items[S]) Len() int           { return len(h) }
func (h items[S]) Less(i, j int) bool { return h[i].due.Before(h[j].due) }
func (h items[S]) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *items[S]) Push(x any) {
	it := x.(*item[S])
	it.index = len(*h)
	*h = append(*h, it)
}

func (h *items[S]) Pop() any {
	last := len(*h) - 1
	it := (*h)[last]
	(*h)[last] = nil
	*h = (*h)[:last]
	return it
}
