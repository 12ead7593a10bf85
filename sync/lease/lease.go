// Package lease elects one writer among the processes that share a name, through one Redis key.
package lease

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/internal/pause"
)

const (
	// Duration is how long a lease outlives its holder's last renewal.
	Duration      = 3 * time.Second
	renewInterval = 500 * time.Millisecond
	// safetyMargin is how long before its lease ends that a holder stops writing.
	safetyMargin = 250 * time.Millisecond
)

// ErrLost says that the lease ran out or was taken.
var ErrLost = errors.New("lost the writer's lease")

// Holder describes a candidate to the others.
type Holder struct {
	ID      string `json:"id"` // random, one for each process
	Host    string `json:"host"`
	PID     int    `json:"pid"`
	Command bool   `json:"command,omitempty"` // a command that found no daemon
	// Source and Caches tell a standby whether it has the same job.
	Source Source `json:"source"`
	Caches string `json:"caches"`
}

// Source is the MySQL that a holder follows.
type Source struct {
	Addresses []string `json:"addresses"`
	Instance  string   `json:"instance"`
	Database  string   `json:"database"`
}

func (h Holder) String() string { return fmt.Sprintf("process %d on %s", h.PID, h.Host) }

// Key is the Redis key of a name's lease. It holds a Holder, or nothing once released.
func Key(name string) string { return "cachesync:" + name + ":lease" }

// Read returns the present holder, or nil.
func Read(ctx context.Context, client redis.Cmdable, name string) (*Holder, error) {
	text, err := client.Get(ctx, Key(name)).Result()
	if err != nil && !errors.Is(err, redis.Nil) {
		return nil, err
	}
	return parse(text), nil
}

func parse(text string) *Holder {
	if text == "" {
		return nil
	}
	var holder Holder
	_ = json.Unmarshal([]byte(text), &holder) // an unreadable lease is still somebody's
	return &holder
}

// The PERSIST lets the SET through on a Redis that is full: a script that has written may go on writing.
// A DEL would not do, as a migrating Cluster slot takes no write to a missing key.
var takeScript = redis.NewScript(`
local held = redis.call('GET', KEYS[1])
if held and held ~= '' and not string.find(held, ARGV[1], 1, true) then
	return {held, redis.call('PTTL', KEYS[1])}
end
if not held and ARGV[4] == '1' then
	return {'', 0}
end
redis.call('PERSIST', KEYS[1])
redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3])
return {}`)

var releaseScript = redis.NewScript(`
if string.find(redis.call('GET', KEYS[1]) or '', ARGV[1], 1, true) then
	redis.call('PERSIST', KEYS[1])
	redis.call('SET', KEYS[1], '', 'PX', ARGV[2])
end
return 0`)

// Lease is one process's claim.
type Lease struct {
	client redis.Cmdable
	key    string
	self   Holder

	validUntil atomic.Pointer[time.Time]
	rival      Rival
	rivalUntil time.Time
}

// Rival is another process that holds the lease.
type Rival struct {
	Holder
	Alive bool // it was seen to renew
}

// New returns a claim that holds nothing yet.
func New(client redis.Cmdable, name string, self Holder) *Lease {
	return &Lease{client: client, key: Key(name), self: self}
}

// Take takes or renews the lease, or returns who has it. A rival whose key was evicted or
// flushed still has it until it would have run out, as that rival still writes.
func (l *Lease) Take(ctx context.Context) (*Rival, error) {
	self, err := json.Marshal(l.self)
	if err != nil {
		return nil, err
	}
	asked := time.Now()
	reply, err := takeScript.Run(ctx, l.client, []string{l.key}, l.self.ID, self, Duration.Milliseconds(), asked.Before(l.rivalUntil)).Slice()
	if err != nil {
		return nil, fmt.Errorf("taking the lease %s: %w", l.key, err)
	}
	if len(reply) == 0 {
		l.validUntil.Store(new(asked.Add(Duration - safetyMargin)))
		return nil, nil
	}
	l.validUntil.Store(nil)
	text, _ := reply[0].(string)
	if holder := parse(text); holder != nil {
		left, _ := reply[1].(int64)
		remaining := time.Duration(left) * time.Millisecond
		renewed := asked.Add(remaining).After(l.rivalUntil)
		l.rival = Rival{Holder: *holder, Alive: holder.ID == l.rival.ID && (l.rival.Alive || renewed)}
		l.rivalUntil = time.Now().Add(remaining + time.Millisecond)
	}
	return new(l.rival), nil
}

// Confirm asks Redis whether the lease is still ours, and renews it.
func (l *Lease) Confirm(ctx context.Context) error {
	rival, err := l.Take(ctx)
	if rival != nil {
		return fmt.Errorf("%w to %s", ErrLost, rival.Holder)
	}
	return err
}

// Check reports, without asking Redis, whether the lease may have run out. Any goroutine may call it.
func (l *Lease) Check() error {
	if until := l.validUntil.Load(); until == nil || time.Now().After(*until) {
		return ErrLost
	}
	return nil
}

// Keep renews the lease until ctx ends or a renewal fails.
func (l *Lease) Keep(ctx context.Context) error {
	for {
		if err := pause.For(ctx, renewInterval); err != nil {
			return err
		}
		// A lease that lapsed is not renewed: another may have led, and left, meanwhile.
		if err := l.Check(); err != nil {
			return err
		}
		if err := l.Confirm(ctx); err != nil {
			return err
		}
	}
}

// Release hands the lease over at once, if it is ours.
func (l *Lease) Release(ctx context.Context) error {
	l.validUntil.Store(nil)
	return releaseScript.Run(ctx, l.client, []string{l.key}, l.self.ID, Duration.Milliseconds()).Err()
}
