package load

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/bloomstore"
)

const (
	waitingReads = 2000
	// fillSlack is how long past MaxStall a fill may still be sent.
	fillSlack = time.Second
)

type read struct {
	id    int64
	stall float64 // as a share of MaxStall, should it miss
}

// read is plain cache-aside. The filter is tested on the side, and spares no SELECT.
func (l *Load) read(ctx context.Context, r read) error {
	key, before, began := Key(r.id), l.ledger.get(r.id), time.Now()
	pipe := l.Redis.Pipeline()
	cached, answer := pipe.Get(ctx, key), l.filter.Queue(ctx, pipe, key)
	if _, err := pipe.Exec(ctx); err != nil && !errors.Is(err, redis.Nil) {
		return err
	}
	l.readCount.Add(1)
	if answer.Absent() && before.version > 0 {
		if err := l.judgeRejection(ctx, r.id, before, began); err != nil {
			return err
		}
	}
	if !errors.Is(cached.Err(), redis.Nil) {
		return cached.Err()
	}

	l.selects.Add(1)
	giveUp := time.Now().Add(l.MaxStall + fillSlack)
	version, err := l.selectVersion(ctx, r.id)
	if err != nil {
		return err
	}
	if r.stall == 0 {
		return l.fill(ctx, r.id, version, giveUp)
	}
	l.stalled.Go(func() {
		time.Sleep(time.Duration(r.stall * float64(l.MaxStall)))
		l.attempt(func(ctx context.Context) error { return l.fill(ctx, r.id, version, giveUp) })
	})
	return nil
}

func (l *Load) selectVersion(ctx context.Context, id int64) (version int64, err error) {
	err = l.DB.QueryRowContext(ctx, fmt.Sprint("SELECT version FROM items WHERE id = ", id)).Scan(&version)
	if errors.Is(err, sql.ErrNoRows) {
		return 0, nil
	}
	return version, err
}

func (l *Load) fill(ctx context.Context, id, version int64, giveUp time.Time) error {
	ctx, cancel := context.WithDeadline(ctx, giveUp)
	defer cancel()
	if err := ctx.Err(); err != nil {
		return err
	}
	late := l.ledger.outdates(id, version)
	if err := l.Redis.Set(ctx, Key(id), cachedValue(id, version), 0).Err(); err != nil {
		return err
	}
	if late {
		l.watcher.watch(lateFill{id, version})
	}
	return nil
}

// judgeRejection handles a row that existed before the filter rejected it. The filter is trusted
// for TrustLease after a proof that it is complete, so that is the most that its gap can last.
func (l *Load) judgeRejection(ctx context.Context, id int64, before entry, tested time.Time) error {
	if tested.Sub(before.born) < bloomstore.TrustLease {
		l.gapRejections.Add(1)
		return nil
	}
	version, err := l.selectVersion(ctx, id) // it may have been deleted meanwhile, or lost in a failover
	if err == nil && version == before.version {
		l.wronglyRejected.Store(Key(id), true)
	}
	return err
}
