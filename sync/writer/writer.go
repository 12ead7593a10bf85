// Package writer is the only way by which cachesync writes cache keys: one connection to each master,
// one batch at a time, and only while the lease is held.
//
// A writer never reconnects. After an error its owner starts over from the checkpoint with a new one,
// which first closes the old one's connections, so that no late write can land on a newer value.
package writer

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/internal/redisconn"
	"github.com/cachesync/cachesync/sync/lease"
)

// ErrMastersChanged says that a failover or a new shard calls for a new writer.
var ErrMastersChanged = errors.New("the Redis masters have changed")

// Writer writes to the masters that there were when it was opened. It is safe for concurrent use.
type Writer struct {
	// Unfenced is why Redis would not close earlier writers' connections, or nil.
	Unfenced error

	server  *redisconn.Server
	lease   *lease.Lease
	family  string // starts the connection names of all writers of this name and database
	name    string
	masters []string

	mu       sync.Mutex
	topology redisconn.Topology
	plan     plan
	pending  []*unit
	direct   []*op
	broken   error
	// renewsCached says that most of the last renewals found their key cached.
	renewsCached bool

	shardsMu sync.Mutex // lets Close interrupt a write
	shards   []*shard   // the masters, then nodes that a redirect led to
	closed   bool
}

type shard struct {
	addr   string
	client *redis.Client
	conn   *redis.Conn
	queue  []redis.Cmder
}

// Open connects to every master and cuts off earlier writers. Nothing else may be renewing the lease yet.
func Open(ctx context.Context, server *redisconn.Server, name string, held *lease.Lease) (*Writer, error) {
	topology, err := server.Topology(ctx)
	if err != nil {
		return nil, err
	}
	family := fmt.Sprintf("cachesync-writer:%+q:%d:", name, server.DB())
	w := &Writer{server: server, lease: held, family: family, name: family + rand.Text(), masters: topology.Masters, topology: topology}
	if err := w.fence(ctx); err != nil {
		w.Close()
		return nil, err
	}
	return w, nil
}

var clientLine = regexp.MustCompile(`(?m)^id=(\d+) .*? name=(\S+)`)

// fence names its own connections and lists the others before it confirms the lease. So a later
// leader is sure to find ours, and one that wakes from a freeze in here closes none of a later leader's.
func (w *Writer) fence(ctx context.Context) error {
	earlier := map[*shard][]string{}
	for _, addr := range w.masters {
		index, err := w.shardAt(ctx, addr)
		if err != nil {
			return err
		}
		s := w.shards[index]
		clients, err := s.conn.Do(ctx, "client", "list", "type", "normal").Text()
		if err := w.tolerate(err); err != nil {
			return err
		}
		for _, client := range clientLine.FindAllStringSubmatch(clients, -1) {
			if name := client[2]; name != w.name && strings.HasPrefix(name, w.family) {
				earlier[s] = append(earlier[s], client[1])
			}
		}
	}
	if err := w.lease.Confirm(ctx); err != nil {
		return err
	}
	for s, ids := range earlier {
		for _, id := range ids {
			if err := w.tolerate(s.conn.ClientKillByFilter(ctx, "id", id).Err()); err != nil {
				return err
			}
		}
	}
	return nil
}

// tolerate notes a refused CLIENT command, which proxies and some managed services lack.
func (w *Writer) tolerate(err error) error {
	if redisconn.Refused(err) && !redisconn.Unavailable(err) {
		w.Unfenced = err
		return nil
	}
	return err
}

// shardAt returns the index of the shard at addr, and connects to it if it is new.
func (w *Writer) shardAt(ctx context.Context, addr string) (int, error) {
	if index := slices.IndexFunc(w.shards, func(s *shard) bool { return s.addr == addr }); index >= 0 {
		return index, nil
	}
	w.shardsMu.Lock()
	if w.closed {
		w.shardsMu.Unlock()
		return 0, net.ErrClosed
	}
	client := w.server.Pinned(addr, nil)
	s := &shard{addr: addr, client: client, conn: client.Conn()}
	w.shards = append(w.shards, s)
	w.shardsMu.Unlock()
	if err := s.conn.ClientSetName(ctx, w.name).Err(); err != nil && !redisconn.Refused(err) {
		return 0, fmt.Errorf("connecting to Redis at %s: %w", addr, err)
	}
	return len(w.shards) - 1, nil
}

// Close cuts the connections, also under a write.
func (w *Writer) Close() {
	w.shardsMu.Lock()
	defer w.shardsMu.Unlock()
	w.closed = true
	for _, s := range w.shards {
		_ = s.client.Close()
	}
}

// Masters returns the masters' addresses.
func (w *Writer) Masters() []string { return w.masters }

// Topology asks which master serves which slot now, and routes by that from then on.
// It returns ErrMastersChanged if they are not the masters that the writer was opened on.
func (w *Writer) Topology(ctx context.Context) (redisconn.Topology, error) {
	topology, err := w.server.Topology(ctx)
	if err != nil {
		return topology, err
	}
	if !slices.Equal(topology.Masters, w.masters) {
		return topology, ErrMastersChanged
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	copy(w.topology.Slots, topology.Slots)
	return topology, nil
}
