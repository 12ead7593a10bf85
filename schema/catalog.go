package schema

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/go-sql-driver/mysql"
)

// The reasons for which Catalog.Table can fail on a working server.
var (
	ErrNoTable = errors.New("no such table")
	ErrDenied  = errors.New("access denied")
	ErrLocked  = errors.New("table is locked")
)

// Catalog reads the shapes of one server's tables. It needs only the SELECT
// privilege, and is safe for concurrent use.
type Catalog struct {
	db          *sql.DB
	account     string // as GRANT names it
	mariaDB     bool
	mySQL57     bool
	foldsCase   bool
	cachesStats bool // has information_schema_stats_expiry
	hidesKeys   bool // can hide generated primary keys
	bareDoubles bool
	zone        zone

	mu       sync.Mutex
	charsets map[string]*Charset
}

// OpenCatalog learns what it must know about the server. timeZone is the
// config's mysql.time_zone, or "".
func OpenCatalog(ctx context.Context, db *sql.DB, timeZone string) (*Catalog, error) {
	c := &Catalog{db: db, charsets: map[string]*Charset{}}
	err := c.readServer(ctx)
	if err != nil {
		return nil, fmt.Errorf("read the server's settings: %w", err)
	}
	if c.zone, err = resolveZone(ctx, db, timeZone); err != nil {
		return nil, err
	}
	return c, nil
}

const showGeneratedKeys = "show_gipk_in_create_table_and_information_schema"

func (c *Catalog) readServer(ctx context.Context) error {
	var user, double string
	err := c.db.QueryRowContext(ctx, "SELECT CURRENT_USER(), VERSION() LIKE '%MariaDB%', VERSION() LIKE '5.7.%', @@lower_case_table_names <> 0, JSON_EXTRACT('[1.0]', '$[0]')").
		Scan(&user, &c.mariaDB, &c.mySQL57, &c.foldsCase, &double)
	if err != nil {
		return err
	}
	c.bareDoubles = double == "1"
	at := max(strings.LastIndexByte(user, '@'), 0)
	c.account = fmt.Sprintf("'%s'@'%s'", user[:at], strings.TrimPrefix(user[at:], "@"))
	if c.cachesStats, err = c.hasVariable(ctx, "information_schema_stats_expiry"); err != nil {
		return err
	}
	c.hidesKeys, err = c.hasVariable(ctx, showGeneratedKeys)
	return err
}

// The server's error numbers.
const (
	errDatabaseDenied  = 1044
	errNoDatabase      = 1049
	errNameTooLong     = 1059
	errBadDatabaseName = 1102
	errBadTableName    = 1103
	errTableDenied     = 1142
	errColumnDenied    = 1143
	errNoTable         = 1146
	errNoVariable      = 1193
	errLockTimeout     = 1205
	errDeadlock        = 1213
	errBrokenView      = 1356
)

func errorNumber(err error) uint16 {
	if serverError, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return serverError.Number
	}
	return 0
}

func (c *Catalog) hasVariable(ctx context.Context, name string) (bool, error) {
	err := c.db.QueryRowContext(ctx, "SELECT @@"+name).Scan(new(string))
	if errorNumber(err) == errNoVariable {
		return false, nil
	}
	return err == nil, err
}

// FoldsCase reports whether the server ignores the letter case of table names.
// If so, the catalog returns them in lower case.
func (c *Catalog) FoldsCase() bool { return c.foldsCase }

func (c *Catalog) fold(n TableName) TableName {
	if c.foldsCase {
		return TableName{strings.ToLower(n.Schema), strings.ToLower(n.Name)}
	}
	return n
}

// The values of TABLE_TYPE that we can follow.
const (
	baseTable      = "BASE TABLE"
	versionedTable = "SYSTEM VERSIONED"
)

var likeEscaper = strings.NewReplacer("!", "!!", "%", "!%", "_", "!_", "*", "%")

// Find returns the base tables that match and that the user can see, sorted.
func (c *Catalog) Find(ctx context.Context, pattern Pattern) ([]TableName, error) {
	if c.foldsCase {
		pattern = pattern.Lower()
	}
	var found []TableName
	var name TableName
	err := eachRow(ctx, c.db, `SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.TABLES
		WHERE TABLE_SCHEMA LIKE ? ESCAPE '!' AND TABLE_NAME LIKE ? ESCAPE '!' AND TABLE_TYPE IN (?, ?)`,
		[]any{likeEscaper.Replace(pattern.schema), likeEscaper.Replace(pattern.name), baseTable, versionedTable},
		[]any{&name.Schema, &name.Name}, func() error {
			if folded := c.fold(name); pattern.Match(folded) {
				found = append(found, folded)
			}
			return nil
		})
	if err != nil {
		return nil, fmt.Errorf("list the tables %s: %w", pattern, err)
	}
	slices.SortFunc(found, func(a, b TableName) int {
		return cmp.Or(cmp.Compare(a.Schema, b.Schema), cmp.Compare(a.Name, b.Name))
	})
	return found, nil
}

