package writer

import (
	"context"
	"slices"
	"unsafe"

	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/schema"
)

// plan is the commands of one round trip, in reused memory.
type plan struct {
	units []unit
	cmds  []redis.Cmder
	// What the commands are made of. Growing one of these leaves earlier commands in its old array.
	slab     []any
	texts    []string
	statuses []redis.StatusCmd
	ints     []redis.IntCmd
}

// unit is consecutive commands for one slot, which are sent and repeated together.
type unit struct {
	key      string
	op       *op    // that it carries out, unless it is a delete or a Command
	from, to int    // in plan.cmds
	ask      *shard // where a migrating slot's key has gone
	err      error  // Redis's refusal
}

func (p *plan) reset() {
	p.units, p.cmds, p.slab = emptied(p.units), emptied(p.cmds), emptied(p.slab)
	p.texts, p.statuses, p.ints = emptied(p.texts), emptied(p.statuses), emptied(p.ints)
}

func emptied[T any](items []T) []T {
	clear(items)
	return items[:0]
}

// extend adds a zero item, and returns it.
func extend[T any](items *[]T) *T {
	*items = slices.Grow(*items, 1)[:len(*items)+1]
	return &(*items)[len(*items)-1]
}

func (p *plan) begin(key string, op *op) {
	p.units = append(p.units, unit{key: key, op: op, from: len(p.cmds), to: len(p.cmds)})
}

func (p *plan) add(cmd redis.Cmder) {
	p.cmds = append(p.cmds, cmd)
	p.units[len(p.units)-1].to++
}

func (p *plan) addStatus(ctx context.Context, args []any) {
	cmd := extend(&p.statuses)
	*cmd = *redis.NewStatusCmd(ctx, args...)
	p.add(cmd)
}

func (p *plan) addInt(ctx context.Context, args []any) {
	cmd := extend(&p.ints)
	*cmd = *redis.NewIntCmd(ctx, args...)
	p.add(cmd)
}

func (p *plan) args(args ...any) []any {
	p.slab = append(p.slab, args...)
	return slices.Clip(p.slab[len(p.slab)-len(args):])
}

// text makes an argument of bytes in a batch's arena without allocating, as a pointer does and a slice does not.
func (p *plan) text(bytes []byte) *string {
	text := extend(&p.texts)
	*text = unsafe.String(unsafe.SliceData(bytes), len(bytes))
	return text
}

// storeString leaves a renewal undone, with a nil reply, if its key is cached.
func (p *plan) storeString(ctx context.Context, op *op) {
	var args []any
	switch {
	case op.action == Refresh:
		args = p.args("set", &op.key, &op.value, "xx", "keepttl")
	case op.action == Renew && op.ttl == 0:
		args = p.args("set", &op.key, &op.value, "nx")
	case op.action == Renew:
		args = p.args("set", &op.key, &op.value, "nx", "px", &op.ttl)
	case op.ttl == 0:
		args = p.args("set", &op.key, &op.value)
	default:
		args = p.args("psetex", &op.key, &op.ttl, &op.value)
	}
	p.begin(op.key, op)
	p.addStatus(ctx, args)
}

// storeHash replaces whatever the key holds, a null marker or fields that are now NULL, in one step.
func (p *plan) storeHash(ctx context.Context, op *op) {
	p.begin(op.key, op)
	p.addStatus(ctx, p.args("multi"))
	p.addStatus(ctx, p.args("unlink", &op.key))
	start := len(p.slab)
	p.args("hset", &op.key)
	for name, value := range schema.HashFields(unsafe.Slice(unsafe.StringData(op.value), len(op.value))) {
		p.args(p.text(name), p.text(value))
	}
	p.addStatus(ctx, p.slab[start:])
	if op.ttl > 0 {
		p.addStatus(ctx, p.args("pexpire", &op.key, &op.ttl))
	}
	p.add(redis.NewSliceCmd(ctx, p.args("exec")...))
}

// unlink deletes keys with one command, so they must share a slot on Cluster.
func (p *plan) unlink(ctx context.Context, keys []*string) {
	start := len(p.slab)
	p.args("unlink")
	for _, key := range keys {
		p.args(key)
	}
	p.begin(*keys[0], nil)
	p.addInt(ctx, p.slab[start:])
}
