package warmup

import (
	"context"
	"database/sql"
	"encoding/hex"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/cachesync/cachesync/schema"
)

const errDuplicateColumn = 1060

var selectStart = regexp.MustCompile(`(?is)^(\s|\(|/\*[^!].*?\*/|(--|#)[^\n]*\n)*(select|with|table|values)\b`)

// IsQuery reports whether SQL starts as a query does. It catches mistakes early;
// what keeps a query from writing is its read-only transaction.
func IsQuery(text string) bool { return selectStart.MatchString(text) }

func (p Plan) query() string { return strings.TrimRight(p.Query, "; \t\r\n") }

// checkQuery has the server name the query's columns without running it.
func (p Plan) checkQuery(ctx context.Context, db *sql.DB, table *schema.Mapping) error {
	statement, err := db.PrepareContext(ctx, p.query())
	if err != nil {
		return err
	}
	_ = statement.Close()
	err = readOnly(ctx, db, "SELECT * FROM (\n"+p.query()+"\n) AS hot LIMIT 0", func(rows *sql.Rows) error {
		_, err := newKeyScanner(rows, table)
		return err
	})
	if refusal, ok := errors.AsType[*mysql.MySQLError](err); ok && refusal.Number == errDuplicateColumn {
		return nil // only a subquery cannot repeat a name
	}
	return err
}

// queryKeys runs the query as it is, since the server drops the order of a subquery.
func (p Plan) queryKeys(ctx context.Context, db *sql.DB, table *schema.Mapping, fn func(key []byte) error) error {
	return readOnly(ctx, db, p.query(), func(rows *sql.Rows) error {
		scanner, err := newKeyScanner(rows, table)
		if err != nil {
			return err
		}
		seen := keySet{}
		var misfit error
		for len(seen) < p.Limit && rows.Next() {
			values, err := scanner.scan()
			if err != nil {
				return err
			}
			if values == nil {
				continue
			}
			// A log of requests may well hold some IDs that no row can have.
			if key, err := table.KeyOf(values); err != nil {
				misfit = err
			} else if seen.add(key) {
				if err := fn([]byte(key)); err != nil {
					return err
				}
			}
		}
		if len(seen) == 0 && misfit != nil {
			return fmt.Errorf("no row of the query gives a key: %w", misfit)
		}
		return rows.Err()
	})
}

func readOnly(ctx context.Context, db *sql.DB, query string, read func(*sql.Rows) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	tx, err := db.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	rows, err := tx.QueryContext(ctx, query)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	if err = read(rows); err != nil || rows.Next() {
		cancel() // Close alone would read the rest of the result
	}
	return err
}

// keyScanner picks the key columns out of a query's rows.
type keyScanner struct {
	rows      *sql.Rows
	table     *schema.Mapping
	types     []*sql.ColumnType
	positions []int
	row       []any
}

func newKeyScanner(rows *sql.Rows, table *schema.Mapping) (*keyScanner, error) {
	types, err := rows.ColumnTypes()
	if err != nil {
		return nil, err
	}
	s := &keyScanner{rows: rows, table: table, types: types}
	var names []string
	for _, column := range types {
		names, s.row = append(names, column.Name()), append(s.row, new(sql.NullString))
	}
	for _, name := range keyColumnNames(table) {
		isIt := func(other string) bool { return strings.EqualFold(name, other) }
		position := slices.IndexFunc(names, isIt)
		switch {
		case len(names) == 1 && len(table.KeyColumns) == 1:
			position = 0
		case position < 0 || slices.ContainsFunc(names[position+1:], isIt):
			return nil, fmt.Errorf("it must return the key column %s once, and returns %s: name that column with AS %[1]s", name, strings.Join(names, ", "))
		}
		s.positions = append(s.positions, position)
	}
	return s, nil
}

// scan returns the present row's key values as Mapping.KeyOf takes them, or nil if one is NULL.
func (s *keyScanner) scan() ([]string, error) {
	if err := s.rows.Scan(s.row...); err != nil {
		return nil, err
	}
	values := make([]string, len(s.positions))
	for i, position := range s.positions {
		value, kind := s.row[position].(*sql.NullString), s.types[position].DatabaseTypeName()
		switch {
		case !value.Valid:
			return nil, nil
		case kind == "BIT":
			values[i] = new(big.Int).SetBytes([]byte(value.String)).String()
		case s.table.KeyInHex(i) && (strings.HasSuffix(kind, "BINARY") || strings.HasSuffix(kind, "BLOB")):
			values[i] = hex.EncodeToString([]byte(value.String))
		default:
			values[i] = value.String
		}
	}
	return values, nil
}

func keyColumnNames(table *schema.Mapping) []string {
	var names []string
	for _, column := range table.KeyColumns {
		names = append(names, table.Table.Columns[column].Name)
	}
	return names
}
