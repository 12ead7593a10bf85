package binlog

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/cachesync/cachesync/schema"
)

// ErrPositionLost means that the changes since a position can never be read.
// The caller must start afresh and assume that anything has changed.
var ErrPositionLost = errors.New("binlog position lost")

func positionLost(format string, args ...any) error {
	return fmt.Errorf("%w: %w", ErrPositionLost, fmt.Errorf(format, args...))
}

// firstEventOffset is where a file's events begin, after its magic number.
const firstEventOffset = 4

// Position is a place between two transactions. Its JSON is a stored format.
type Position struct {
	// Server identifies the server whose log File and Offset refer to.
	Server string `json:"server"`
	File   string `json:"file"`
	Offset uint64 `json:"offset"`
	// Created is the file's creation time in Unix seconds, or 0 if unknown. It
	// tells the file from a later one of the same name.
	Created uint32 `json:"created,omitempty"`

	// HasGTIDs says that GTIDs holds every transaction before the position.
	// On a new server that complete set is empty.
	HasGTIDs bool   `json:"has_gtids,omitempty"`
	GTIDs    string `json:"gtids,omitempty"`
	// Seeking says that the server was still skipping what GTIDs holds, so that
	// Offset may be too early or inside a transaction: only GTIDs can resume.
	Seeking bool `json:"seeking,omitempty"`

	// Prepared is where the oldest open XA transaction that concerns the
	// handler starts.
	Prepared *Position `json:"prepared,omitempty"`
	// Unwatched lists open XA transactions that need not be read again.
	Unwatched []UnwatchedXA `json:"unwatched_xa,omitempty"`
}

// UnwatchedXA is a prepared XA transaction that wrote no watched table.
type UnwatchedXA struct {
	// ID is a hash of the XID.
	ID uint64 `json:"id,string"`
	// Tables are those that it wrote; they may be watched by the time it commits.
	Tables []schema.TableName `json:"tables,omitempty"`
}

func (p Position) String() string {
	if p.GTIDs == "" {
		return fmt.Sprintf("%s:%d", p.File, p.Offset)
	}
	return fmt.Sprintf("%s:%d (%s)", p.File, p.Offset, p.GTIDs)
}

// Earliest returns the first place that a stream from p reads.
func (p Position) Earliest() Position {
	if p.Prepared != nil {
		return *p.Prepared
	}
	return p
}

func (p Position) place() logPlace {
	return logPlace{file: fileNumber(p.File), offset: p.Offset}
}

// logPlace orders positions in the log of one server.
type logPlace struct{ file, offset uint64 }

func (a logPlace) before(b logPlace) bool {
	return cmp.Or(cmp.Compare(a.file, b.file), cmp.Compare(a.offset, b.offset)) < 0
}

// fileNumber returns a log file's sequence number, or 0 if it has none. Names
// do not sort: binlog.1000000 follows binlog.999999.
func fileNumber(name string) uint64 {
	number, _ := strconv.ParseUint(name[strings.LastIndexByte(name, '.')+1:], 10, 64)
	return number
}

// widenOffset returns the first offset at or after from whose low 32 bits are
// logPos. Event headers hold only those, and one transaction can exceed 4 GB.
func widenOffset(from uint64, logPos uint32) uint64 {
	return from + uint64(logPos-uint32(from))
}
