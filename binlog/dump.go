package binlog

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"net"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
)

const (
	heartbeatPeriod = 500 * time.Millisecond
	silenceLimit    = 5 * time.Second
	// seekSilenceLimit applies while MariaDB reads through a file for a GTID,
	// during which it sends no heartbeats.
	seekSilenceLimit = 30 * time.Second
	readBufferSize   = 256 << 10
)

// errEnough ends a dump without an error.
var errEnough = errors.New("read enough")

// dumpStart is what the server is asked to send: everything but gtids, or if
// that is nil, everything from file and offset on.
type dumpStart struct {
	gtids  mysql.GTIDSet
	file   string
	offset uint64
}

// beyondReach reports that the request has no room for the offset, so that the
// server must send the file from its start.
func (d dumpStart) beyondReach() bool { return d.offset > math.MaxUint32 }

// dump is one replication connection.
type dump struct {
	source *Source
	// onEvent and onIdle are called by one goroutine, and not after run returns.
	onEvent func(*replication.BinlogEvent) error
	// onIdle precedes each read that may block, and says how long it may.
	onIdle func() time.Duration

	dialed   bool
	flowing  bool  // an event has arrived
	eventErr error // from onEvent
}

// run feeds onEvent until that fails, the connection does, or ctx ends.
func (d *dump) run(ctx context.Context, start dumpStart) error {
	connCtx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	syncer := replication.NewBinlogSyncer(d.config(connCtx))
	events, err := startSync(syncer, start)
	started := err == nil
	if started {
		_, err = events.GetEvent(ctx) // only errors come this way
	}
	hangUp()
	syncer.Close()

	switch code := serverErrorCode(err); {
	case errors.Is(d.eventErr, errEnough):
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case d.eventErr != nil:
		return d.eventErr
	case code == mysql.ER_MASTER_FATAL_ERROR_READING_BINLOG:
		return positionLost("%w", err)
	case started && code == 0 && !errors.Is(err, mysql.ErrBadConn):
		return positionLost("damaged event: %w", err)
	default:
		return fmt.Errorf("read the binlog from %s: %w", d.source.endpoint.Addr, err)
	}
}

func startSync(syncer *replication.BinlogSyncer, start dumpStart) (*replication.BinlogStreamer, error) {
	if start.gtids != nil {
		return syncer.StartSyncGTID(start.gtids)
	}
	if start.beyondReach() {
		start.offset = firstEventOffset
	}
	return syncer.StartSync(mysql.Position{Name: start.file, Pos: uint32(start.offset)})
}

func (d *dump) config(ctx context.Context) replication.BinlogSyncerConfig {
	endpoint := d.source.endpoint
	return replication.BinlogSyncerConfig{
		// MariaDB drops an older connection with the same ID.
		ServerID:                1<<30 + rand.Uint32N(1<<30),
		Flavor:                  d.source.flavor,
		Host:                    endpoint.Addr,
		User:                    endpoint.User,
		Password:                endpoint.Password,
		TLSConfig:               endpoint.TLS,
		RawModeEnabled:          true,
		VerifyChecksum:          true,
		DisableRetrySync:        true,
		HeartbeatPeriod:         heartbeatPeriod,
		EventCacheCount:         1,
		SynchronousEventHandler: d,
		Logger:                  slog.New(slog.DiscardHandler),
		Option:                  d.prepareSession,
		Dialer:                  func(context.Context, string, string) (net.Conn, error) { return d.dial(ctx) },
	}
}

// dial connects once, and closes the socket when ctx ends. The syncer dials
// again only to KILL its connection ID, which after a restart is someone else's.
func (d *dump) dial(ctx context.Context) (net.Conn, error) {
	if d.dialed {
		return nil, net.ErrClosed
	}
	d.dialed = true
	dialer := net.Dialer{Timeout: silenceLimit}
	conn, err := dialer.DialContext(ctx, cmp.Or(d.source.endpoint.Network, "tcp"), d.source.endpoint.Addr)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	return &bufferedConn{conn, bufio.NewReaderSize(conn, readBufferSize), d}, nil
}

// prepareSession makes sure that the connection leads to the Source's server.
func (d *dump) prepareSession(conn *client.Conn) error {
	result, err := conn.Execute(identityQuery)
	if err != nil {
		return err
	}
	defer result.Close()
	vars := map[string]string{}
	for _, row := range result.Values {
		vars[strings.ToLower(string(row[0].AsString()))] = string(row[1].AsString())
	}
	if serverIdentity(vars) != d.source.server {
		return errServerChanged
	}
	return nil
}

// HandleEvent implements replication.EventHandler.
func (d *dump) HandleEvent(event *replication.BinlogEvent) error {
	d.flowing = true
	d.eventErr = d.onEvent(event)
	return d.eventErr
}

// bufferedConn reads in large pieces, and so knows when the stream runs dry.
type bufferedConn struct {
	net.Conn
	buffer *bufio.Reader
	dump   *dump
}

// Read sets the deadline itself. The syncer would set it before onIdle, and so
// count a slow handler against the server.
func (c *bufferedConn) Read(p []byte) (int, error) {
	if c.buffer.Buffered() == 0 {
		limit := silenceLimit
		if c.dump.flowing && c.dump.onIdle != nil {
			limit = c.dump.onIdle()
		}
		if err := c.SetReadDeadline(time.Now().Add(limit)); err != nil {
			return 0, err
		}
	}
	return c.buffer.Read(p)
}

// probe asks for a dump, and returns the creation time of the file that the
// server begins with.
func (s *Source) probe(ctx context.Context, start dumpStart) (created uint32, err error) {
	d := dump{source: s, onEvent: func(event *replication.BinlogEvent) error {
		if event.Header.EventType != replication.FORMAT_DESCRIPTION_EVENT {
			return nil
		}
		created = event.Header.Timestamp
		return errEnough
	}}
	err = d.run(ctx, start)
	return created, err
}
