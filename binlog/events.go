package binlog

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
)

const (
	packetHeaderSize = 4
	eventBufferSize  = 512 << 10
)

var errDamagedEvent = errors.New("damaged event")

// eventReader cuts a dump into events, which stay in its read buffer where they fit.
type eventReader struct {
	source      *bufio.Reader
	serverError func(packet []byte) error
	large       bytes.Buffer // for an event that does not fit
	checksums   bool         // as the last format description said
	header      replication.EventHeader
}

// newEventReader takes over a connection on which the library has nothing buffered.
func newEventReader(conn *client.Conn) *eventReader {
	return &eventReader{source: bufio.NewReaderSize(conn.Conn.Conn, eventBufferSize), serverError: conn.HandleErrorPacket}
}

// next returns the body of the event that it leaves in header. It is valid until the next call.
func (e *eventReader) next() ([]byte, error) {
	packet, err := e.packet()
	switch {
	case err != nil:
		return nil, err
	case len(packet) > 0 && packet[0] == mysql.ERR_HEADER:
		return nil, e.serverError(packet)
	case len(packet) == 0 || packet[0] != mysql.OK_HEADER:
		return nil, errors.New("the server ended the dump")
	}
	body, err := e.open(packet[1:])
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errDamagedEvent, err)
	}
	return body, nil
}

func (e *eventReader) open(event []byte) ([]byte, error) {
	if err := e.header.Decode(event); err != nil {
		return nil, err
	}
	if int(e.header.EventSize) != len(event) {
		return nil, errShortEvent
	}
	if e.header.EventType == replication.FORMAT_DESCRIPTION_EVENT {
		// It ends in its file's checksum algorithm, and room for a checksum whichever that is.
		algorithmAt := len(event) - replication.BinlogChecksumLength - 1
		e.checksums = replication.BinlogChecksum(event[algorithmAt]) == replication.BINLOG_CHECKSUM_ALG_CRC32
	}
	if !e.checksums {
		return event[replication.EventHeaderSize:], nil
	}
	end := len(event) - replication.BinlogChecksumLength
	if end < replication.EventHeaderSize || crc32.ChecksumIEEE(event[:end]) != binary.LittleEndian.Uint32(event[end:]) {
		return nil, replication.ErrChecksumMismatch
	}
	return event[replication.EventHeaderSize:end], nil
}

// packet returns the next payload. One of 16 MiB or more comes in parts.
func (e *eventReader) packet() ([]byte, error) {
	if e.large.Reset(); e.large.Cap() > heldBytesLimit {
		e.large = bytes.Buffer{}
	}
	for {
		header, err := e.take(packetHeaderSize)
		if err != nil {
			return nil, err
		}
		size := int(binary.LittleEndian.Uint32(header)) & mysql.MaxPayloadLen
		if size <= eventBufferSize/2 && e.large.Len() == 0 {
			return e.take(size)
		}
		e.large.Grow(size + bytes.MinRead)
		if _, err := io.CopyN(&e.large, e.source, int64(size)); err != nil || size < mysql.MaxPayloadLen {
			return e.large.Bytes(), err
		}
	}
}

func (e *eventReader) take(size int) ([]byte, error) {
	data, err := e.source.Peek(size)
	if err == nil {
		_, err = e.source.Discard(size)
	}
	return data, err
}
