package binlog

import (
	"bytes"
	"encoding/binary"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
)

// queryEvent is a logged statement. Its fields alias the event.
type queryEvent struct {
	status []byte // the session's settings
	schema []byte // the default one, or empty
	text   []byte
}

func parseQuery(kind replication.EventType, body []byte) (q queryEvent, err error) {
	statusAt := 13
	if kind == replication.EXECUTE_LOAD_QUERY_EVENT {
		statusAt = 26
	}
	if len(body) < statusAt {
		return q, errShortEvent
	}
	schemaAt := statusAt + int(binary.LittleEndian.Uint16(body[11:]))
	textAt := schemaAt + int(body[8]) + 1
	if len(body) < textAt {
		return q, errShortEvent
	}
	q = queryEvent{status: body[statusAt:schemaAt], schema: body[schemaAt : textAt-1], text: body[textAt:]}
	if kind == replication.MARIADB_QUERY_COMPRESSED_EVENT {
		q.text, err = mysql.DecompressMariadbData(q.text)
	}
	return q, err
}

// Codes of a query event's status variables.
const (
	statusFlags          = 0
	statusSQLMode        = 1
	statusAutoIncrement  = 3
	statusCharsets       = 4
	statusTimeZone       = 5
	statusCatalog        = 6
	statusLocale         = 7
	statusSchemaCharset  = 8
	statusUpdatedTables  = 9
	statusWrittenBytes   = 10
	statusInvoker        = 11
	statusUpdatedSchemas = 12
)

// querySession is what matters of the session that ran a statement.
type querySession struct {
	dialect sqlDialect
	// schemas has the schema of every table that the statement opened, through
	// triggers, views and functions too. It is nil if the server does not say.
	schemas []string
}

// parseSession reads status variables up to the first that it does not know,
// since they carry no lengths. Those of interest come before all newer ones.
func parseSession(status []byte) (session querySession) {
	const ansiQuotes, noBackslashEscapes = 1 << 2, 1 << 20
	for len(status) > 1 {
		code, value := status[0], status[1:]
		if code == statusUpdatedSchemas {
			session.schemas = parseUpdatedSchemas(value)
			break
		}
		size := statusSize(code, value)
		if size == 0 || size > len(value) {
			break
		}
		switch code {
		case statusSQLMode:
			mode := binary.LittleEndian.Uint64(value)
			session.dialect.ansiQuotes = mode&ansiQuotes != 0
			session.dialect.noBackslashEscapes = mode&noBackslashEscapes != 0
		case statusCharsets:
			session.dialect.charset = charsetFamilyOf(binary.LittleEndian.Uint16(value))
		}
		status = value[size:]
	}
	return session
}

// statusSize returns the size of a variable's value, or 0 if it is unknown.
func statusSize(code byte, value []byte) int {
	switch code {
	case statusLocale, statusSchemaCharset:
		return 2
	case statusFlags, statusAutoIncrement, statusWrittenBytes:
		return 4
	case statusCharsets:
		return 6
	case statusSQLMode, statusUpdatedTables:
		return 8
	case statusTimeZone, statusCatalog:
		return 1 + int(value[0])
	case statusInvoker: // a user and a host
		if hostAt := 1 + int(value[0]); hostAt < len(value) {
			return hostAt + 1 + int(value[hostAt])
		}
	}
	return 0
}

// parseUpdatedSchemas returns nil for MySQL's "too many to list", which it also
// logs when foreign keys may cascade.
func parseUpdatedSchemas(value []byte) (schemas []string) {
	const listLimit = 16
	count, rest := value[0], value[1:]
	if count > listLimit {
		return nil
	}
	for range count {
		name, after, found := bytes.Cut(rest, []byte{0})
		if !found || len(name) == 0 {
			return nil
		}
		schemas, rest = append(schemas, string(name)), after
	}
	return schemas
}
