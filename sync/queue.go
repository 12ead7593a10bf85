package sync

import (
	"context"
	"sync"

	"github.com/cachesync/cachesync/sync/cache"
	"github.com/cachesync/cachesync/sync/writer"
)

// maxLoaded bounds the loads' share of a batch, which the next change may have to wait for.
// Beside a full load it leaves room for repairs.
const maxLoaded = cache.MaxBatchKeys * 3 / 2

// queue is the one order of writes: that in which they are added under its lock.
// One batch fills while the other is sent, so batches grow only while Redis is the slower.
type queue struct {
	// mu also guards all that must change in step with that order: guards, pinned keys and loads.
	mu    sync.Mutex
	batch *writer.Batch
	// loaded is how many of its writes come from loads.
	loaded int

	ready  bell
	room   sync.Cond
	closed bool
	// Sends are numbered, so that flush can wait for one that began after its call.
	begun, ended uint64
	sent         signal
}

func newQueue() *queue {
	q := &queue{batch: writer.NewBatch(), ready: newBell()}
	q.room.L = &q.mu
	return q
}

// awaitRoom is the backpressure. The caller holds mu, which is released while it waits.
// loading is how many writes a load is about to add, and 0 for the stream.
func (q *queue) awaitRoom(loading int) error {
	for (q.batch.Full() || loading > 0 && q.loaded+loading > maxLoaded) && !q.closed {
		q.ready.ring()
		q.room.Wait()
	}
	if q.closed {
		return context.Canceled
	}
	return nil
}

// flush returns once all that was added before the call is in Redis.
func (q *queue) flush(ctx context.Context) error {
	q.mu.Lock()
	target := q.begun + 1
	q.mu.Unlock()
	q.ready.ring()
	return q.sent.await(ctx, &q.mu, func() bool { return q.ended >= target })
}

// run sends a batch each time that ready rings, until ctx ends or a send fails.
func (q *queue) run(ctx context.Context, send func(context.Context, *writer.Batch) error) error {
	defer q.locked(func() {
		q.closed = true
		q.room.Broadcast()
	})
	batch := writer.NewBatch()
	for {
		select {
		case <-q.ready:
		case <-ctx.Done():
			return ctx.Err()
		}
		q.locked(func() {
			batch, q.batch = q.batch, batch
			q.begun, q.loaded = q.begun+1, 0
			q.room.Broadcast()
		})
		if err := send(ctx, batch); err != nil {
			return err
		}
		batch.Reset()
		q.locked(func() {
			q.ended++
			q.sent.broadcast()
		})
	}
}

func (q *queue) locked(fn func()) {
	q.mu.Lock()
	defer q.mu.Unlock()
	fn()
}
