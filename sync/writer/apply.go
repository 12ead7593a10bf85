package writer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

const (
	// keysPerUnlink bounds how long one command holds Redis.
	keysPerUnlink = 512
	// These bound the memory of one round trip's commands. A hash takes five.
	opsPerTrip    = 4096
	hashesPerTrip = 1024
)

// Refusal is a write that Redis refused, and that became a delete.
type Refusal struct {
	Key string
	Err error
}

// Apply sends a batch, and uses it up. When it returns nil, each key holds what the batch says or is gone.
// It uses no script, whose writes would come back as tracking notices.
func (w *Writer) Apply(ctx context.Context, batch *Batch) ([]Refusal, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	var refusals []Refusal
	for ops, locks := batch.ops, batch.locks; len(ops) > 0; locks = nil {
		count := min(len(ops), opsPerTrip)
		if ops[0].hash {
			count = min(count, hashesPerTrip)
		}
		refused, err := w.apply(ctx, ops[:count], locks)
		if refusals = append(refusals, refused...); err != nil {
			return refusals, err
		}
		ops = ops[count:]
	}
	return refusals, nil
}

// apply takes one round trip, and two more for the writes that depend on a key's TTL.
func (w *Writer) apply(ctx context.Context, ops []op, locks []string) ([]Refusal, error) {
	direct, renewals := w.direct[:0], 0
	var later []*op
	for i := range ops {
		if ops[i].action == Renew {
			renewals++
		}
		if w.needsTTL(&ops[i]) {
			later = append(later, &ops[i])
		} else {
			direct = append(direct, &ops[i])
		}
	}
	w.direct = direct
	refusals, undone, err := w.write(ctx, direct, locks)
	if err != nil {
		return refusals, err
	}
	later, cached, err := w.resolveTTLs(ctx, append(later, undone...))
	if err != nil {
		return refusals, err
	}
	if renewals > 0 {
		w.renewsCached = cached > renewals/2
	}
	more, _, err := w.write(ctx, later, nil)
	return append(refusals, more...), err
}

// write sends ops after deleting locks. It returns the renewals that found their key cached, and so are undone.
func (w *Writer) write(ctx context.Context, ops []*op, locks []string) (refusals []Refusal, undone []*op, err error) {
	p := &w.plan
	p.reset()
	var deletes []*string
	for i := range locks {
		deletes = append(deletes, &locks[i])
	}
	w.unlink(ctx, deletes) // a refusal here costs nothing that the guard does not mend
	unlocks, deletes := len(p.units), deletes[:0]
	for _, op := range ops {
		switch {
		case op.action == Delete:
			deletes = append(deletes, &op.key)
		case op.hash:
			p.storeHash(ctx, op)
		default:
			p.storeString(ctx, op)
		}
	}
	stores := len(p.units)
	w.unlink(ctx, deletes)
	if err := w.run(ctx); err != nil {
		return nil, nil, err
	}
	if err := firstRefusal(p.units[stores:]); err != nil {
		return nil, nil, err
	}

	deletes = deletes[:0]
	for _, u := range p.units[unlocks:stores] {
		if u.err != nil {
			refusals = append(refusals, Refusal{strings.Clone(u.key), u.err})
			deletes = append(deletes, &u.op.key)
		} else if u.op.action == Renew && errors.Is(p.cmds[u.from].Err(), redis.Nil) {
			undone = append(undone, u.op)
		}
	}
	p.reset()
	w.unlink(ctx, deletes)
	if err := w.run(ctx); err != nil {
		return nil, nil, err
	}
	return refusals, undone, firstRefusal(p.units)
}

func firstRefusal(units []unit) error {
	for _, u := range units {
		if u.err != nil {
			return fmt.Errorf("a command was refused by Redis: %w", u.err)
		}
	}
	return nil
}

// unlink adds deletes to the plan, one key a command on Cluster, where keys seldom share a slot.
func (w *Writer) unlink(ctx context.Context, keys []*string) {
	perCommand := keysPerUnlink
	if w.topology.Slots != nil {
		perCommand = 1
	}
	for keys := range slices.Chunk(keys, perCommand) {
		w.plan.unlink(ctx, keys)
	}
}
