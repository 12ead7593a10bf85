package main

import (
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/cachesync/cachesync/internal/harness"
)

// The baseline names a key after its table and first column, and writes every column as JSON.
const itemKey = "item:%d"

var itemColumns = []string{"id", "category_id", "sku", "name", "description", "price", "stock", "version", "created_at", "updated_at"}

// An item is about 320 bytes of JSON. A row in marker ends a backlog.
const createTables = `
	CREATE TABLE item (
		id BIGINT PRIMARY KEY, category_id INT NOT NULL, sku VARCHAR(32) NOT NULL, name VARCHAR(100) NOT NULL,
		description VARCHAR(255) NOT NULL, price DECIMAL(10, 2) NOT NULL, stock INT NOT NULL, version INT NOT NULL,
		created_at DATETIME NOT NULL, updated_at DATETIME NOT NULL);
	CREATE TABLE marker (id BIGINT AUTO_INCREMENT PRIMARY KEY)`

const batchSize = 1000

// idRanges cuts the items' IDs into inclusive ranges of at most size.
func (r *rig) idRanges(size int) iter.Seq2[int, int] {
	return func(yield func(first, last int) bool) {
		for first := 1; first <= r.rows && yield(first, min(first+size-1, r.rows)); {
			first += size
		}
	}
}

func (r *rig) loadItems(ctx context.Context) error {
	if _, err := r.mysql.Root.ExecContext(ctx, "CREATE DATABASE "+database+" CHARACTER SET utf8mb4"); err != nil {
		return err
	}
	if err := r.exec(ctx, createTables); err != nil {
		return err
	}
	for first, last := range r.idRanges(10_000) {
		err := r.exec(ctx, `INSERT INTO item
			SELECT n, n MOD 500, CONCAT('SKU-', LPAD(n, 10, '0')), CONCAT('Product number ', n), REPEAT(CONCAT(HEX(1e15 + n), ' text '), 6),
				9.9 + n MOD 1000, n MOD 100, 0, '2024-01-01' + INTERVAL n SECOND, '2025-01-01' + INTERVAL n SECOND
			FROM %s ORDER BY n`, harness.Sequence(first, last))
		if err != nil {
			return err
		}
	}
	return nil
}

// cacheOldItems gives every item a key, so that a delete has something to free.
func (r *rig) cacheOldItems(ctx context.Context) error {
	value := strings.Repeat("x", 320)
	for first, last := range r.idRanges(batchSize) {
		pipe := r.redis.Client.Pipeline()
		for _, key := range harness.Keys(itemKey, first, last) {
			pipe.Set(ctx, key, value, time.Hour)
		}
		if _, err := pipe.Exec(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r *rig) verifyItemsGone(ctx context.Context) error {
	for first, last := range r.idRanges(batchSize) {
		left, err := r.redis.Client.Exists(ctx, harness.Keys(itemKey, first, last)...).Result()
		if err != nil {
			return err
		}
		if left > 0 {
			return fmt.Errorf("%d of the items %d to %d are still cached", left, first, last)
		}
	}
	return nil
}

// verifyItemsCached compares every column of every item with its key's value.
func (r *rig) verifyItemsCached(ctx context.Context) error {
	for first, last := range r.idRanges(batchSize) {
		values, err := r.redis.Client.MGet(ctx, harness.Keys(itemKey, first, last)...).Result()
		if err != nil {
			return err
		}
		query := fmt.Sprintf("SELECT %s FROM %s.item WHERE id BETWEEN %d AND %d ORDER BY id", strings.Join(itemColumns, ", "), database, first, last)
		err = r.eachRow(ctx, query, func(row []string) error {
			value, _ := values[0].(string)
			values = values[1:]
			if !isItem(value, row) {
				return fmt.Errorf("the row %q is cached as %q", row, value)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func isItem(value string, row []string) bool {
	var fields map[string]json.RawMessage
	if json.Unmarshal([]byte(value), &fields) != nil || len(fields) != len(row) {
		return false
	}
	for i, column := range itemColumns {
		if strings.Trim(string(fields[column]), `"`) != row[i] { // No item's text needs escapes.
			return false
		}
	}
	return true
}
