package writer

import (
	"context"

	"github.com/redis/go-redis/v9"
)

// PTTL's answers for a key that does not exist, and for one without a TTL.
const missing, persistent = -2, -1

// needsTTL reports whether no single command can do the write, so that it must first ask for the key's TTL.
// A string's renewal is spared that while most keys turn out not to be cached.
func (w *Writer) needsTTL(op *op) bool {
	return op.action == Renew && (op.hash || w.renewsCached) || op.action == Refresh && op.hash
}

// resolveTTLs turns renewals and refreshes into plain stores. It drops a refresh if the key is not cached,
// and counts the renewals whose key is.
func (w *Writer) resolveTTLs(ctx context.Context, ops []*op) (resolved []*op, cached int, err error) {
	p := &w.plan
	p.reset()
	for _, op := range ops {
		p.begin(op.key, op)
		p.addInt(ctx, p.args("pttl", &op.key))
	}
	if err := w.run(ctx); err != nil {
		return nil, 0, err
	}
	if err := firstRefusal(p.units); err != nil {
		return nil, 0, err
	}

	resolved = ops[:0]
	for i, op := range ops {
		left := p.cmds[i].(*redis.IntCmd).Val()
		if op.action == Renew && left != missing {
			cached++
		}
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
		resolved = append(resolved, op)
	}
	return resolved, cached, nil
}
