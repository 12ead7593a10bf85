package writer

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
)

// Command is a command for the master of Key.
type Command struct {
	Key  string
	Args []any
}

// Cmd returns a command whose first argument is its key.
func Cmd(name, key string, args ...any) Command {
	return Command{key, append([]any{name, key}, args...)}
}

// Do sends commands between batches. The caller checks each reply for a refusal.
func (w *Writer) Do(ctx context.Context, commands ...Command) ([]*redis.Cmd, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.plan.reset()
	replies := make([]*redis.Cmd, len(commands))
	for i, command := range commands {
		replies[i] = redis.NewCmd(ctx, command.Args...)
		w.plan.begin(command.Key, nil)
		w.plan.add(replies[i])
	}
	return replies, w.run(ctx)
}

// Must is Do for commands that may not be refused.
func (w *Writer) Must(ctx context.Context, commands ...Command) ([]*redis.Cmd, error) {
	replies, err := w.Do(ctx, commands...)
	if err != nil {
		return nil, err
	}
	for _, reply := range replies {
		if err := reply.Err(); err != nil && !errors.Is(err, redis.Nil) {
			return nil, fmt.Errorf("%s was refused by Redis: %w", reply.Name(), err)
		}
	}
	return replies, nil
}

// OnMaster sends a command that concerns the connection itself to one of Masters.
func (w *Writer) OnMaster(ctx context.Context, index int, args ...any) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.shards[index].conn.Do(ctx, args...).Err()
}

// Expire gives each key the TTL that choose returns for what it has left, which is negative
// for none. Missing keys are skipped, and so are those for which choose returns zero.
func (w *Writer) Expire(ctx context.Context, keys []string, choose func(key string, leftMillis int64) (ttlMillis int64)) error {
	commands := make([]Command, len(keys))
	for i, key := range keys {
		commands[i] = Cmd("pttl", key)
	}
	replies, err := w.Must(ctx, commands...)
	if err != nil {
		return err
	}
	commands = commands[:0]
	for i, key := range keys {
		if left, _ := replies[i].Int64(); left != missing {
			if ttl := choose(key, left); ttl > 0 {
				commands = append(commands, Cmd("pexpire", key, ttl))
			}
		}
	}
	_, err = w.Must(ctx, commands...)
	return err
}

// SetUntil stores value under keys that expire by a time. It names that time in each master's own
// clock, since a TTL would start only when the command leaves a stalled link. Refusals are ignored.
func (w *Writer) SetUntil(ctx context.Context, keys []string, value string, until time.Time) error {
	commands := make([]Command, len(keys))
	for i, key := range keys {
		commands[i] = Command{key, []any{"time"}}
	}
	clocks, err := w.Do(ctx, commands...)
	left := time.Until(until)
	if err != nil || left < time.Millisecond {
		return err
	}
	for i, key := range keys {
		if now, _ := clocks[i].Int64Slice(); len(now) == 2 {
			commands[i] = Cmd("set", key, value, "pxat", time.Unix(now[0], now[1]*1000).Add(left).UnixMilli())
		} else { // a proxy has no clock to tell
			commands[i] = Cmd("set", key, value, "px", left.Milliseconds())
		}
	}
	_, err = w.Do(ctx, commands...)
	return err
}
