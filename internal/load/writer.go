package load

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

const (
	maxRowsPerStatement = 40
	// The hottest 1% of 50,000 IDs get about 60% of the picks.
	zipfExponent, zipfOffset = 1.1, 4
	// rolledBack is the version of changes that must never show.
	rolledBack = -2
)

// writer owns every fourth ID, so that a row's versions rise and writers never deadlock.
type writer struct {
	*Load
	index     int64
	random    *rand.Rand
	hot       *rand.Zipf
	version   int64
	readsOwed float64
}

func newWriter(l *Load, index int) *writer {
	random := rand.New(rand.NewPCG(l.Seed, uint64(index)))
	return &writer{
		Load: l, index: int64(index), random: random, version: 1,
		hot: rand.NewZipf(random, zipfExponent, zipfOffset, uint64(l.Rows/writers-1)),
	}
}

func (w *writer) run(ctx context.Context) {
	for w.Changes == 0 || w.changes.Load() < int64(w.Changes) {
		w.version++
		step, rows := w.choose()
		if w.pace.WaitN(ctx, rows) != nil {
			return
		}
		w.attempt(step)
		w.askReads(rows)
	}
}

// choose returns the next transaction, and how many rows it is about.
func (w *writer) choose() (step func(context.Context) error, rows int) {
	ids := make([]int64, 1+w.random.IntN(maxRowsPerStatement))
	for i := range ids {
		ids[i] = w.pickID()
	}
	switch chance := w.random.IntN(100); {
	case chance < 5:
		return w.insertNext, 1
	case chance < 7:
		return func(ctx context.Context) error { return w.rollBack(ctx, ids[0]) }, 1
	case chance < 25:
		return func(ctx context.Context) error { return w.delete(ctx, ids[0]) }, 1
	}
	slices.Sort(ids)
	ids = slices.Compact(ids)
	return func(ctx context.Context) error { return w.commit(ctx, upsert(w.version, ids...), w.version, ids...) }, len(ids)
}

func (w *writer) pickID() int64 { return int64(w.hot.Uint64())*writers + w.index + 1 }

func upsert(version int64, ids ...int64) string {
	rows := make([]string, len(ids))
	for i, id := range ids {
		rows[i] = fmt.Sprintf("(%d, %d)", id, version)
	}
	return fmt.Sprintf("INSERT INTO items VALUES %s ON DUPLICATE KEY UPDATE version = %d", strings.Join(rows, ", "), version)
}

func (w *writer) commit(ctx context.Context, statement string, version int64, ids ...int64) error {
	if _, err := w.DB.ExecContext(ctx, statement); err != nil {
		w.ledger.record(unknown, ids...)
		return err
	}
	w.ledger.record(version, ids...)
	w.changes.Add(int64(len(ids)))
	return nil
}

func (w *writer) delete(ctx context.Context, id int64) error {
	if w.ledger.get(id).version == 0 {
		return nil
	}
	return w.commit(ctx, fmt.Sprint("DELETE FROM items WHERE id = ", id), 0, id)
}

func (w *writer) rollBack(ctx context.Context, id int64) error {
	tx, err := w.DB.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	_, err = tx.ExecContext(ctx, upsert(rolledBack, id))
	return err
}

// insertNext takes an auto-increment ID, which the filter must pass at once.
func (w *writer) insertNext(ctx context.Context) error {
	result, err := w.DB.ExecContext(ctx, fmt.Sprintf("INSERT INTO items (version) VALUES (%d)", w.version))
	if err != nil {
		return err
	}
	id, err := result.LastInsertId()
	if err != nil {
		return err
	}
	w.ledger.recordAutoIncrement(w.version, id)
	w.changes.Add(1)
	w.ask(read{id: id})
	return nil
}

func (w *writer) askReads(changes int) {
	for w.readsOwed += w.ReadsPerChange * float64(changes); w.readsOwed >= 1; w.readsOwed-- {
		r := read{id: w.pickID()}
		if w.random.IntN(50) == 0 { // caches a null marker for a row that is about to come
			r.id = w.ledger.highestID() + 1 + w.random.Int64N(5)
		}
		if w.random.Float64() < w.StallShare {
			r.stall = w.random.Float64()
		}
		w.ask(r)
	}
}

func (w *writer) ask(r read) {
	select {
	case w.reads <- r:
	default:
	}
}