// Table reads a table's present shape. It first waits, for up to a second, for
// a schema change that is logged but not yet committed. The error may be
// ErrNoTable (also for a view), ErrDenied or ErrLocked.
func (c *Catalog) Table(ctx context.Context, name TableName) (*Table, error) {
	table := &Table{Name: c.fold(name), MayHideColumns: c.mariaDB, zone: c.zone}
	err := c.whileLocked(ctx, name, func(tx *sql.Tx) error { return c.readShape(ctx, tx, table) })
	if err == nil {
		err = c.attachCharsets(ctx, table)
	}
	switch errorNumber(err) {
	case errNoTable, errNoDatabase, errBrokenView, errNameTooLong, errBadDatabaseName, errBadTableName:
		return nil, fmt.Errorf("%w: %s", ErrNoTable, name)
	case errTableDenied, errDatabaseDenied, errColumnDenied:
		return nil, fmt.Errorf("%w to table %s, or it does not exist; check its name, or run: GRANT SELECT ON %s TO %s", ErrDenied, name, name.Quoted(), c.account)
	case errLockTimeout, errDeadlock:
		return nil, fmt.Errorf("%w: a schema change or LOCK TABLES holds %s", ErrLocked, name)
	}
	if err != nil {
		return nil, fmt.Errorf("read table %s: %w", name, err)
	}
	return table, nil
}

// whileLocked runs fn with the table's metadata lock, so that all it reads is of one shape.
func (c *Catalog) whileLocked(ctx context.Context, name TableName, fn func(*sql.Tx) error) error {
	settings := "SET @cachesync_lock_wait = @@session.lock_wait_timeout, SESSION lock_wait_timeout = 1, SESSION sql_quote_show_create = 1"
	if c.hidesKeys {
		settings += ", SESSION " + showGeneratedKeys + " = ON"
	}
	// The transaction outlives ctx, or its connection could return to the pool with the short timeout.
	lasting, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	detach := context.AfterFunc(ctx, stop)
	defer detach()
	tx, err := c.db.BeginTx(lasting, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	detach()
	if _, err := tx.ExecContext(ctx, settings); err != nil {
		return err
	}
	if _, err = tx.ExecContext(ctx, "SELECT 1 FROM "+name.Quoted()+" LIMIT 0"); err == nil {
		err = fn(tx)
	}
	_, restoreErr := tx.ExecContext(lasting, "SET SESSION lock_wait_timeout = @cachesync_lock_wait")
	return cmp.Or(err, restoreErr)
}

func (c *Catalog) attachCharsets(ctx context.Context, table *Table) (err error) {
	for i := range table.Columns {
		column := &table.Columns[i]
		if column.charsetName != "" && (column.Kind == KindText || column.Kind == KindJSON) {
			if column.Charset, err = c.charset(ctx, column.charsetName); err != nil {
				return fmt.Errorf("read charset %s: %w", column.charsetName, err)
			}
		}
	}
	return nil
}

func (c *Catalog) charset(ctx context.Context, name string) (*Charset, error) {
	if charset, ok := unicodeCharsets[name]; ok {
		return charset, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.charsets[name] == nil {
		charset, err := readCharset(ctx, c.db, name)
		if err != nil {
			return nil, err
		}
		c.charsets[name] = charset
	}
	return c.charsets[name], nil
}

// Stats holds a table's changing figures.
type Stats struct {
	Rows   uint64 // the engine's estimate
	NextID uint64 // AUTO_INCREMENT, or 0 if the table has none
	Step   uint64 // @@global.auto_increment_increment
}

// Stats reads fresh figures in one query. A table that does not exist is left out.
func (c *Catalog) Stats(ctx context.Context, names []TableName) (map[TableName]Stats, error) {
	all := make(map[TableName]Stats, len(names))
	if len(names) == 0 {
		return all, nil
	}
	conn, err := c.db.Conn(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close() }()
	if c.cachesStats {
		if _, err := conn.ExecContext(ctx, "SET SESSION information_schema_stats_expiry = 0"); err != nil {
			return nil, err
		}
	}
	var name TableName
	var stats Stats
	query, args := statsQuery(names)
	err = eachRow(ctx, conn, query, args, []any{&name.Schema, &name.Name, &stats.Rows, &stats.NextID, &stats.Step}, func() error {
		all[c.fold(name)] = stats
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("read table statistics: %w", err)
	}
	return all, nil
}

// statsQuery has one SELECT for each schema, because older servers list every
// schema's directory unless the condition names one.
func statsQuery(names []TableName) (query string, args []any) {
	bySchema := map[string][]any{}
	for _, name := range names {
		bySchema[name.Schema] = append(bySchema[name.Schema], name.Name)
	}
	var selects []string
	for schema, tables := range bySchema {
		selects = append(selects, `SELECT TABLE_SCHEMA, TABLE_NAME, COALESCE(TABLE_ROWS, 0), COALESCE(AUTO_INCREMENT, 0), @@global.auto_increment_increment
			FROM information_schema.TABLES WHERE TABLE_SCHEMA = ? AND TABLE_NAME IN (`+repeatList("?", len(tables))+")")
		args = append(append(args, schema), tables...)
	}
	return strings.Join(selects, " UNION ALL "), args
}
