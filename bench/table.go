package main

import (
	"context"
	"fmt"
	"iter"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/cachesync/cachesync/internal/harness"
)

// batchSize is the rows in a bulk transaction.
const batchSize = 1000

// column's value is an SQL expression of the row's number, n.
type column struct{ name, kind, value string }

// table describes a table and its cache. Its rows are numbered from 1 by the indexed column id,
// and an update raises the column version.
type table struct {
	name       string
	share      int      // it has one row for this many of -rows
	columns    []column // those of the primary key first
	keyColumns int
	hash       bool
}

var (
	idColumn      = column{"id", "BIGINT", "n"}
	versionColumn = column{"version", "INT", "0"}
)

// itemLike makes a table whose row is about 320 bytes of JSON: the given columns, and nine more.
func itemLike(name string, share, keyColumns int, first ...column) table {
	return table{name: name, share: share, keyColumns: keyColumns, columns: append(first,
		column{"category_id", "INT", "n MOD 500"},
		column{"sku", "VARCHAR(32)", "CONCAT('SKU-', LPAD(n, 10, '0'))"},
		column{"name", "VARCHAR(100)", "CONCAT('Product number ', n)"},
		column{"description", "VARCHAR(255)", "REPEAT(CONCAT(HEX(1e15 + n), ' text '), 6)"},
		column{"price", "DECIMAL(10, 2)", "9.9 + n MOD 1000"},
		column{"stock", "INT", "n MOD 100"},
		versionColumn,
		column{"created_at", "DATETIME", "'2024-01-01' + INTERVAL n SECOND"},
		column{"updated_at", "DATETIME", "'2025-01-01' + INTERVAL n SECOND"})}
}

// items is the main table.
var items = itemLike("item", 1, 1, idColumn)

func (s settings) rowsOf(t table) int { return max(1, s.rows/t.share) }

func (c column) isText() bool { return strings.HasPrefix(c.kind, "VARCHAR") }

func joinColumns(columns []column, separator string, text func(column) string) string {
	texts := make([]string, len(columns))
	for i, c := range columns {
		texts[i] = text(c)
	}
	return strings.Join(texts, separator)
}

// keyOf names a row's key. For a key of one column, the baseline does the same.
func (t table) keyOf(row []string) string {
	return t.name + ":" + strings.Join(row[:t.keyColumns], ":")
}

// cache is the table's item of the caches list, with any further settings.
func (t table) cache(mode string, settings ...string) string {
	template := joinColumns(t.columns[:t.keyColumns], ":", func(c column) string {
		if c.isText() {
			return "{" + c.name + "|exact}"
		}
		return "{" + c.name + "}"
	})
	if strings.Contains(template, "|") {
		settings = append(settings, "owns_prefix: true")
	}
	if mode == modeWrite {
		settings = append(settings, `columns: "*"`)
	}
	if t.hash {
		settings = append(settings, "format: hash")
	}
	settings = append(settings, "on_change: "+mode)
	return fmt.Sprintf("- {name: %s, table: %[1]s, key: \"%[1]s:%s\", %s}\n", t.name, template, strings.Join(settings, ", "))
}

func (t table) createStatement() string {
	definitions := joinColumns(t.columns, ", ", func(c column) string { return c.name + " " + c.kind + " NOT NULL" })
	if t.columns[0].name != idColumn.name {
		definitions += ", UNIQUE KEY (id)"
	}
	key := joinColumns(t.columns[:t.keyColumns], ", ", func(c column) string { return c.name })
	return fmt.Sprintf("CREATE TABLE %s (%s, PRIMARY KEY (%s))", t.name, definitions, key)
}

func (t table) insertStatement(first, last int) string {
	values := joinColumns(t.columns, ", ", func(c column) string { return c.value })
	return fmt.Sprintf("INSERT INTO %s SELECT %s FROM %s ORDER BY n", t.name, values, harness.Sequence(first, last))
}

func (t table) updateStatement(first, last int) string {
	return fmt.Sprintf("UPDATE %s.%s SET version = version + 1 WHERE id BETWEEN %d AND %d", database, t.name, first, last)
}

func (t table) selectStatement(first, last int) string {
	return fmt.Sprintf("SELECT * FROM %s.%s WHERE id BETWEEN %d AND %d ORDER BY id", database, t.name, first, last)
}

// ranges cuts the numbers from first to last into inclusive ranges of at most size.
func ranges(first, last, size int) iter.Seq2[int, int] {
	return func(yield func(first, last int) bool) {
		for from := first; from <= last && yield(from, min(from+size-1, last)); {
			from += size
		}
	}
}

// inParallel calls fn with each of the ranges, in about their order.
func inParallel(ctx context.Context, ranges iter.Seq2[int, int], fn func(ctx context.Context, first, last int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.NumCPU())
	for first, last := range ranges {
		group.Go(func() error { return fn(ctx, first, last) })
	}
	return group.Wait()
}

// load creates a table with so many rows, past the binlog, unless that was done before.
func (s *source) load(ctx context.Context, t table, rows int) error {
	if s.loaded[t.name] {
		return nil
	}
	db, err := s.connect("sql_log_bin=0&multiStatements=true")
	if err != nil {
		return err
	}
	defer db.Close()
	if _, err := db.ExecContext(ctx, "DROP TABLE IF EXISTS "+t.name+"; "+t.createStatement()); err != nil {
		return err
	}
	err = inParallel(ctx, ranges(1, rows, 10*batchSize), func(ctx context.Context, first, last int) error {
		_, err := db.ExecContext(ctx, t.insertStatement(first, last))
		return err
	})
	s.loaded[t.name] = err == nil
	return err
}

func (r *rig) loadItems(ctx context.Context) error { return r.mysql.load(ctx, items, r.rows) }

// updateInBulk changes each of the rows from first to last once.
func (s *source) updateInBulk(ctx context.Context, t table, first, last int) error {
	return inParallel(ctx, ranges(first, last, batchSize), func(ctx context.Context, first, last int) error {
		return s.exec(ctx, "%s", t.updateStatement(first, last))
	})
}
