package writer

import (
	"context"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/schema"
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

// Apply sends a batch. When it returns nil, each key holds what the batch says or is gone.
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

func (w *Writer) apply(ctx context.Context, ops []op, locks []string) ([]Refusal, error) {
	ops, err := w.resolveTTLs(ctx, ops)
	if err != nil {
		return nil, err
	}

	p := &w.plan
	p.reset()
	var deletes []*string
	for i := range locks {
		deletes = append(deletes, &locks[i])
	}
	w.unlink(ctx, deletes) // a refusal here costs nothing that the guard does not mend
	unlocks, deletes := len(p.units), deletes[:0]
	for i := range ops {
		if op := &ops[i]; op.action == Delete {
			deletes = append(deletes, &op.key)
		} else if op.hash {
			p.storeHash(ctx, op)
		} else {
			p.storeString(ctx, op)
		}
	}
	stores := len(p.units)
	w.unlink(ctx, deletes)
	if err := w.run(ctx); err != nil {
		return nil, err
	}
	if err := firstRefusal(p.units[stores:]); err != nil {
		return nil, err
	}

	var refusals []Refusal
	deletes = deletes[:0]
	for _, u := range p.units[unlocks:stores] {
		if u.err != nil {
			refusals = append(refusals, Refusal{strings.Clone(u.key), u.err})
			deletes = append(deletes, new(u.key))
		}
	}
	p.reset()
	w.unlink(ctx, deletes)
	if err := w.run(ctx); err != nil {
		return nil, err
	}
	return refusals, firstRefusal(p.units)
}

func firstRefusal(units []unit) error {
	for _, u := range units {
		if u.err != nil {
			return fmt.Errorf("a command was refused by Redis: %w", u.err)
		}
	}
	return nil
}

// resolveTTLs turns the writes that depend on a key's TTL, and that no single command
// can do, into plain stores. It drops a hash's refresh if the key is not cached.
func (w *Writer) resolveTTLs(ctx context.Context, ops []op) ([]op, error) {
	const missing, persistent = -2, -1
	asks := func(op *op) bool { return op.action == Renew || op.action == Refresh && op.hash }
	p := &w.plan
	p.reset()
	for i := range ops {
		if asks(&ops[i]) {
			p.begin(ops[i].key)
			p.add(redis.NewIntCmd(ctx, p.args("pttl", &ops[i].key)...))
		}
	}
	if len(p.units) == 0 {
		return ops, nil
	}
	if err := w.run(ctx); err != nil {
		return nil, err
	}
	if err := firstRefusal(p.units); err != nil {
		return nil, err
	}

	resolved, replies := make([]op, 0, len(ops)), p.cmds
	for _, op := range ops {
		if asks(&op) {
			left := replies[0].(*redis.IntCmd).Val()
			replies = replies[1:]
			switch {
			case left == missing && op.action == Refresh:
				continue
			case left == persistent:
				op.ttl = 0
			case op.action == Refresh:
				op.ttl = max(left, 1)
			case left > 0:
				op.ttl = longer(op.ttl, left)
			}
			op.action = Store
		}
		resolved = append(resolved, op)
	}
	return resolved, nil
}

func (p *plan) storeString(ctx context.Context, op *op) {
	var args []any
	switch {
	case op.action == Refresh:
		args = p.args("set", &op.key, &op.value, "xx", "keepttl")
	case op.ttl == 0:
		args = p.args("set", &op.key, &op.value)
	default:
		args = p.args("psetex", &op.key, &op.ttl, &op.value)
	}
	p.begin(op.key)
	p.add(redis.NewStatusCmd(ctx, args...))
}

// storeHash replaces whatever the key holds, a null marker or fields that are now NULL, in one step.
func (p *plan) storeHash(ctx context.Context, op *op) {
	fields := []any{"hset", &op.key}
	for name, value := range schema.HashFields([]byte(op.value)) {
		fields = append(fields, name, value)
	}
	p.begin(op.key)
	p.add(redis.NewStatusCmd(ctx, p.args("multi")...))
	p.add(redis.NewStatusCmd(ctx, p.args("unlink", &op.key)...))
	p.add(redis.NewStatusCmd(ctx, fields...))
	if op.ttl > 0 {
		p.add(redis.NewStatusCmd(ctx, p.args("pexpire", &op.key, &op.ttl)...))
	}
	p.add(redis.NewSliceCmd(ctx, p.args("exec")...))
}

// unlink adds deletes to the plan, one key a command on Cluster, where keys seldom share a slot.
func (w *Writer) unlink(ctx context.Context, keys []*string) {
	perCommand := keysPerUnlink
	if w.topology.Slots != nil {
		perCommand = 1
	}
	p := &w.plan
	for len(keys) > 0 {
		count := min(len(keys), perCommand)
		start := len(p.slab)
		p.slab = append(p.slab, "unlink")
		for _, key := range keys[:count] {
			p.slab = append(p.slab, key)
		}
		p.begin(*keys[0])
		p.add(redis.NewIntCmd(ctx, p.slab[start:]...))
		keys = keys[count:]
	}
}
