package main

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"strconv"

	"github.com/go-mysql-org/go-mysql/client"
	"github.com/go-mysql-org/go-mysql/mysql"
)

const packetHeaderSize = 4

// byBareDump receives the backlog and decodes nothing.
func (p replay) byBareDump() contender {
	return contender{name: bareDumpName, run: func(ctx context.Context) (sample, error) {
		var received int
		s, err := p.timed(p.changes, func() (err error) {
			received, err = p.mysql.dump(p.firstFile)
			return err
		})
		if err != nil {
			return s, err
		}
		size, err := p.mysql.binlogSize(ctx, p.firstFile)
		if err == nil && received < size {
			err = fmt.Errorf("received %d bytes of a binlog of %d", received, size)
		}
		return s, err
	}}
}

func (s *source) binlogSize(ctx context.Context, firstFile string) (total int, err error) {
	err = s.eachRow(ctx, "SHOW BINARY LOGS", func(row []string) error {
		size, err := strconv.Atoi(row[1])
		if row[0] >= firstFile {
			total += size
		}
		return err
	})
	return total, err
}

// dump reads the binlog from the top of a file to its end, and returns how many bytes came.
func (s *source) dump(file string) (int, error) {
	conn, err := client.Connect(s.Addr, "cdc", "cdc", "")
	if err != nil {
		return 0, err
	}
	defer conn.Close()
	if _, err := conn.Execute("SET @master_binlog_checksum = 'NONE', @source_binlog_checksum = 'NONE'"); err != nil {
		return 0, err
	}
	const offset, stopAtEnd, serverID = 4, 1, 0
	request := append(make([]byte, packetHeaderSize), mysql.COM_BINLOG_DUMP)
	request = binary.LittleEndian.AppendUint32(request, offset)
	request = binary.LittleEndian.AppendUint16(request, stopAtEnd)
	request = binary.LittleEndian.AppendUint32(request, serverID)
	conn.ResetSequence()
	if err := conn.WritePacket(append(request, file...)); err != nil {
		return 0, err
	}
	return discardEvents(conn.Conn.Conn)
}

// discardEvents takes each event to be one packet, that is, under 16 MB.
func discardEvents(socket io.Reader) (received int, err error) {
	reader := bufio.NewReaderSize(socket, 256<<10)
	for {
		head, err := reader.Peek(packetHeaderSize + 1)
		if err != nil {
			return received, err
		}
		size := packetHeaderSize + int(mysql.FixedLengthInt(head[:3]))
		switch head[packetHeaderSize] {
		case mysql.EOF_HEADER:
			return received, nil
		case mysql.ERR_HEADER:
			packet, _ := reader.Peek(size)
			return received, fmt.Errorf("MySQL ended the dump with %q", packet)
		}
		if _, err := reader.Discard(size); err != nil {
			return received, err
		}
		received += size
	}
}

// byBareScan reads every item's ID.
func (r *rig) byBareScan() contender {
	return contender{name: bareScanName, run: func(ctx context.Context) (sample, error) {
		return r.timed(r.rows, func() error { return r.scanIDs(ctx) })
	}}
}

func (r *rig) scanIDs(ctx context.Context) error {
	rows, err := r.mysql.Root.QueryContext(ctx, "SELECT id FROM "+database+"."+items.name)
	if err != nil {
		return err
	}
	defer rows.Close()
	count := 0
	for rows.Next() {
		count++
	}
	if rows.Err() == nil && count != r.rows {
		return fmt.Errorf("scanned %d IDs, not %d", count, r.rows)
	}
	return rows.Err()
}
