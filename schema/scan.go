package schema

import (
	"context"
	"database/sql"
	"fmt"
)

// passKeys returns a function for each that hands every key, safe or not, to fn.
func (r *reader) passKeys(fn func(key []byte) error) func(KeyState) error {
	return func(state KeyState) error {
		if state != KeyOK && state != KeyUnsafe {
			return nil
		}
		return fn(r.key)
	}
}

// ScanKeys calls fn with the key of every row that is not soft-deleted. The key
// is valid only during the call. A table with an integer primary key is read in
// pages, each of the size that nextPage returns just before, and any other in one query.
func (m *Mapping) ScanKeys(ctx context.Context, db *sql.DB, nextPage func() (rows int, err error), fn func(key []byte) error) error {
	columns := m.withSoftDelete(m.KeyColumns)
	if t := m.Table; t.hasPrimaryKey && len(t.UniqueKeys[0]) == 1 && t.Columns[t.UniqueKeys[0][0]].Kind == KindInteger {
		id := t.UniqueKeys[0][0]
		return m.newReader(appendNew(columns, id)).scanPages(ctx, db, id, nextPage, fn)
	}
	r := m.newReader(columns)
	return r.each(ctx, db, dataQuery{text: r.selectWhere("TRUE")}, r.passKeys(fn))
}

func (r *reader) scanPages(ctx context.Context, db *sql.DB, id int, nextPage func() (rows int, err error), fn func(key []byte) error) error {
	name, pass := quoteName(r.mapping.Table.Columns[id].Name), r.passKeys(fn)
	condition, args := "TRUE", []any(nil)
	for {
		limit, err := nextPage()
		if err != nil {
			return err
		}
		rows := 0
		text := fmt.Sprintf("%s ORDER BY %s LIMIT %d", r.selectWhere(condition), name, limit)
		err = r.each(ctx, db, dataQuery{text: text, args: args}, func(state KeyState) error {
			rows++
			return pass(state)
		})
		if err != nil || rows < limit {
			return err
		}
		condition, args = name+" > ?", []any{integerArgument(string(r.row[id].Text))}
	}
}

// ScanUncommittedKeys is ScanKeys for the rows whose SequenceColumn is at least
// fromID, those of open transactions included.
func (m *Mapping) ScanUncommittedKeys(ctx context.Context, db *sql.DB, fromID uint64, fn func(key []byte) error) error {
	id := m.SequenceColumn()
	if id < 0 {
		return fmt.Errorf("the key is not the AUTO_INCREMENT column of %s", m.Table.Name)
	}
	r := m.newReader(m.withSoftDelete(m.KeyColumns))
	text := r.selectWhere(quoteName(m.Table.Columns[id].Name) + " >= ?")
	return r.each(ctx, db, dataQuery{text, []any{fromID}, readOnly(sql.LevelReadUncommitted)}, r.passKeys(fn))
}

// SelectKeys runs SELECT <key columns> FROM <from> in a read-only transaction,
// and calls fn with each key that may be written. from may end in WHERE, ORDER BY
// and LIMIT; it leaves out soft-deleted rows by holding LiveCondition.
func (m *Mapping) SelectKeys(ctx context.Context, db *sql.DB, from string, fn func(key []byte) error) error {
	r := m.newReader(m.KeyColumns)
	query := dataQuery{text: "SELECT " + r.list + " FROM " + from, transaction: readOnly(sql.LevelDefault)}
	return r.each(ctx, db, query, func(state KeyState) error {
		if state != KeyOK {
			return nil
		}
		return fn(r.key)
	})
}
