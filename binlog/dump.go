package binlog

import (
	"bufio"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"net"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/google/uuid"
)

const (
	heartbeatPeriod = 500 * time.Millisecond
	silenceLimit    = 5 * time.Second
	// seekSilenceLimit applies while MariaDB reads through a file for a GTID,
	// during which it sends no heartbeats.
	seekSilenceLimit = 30 * time.Second
	// socketBufferSize gathers the small reads of TLS. Larger ones bypass it.
	socketBufferSize = 128 << 10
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

// dump is one replication connection. The library logs in and makes the request. Its
// BinlogSyncer is not used: that allocates for each event, and took most of the daemon's time.
type dump struct {
	source *Source
	// onEvent gets an event's header, and its body without the checksum. Both are valid during the call.
	onEvent func(*replication.EventHeader, []byte) error
	// onIdle precedes each read that may block, and says how long it may.
	onIdle func() time.Duration

	flowing bool // an event has arrived
}

// run feeds onEvent until that fails, the connection does, or ctx ends.
func (d *dump) run(ctx context.Context, start dumpStart) error {
	connCtx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	var eventErr error
	conn, err := d.request(connCtx, start)
	if err == nil {
		events := newEventReader(conn)
		for eventErr == nil && ctx.Err() == nil {
			var body []byte
			if body, err = events.next(); err != nil {
				break
			}
			d.flowing = true
			eventErr = d.onEvent(&events.header, body)
		}
	}

	switch {
	case errors.Is(eventErr, errEnough):
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case eventErr != nil:
		return eventErr
	case errors.Is(err, errDamagedEvent), serverErrorCode(err) == mysql.ER_MASTER_FATAL_ERROR_READING_BINLOG:
		return positionLost("%w", err)
	default:
		return fmt.Errorf("read the binlog from %s: %w", d.source.endpoint.Addr, err)
	}
}

// request connects and asks for the log. The connection is closed when ctx ends.
func (d *dump) request(ctx context.Context, start dumpStart) (*client.Conn, error) {
	endpoint := d.source.endpoint
	conn, err := client.ConnectWithDialer(ctx, cmp.Or(endpoint.Network, "tcp"), endpoint.Addr, endpoint.User, endpoint.Password, "", d.dial,
		func(conn *client.Conn) error {
			conn.SetTLSConfig(endpoint.TLS)
			conn.SetAttributes(map[string]string{"program_name": "cachesync", "_client_role": "binary_log_listener"})
			return nil
		})
	if err != nil {
		return nil, err
	}
	if err := d.checkIdentity(conn); err != nil {
		return nil, err
	}
	// A checksum of NONE only says that we know of checksums; events keep the one that their file has.
	// MySQL drops an older connection with the same UUID, and MariaDB one with the same server ID.
	settings := fmt.Sprintf("SET @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE', @mariadb_slave_capability = 4, "+
		"@master_heartbeat_period = %[1]d, @source_heartbeat_period = %[1]d, @slave_uuid = '%[2]s', @replica_uuid = '%[2]s'", heartbeatPeriod, uuid.New())
	if start.gtids != nil && d.source.isMariaDB() {
		settings += fmt.Sprintf(", @slave_gtid_strict_mode = 1, @slave_connect_state = '%s'", start.gtids)
	}
	if _, err := conn.Execute(settings); err != nil {
		return nil, err
	}
	conn.ResetSequence()
	return conn, conn.WritePacket(d.command(start, 1<<30+rand.Uint32N(1<<30)))
}

// command returns the request's packet, with room for its header.
func (d *dump) command(start dumpStart, serverID uint32) []byte {
	const noFlags = 0
	le, packet := binary.LittleEndian, make([]byte, packetHeaderSize)
	if start.gtids != nil && !d.source.isMariaDB() {
		set := start.gtids.Encode()
		packet = le.AppendUint32(le.AppendUint16(append(packet, mysql.COM_BINLOG_DUMP_GTID), noFlags), serverID)
		packet = le.AppendUint64(le.AppendUint32(packet, 0), firstEventOffset) // no file name
		return append(le.AppendUint32(packet, uint32(len(set))), set...)
	}
	if start.gtids != nil {
		start = dumpStart{}
	}
	if start.beyondReach() || start.offset < firstEventOffset {
		start.offset = firstEventOffset
	}
	packet = le.AppendUint32(append(packet, mysql.COM_BINLOG_DUMP), uint32(start.offset))
	return append(le.AppendUint32(le.AppendUint16(packet, noFlags), serverID), start.file...)
}

func (d *dump) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: silenceLimit}
	conn, err := dialer.DialContext(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	return &bufferedConn{conn, bufio.NewReaderSize(conn, socketBufferSize), d}, nil
}

// checkIdentity makes sure that the connection leads to the Source's server.
func (d *dump) checkIdentity(conn *client.Conn) error {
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

// bufferedConn reads in large pieces, and so knows when the stream runs dry.
type bufferedConn struct {
	net.Conn
	buffer *bufio.Reader
	dump   *dump
}

// Read sets the deadline after onIdle, so that a slow handler does not count against the server.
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
	d := dump{source: s, onEvent: func(header *replication.EventHeader, _ []byte) error {
		if header.EventType != replication.FORMAT_DESCRIPTION_EVENT {
			return nil
		}
		created = header.Timestamp
		return errEnough
	}}
	err = d.run(ctx, start)
	return created, err
}
