package status

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/internal/ownlookups"
	"github.com/cachesync/cachesync/internal/redisconn"
	"github.com/cachesync/cachesync/sync/cache"
)

const (
	slowCommand = 10 * time.Millisecond
	// maxSlowEntries is the default length of Redis's slow log.
	maxSlowEntries = 128
)

// master is what the sampler remembers of one Redis master.
type master struct {
	addr   string
	client *redis.Client // nil until connected

	lookups      *Lookups // at the last INFO
	nextSlowID   *int64   // of the first slow log entry that is not counted yet
	slowCommands uint64
	cursor       uint64 // of the SCAN that goes on from round to round
}

// visit is what one round learnt of a master.
type visit struct {
	Master
	problem    error
	newLookups *Lookups // since the last visit
	keys       []sampledKey
}

// visit leaves out whatever the server refuses. It samples up to perCache keys of each cache.
func (m *master) visit(ctx context.Context, server *redisconn.Server, caches []*cache.Bound, perCache int) visit {
	v := visit{Master: Master{Addr: m.addr}}
	// INFO comes before the keys, so that a round's own reads all show in the next round.
	steps := []func() error{
		func() error { return m.readInfo(ctx, &v) },
		func() error { return m.readSlowLog(ctx, &v) },
		func() (err error) {
			v.keys, err = m.sampleKeys(ctx, caches, perCache)
			return err
		},
	}
	err := m.connect(ctx, server)
	v.Up = err == nil
	for i := 0; err == nil && i < len(steps); i++ {
		if err = steps[i](); redisconn.Refused(err) {
			err = nil
		}
	}
	if err != nil {
		m.disconnect()
		v.problem = fmt.Errorf("cannot sample Redis at %s: %w", m.addr, err)
	}
	return v
}

func (m *master) connect(ctx context.Context, server *redisconn.Server) error {
	if m.client == nil {
		m.client = server.Pinned(m.addr, func(ctx context.Context, conn *redis.Conn) error {
			if !server.NoTracking { // else a proxy that hangs up on CLIENT
				// From Redis 7.2 on, this keeps sampled keys from looking hot to eviction.
				_ = conn.Process(ctx, redis.NewStatusCmd(ctx, "client", "no-touch", "on"))
			}
			return nil
		})
		ownlookups.Watch(m.client)
	}
	return m.client.Ping(ctx).Err()
}

func (m *master) disconnect() {
	if m.client != nil {
		_ = m.client.Close()
		m.client = nil
	}
}

func (m *master) readInfo(ctx context.Context, v *visit) error {
	text, err := m.client.Info(ctx).Result()
	if err != nil {
		return err
	}
	info := parseInfo(text)
	v.Memory, v.Connections = info.usage("used_memory", "maxmemory"), info.usage("connected_clients", "maxclients")
	if v.Memory != nil { // Redis evicts by its memory less the buffers of replicas and the AOF
		v.Memory.Used -= min(info["mem_not_counted_for_evict"], v.Memory.Used)
	}
	if evicted, ok := info["evicted_keys"]; ok {
		v.EvictedKeys = &evicted
	}
	if hits, ok := info["keyspace_hits"]; ok {
		now := Lookups{Hits: hits, Misses: info["keyspace_misses"]}
		v.newLookups = &Lookups{}
		if last := m.lookups; last != nil && now.Hits >= last.Hits && now.Misses >= last.Misses { // else they were reset
			*v.newLookups = now.since(*last)
		}
		m.lookups = &now
	}
	return nil
}

// readSlowLog asks for no more entries than are new, as each holds its command's arguments.
func (m *master) readSlowLog(ctx context.Context, v *visit) error {
	entries, err := m.client.SlowLogGet(ctx, 1).Result()
	if err != nil {
		return err
	}
	var next int64
	if len(entries) > 0 {
		next = entries[0].ID + 1
	}
	first := next // what was logged before our first look is not news
	if m.nextSlowID != nil {
		if first = *m.nextSlowID; next < first { // the server restarted, or the log was reset
			first = 0
		}
	}
	if next-first > 1 {
		if entries, err = m.client.SlowLogGet(ctx, min(next-first, maxSlowEntries)).Result(); err != nil {
			return err
		}
	}
	for _, entry := range entries {
		if entry.ID >= first && entry.Duration >= slowCommand {
			m.slowCommands++
		}
		next = max(next, entry.ID+1)
	}
	m.nextSlowID, v.SlowCommands = &next, new(m.slowCommands)
	return nil
}

// info is the whole numbers in a reply to INFO.
type info map[string]uint64

func parseInfo(text string) info {
	fields := info{}
	for line := range strings.Lines(text) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ":")
		if number, err := strconv.ParseUint(value, 10, 64); err == nil {
			fields[name] = number
		}
	}
	return fields
}

func (i info) usage(used, limit string) *Usage {
	if _, ok := i[used]; !ok {
		return nil
	}
	return &Usage{Used: i[used], Limit: i[limit]}
}
