// Package warmup finds a cache's hot rows and hands their keys, in paced batches, to whoever loads them.
package warmup

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"github.com/cachesync/cachesync/schema"
)

// MaxLearned is the largest Limit with Learn, whose ranking is kept in memory and in one Redis key.
const MaxLearned = 100_000

// Plan says which rows are hot. OrderBy, Where and Query are SQL from the config.
type Plan struct {
	OrderBy  string
	Where    string
	Query    string // returns the key columns, hottest first, in place of OrderBy and Where
	Learn    bool   // rank cached keys by Redis's counts instead; see package learn
	Limit    int
	Pin      bool
	Interval time.Duration // between rankings of a pinned set
	Rate     int           // rows a second; 0 is unpaced
}

// Check has the server parse the plan's SQL without reading a row.
func (p Plan) Check(ctx context.Context, db *sql.DB, tables []*schema.Mapping) error {
	if p.Query != "" && len(tables) > 0 {
		return p.checkQuery(ctx, db, tables[0])
	}
	p.Limit = 0
	return p.selectKeys(ctx, db, tables, func([]byte) error { return nil })
}

// Rank returns the keys of the hot rows, hottest first. The caller closes them.
func (p Plan) Rank(ctx context.Context, db *sql.DB, tables []*schema.Mapping) (*Keys, error) {
	return Collect(func(add func(key []byte) error) error { return p.selectKeys(ctx, db, tables, add) })
}

func (p Plan) selectKeys(ctx context.Context, db *sql.DB, tables []*schema.Mapping, fn func(key []byte) error) error {
	if len(tables) == 0 {
		return nil
	}
	if p.Query != "" {
		return p.queryKeys(ctx, db, tables[0], fn)
	}
	from := p.topOf(tables[0])
	if len(tables) > 1 {
		shards := make([]string, len(tables))
		for i, table := range tables {
			shards[i] = "(SELECT * FROM " + p.topOf(table) + ")"
		}
		from = "(" + strings.Join(shards, " UNION ALL ") + ") AS shards" + p.orderAndLimit()
	}
	return tables[0].SelectKeys(ctx, db, from, fn)
}

// topOf puts a line break after the user's SQL, so that a comment in it cannot swallow the limit.
func (p Plan) topOf(table *schema.Mapping) string {
	from := table.Table.Name.Quoted() + " WHERE " + table.LiveCondition()
	if p.Where != "" {
		from += " AND (" + p.Where + "\n)"
	}
	return from + p.orderAndLimit()
}

func (p Plan) orderAndLimit() string {
	if p.OrderBy == "" {
		return fmt.Sprintf(" LIMIT %d", p.Limit)
	}
	return fmt.Sprintf(" ORDER BY %s\nLIMIT %d", p.OrderBy, p.Limit)
}
