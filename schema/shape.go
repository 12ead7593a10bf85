package schema

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const ofTable = " WHERE TABLE_SCHEMA = ? AND TABLE_NAME = ?"

// readShape fills in a table of which only the name is known.
func (c *Catalog) readShape(ctx context.Context, tx *sql.Tx, t *Table) error {
	var tableType string
	err := tx.QueryRowContext(ctx, "SELECT TABLE_TYPE FROM information_schema.TABLES"+ofTable, t.Name.Schema, t.Name.Name).Scan(&tableType)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return ErrNoTable
	case err != nil:
		return err
	case tableType != baseTable && tableType != versionedTable:
		return fmt.Errorf("%w: it is a %s, which has no changes in the binlog; name the table behind it", ErrNoTable, strings.ToLower(tableType))
	}
	t.Versioned = tableType == versionedTable
	// This also fails for a user who may see only some columns, and would get their positions wrong.
	var definition string
	if err := tx.QueryRowContext(ctx, "SHOW CREATE TABLE "+t.Name.Quoted()).Scan(new(string), &definition); err != nil {
		return err
	}
	if err := c.readColumns(ctx, tx, t); err != nil {
		return err
	}
	c.markUnlogged(t)
	c.readConstraints(t, definition)
	return readUniqueKeys(ctx, tx, t)
}

func (c *Catalog) readColumns(ctx context.Context, tx *sql.Tx, t *Table) error {
	var column Column
	var typeName, extra string
	return eachRow(ctx, tx, `SELECT COLUMN_NAME, COLUMN_TYPE, LOWER(DATA_TYPE), LOWER(EXTRA), IS_NULLABLE = 'YES',
			COALESCE(CHARACTER_OCTET_LENGTH, NUMERIC_PRECISION, 0), COALESCE(CHARACTER_MAXIMUM_LENGTH, 0),
			COALESCE(DATETIME_PRECISION, NUMERIC_SCALE, 0), COALESCE(CHARACTER_SET_NAME, ''), COALESCE(COLLATION_NAME, ''),
			COALESCE(GENERATION_EXPRESSION, '')
		FROM information_schema.COLUMNS`+ofTable+" ORDER BY ORDINAL_POSITION",
		[]any{t.Name.Schema, t.Name.Name},
		[]any{
			&column.Name, &column.Type, &typeName, &extra, &column.Nullable, &column.Size, &column.characters,
			&column.Scale, &column.charsetName, &column.Collation, &column.expression,
		},
		func() error {
			t.Columns = append(t.Columns, c.completeColumn(column, typeName, extra))
			return nil
		})
}

// completeColumn works out what information_schema does not state outright.
func (c *Catalog) completeColumn(column Column, typeName, extra string) Column {
	known := dataTypes[typeName]
	column.Kind = cmp.Or(known.kind, KindOther)
	column.Size = cmp.Or(known.size, column.Size)
	column.Padded = typeName == "char" || typeName == "binary"
	column.AutoIncrement = strings.Contains(extra, "auto_increment")
	column.Invisible = strings.Contains(extra, "invisible")
	column.Virtual = strings.Contains(extra, "virtual")
	switch column.Kind {
	case KindEnum, KindSet:
		column.Labels = parseLabels(column.Type, cmp.Or(column.charsetName, "binary"))
	case KindJSON:
		column.BareDoubles = c.bareDoubles
	default:
		column.Unsigned = strings.Contains(column.Type, "unsigned")
	}
	return column
}

// sessionPattern finds in an expression what depends on the moment or the session.
var sessionPattern = regexp.MustCompile(`(?i)\b(current_\w+|curdate|curtime|now|sysdate|utc_\w+|unix_timestamp|from_unixtime|` +
	`rand|random_bytes|uuid|uuid_short|sys_guid|user|database|connection_id|dayname|monthname|date_format)\(`)

// markUnlogged finds the virtual columns whose logged value cannot be trusted.
// It is the writer's, made at another time and perhaps in another zone. And
// MySQL 5.7 logs stale memory for the old value of one that is stored as a BLOB.
func (c *Catalog) markUnlogged(t *Table) {
	for i := range t.Columns {
		column := &t.Columns[i]
		isBlob := column.Kind == KindJSON || column.Kind == KindGeometry || strings.HasSuffix(column.Type, "text") || strings.HasSuffix(column.Type, "blob")
		hasUnsteadyBase := slices.ContainsFunc(t.Columns, func(base Column) bool {
			return (base.Kind == KindTimestamp || base.Unlogged) && strings.Contains(column.expression, quoteName(base.Name))
		})
		column.Unlogged = column.Virtual &&
			((c.mySQL57 && isBlob) || hasUnsteadyBase || column.Kind == KindTimestamp || sessionPattern.MatchString(column.expression))
	}
}

// readUniqueKeys keeps the indexes that prove a set of columns unique. One on a
// column's prefix does, since equal values have equal prefixes. One with an
// expression among its parts does not.
func readUniqueKeys(ctx context.Context, tx *sql.Tx, t *Table) error {
	var names []string
	parts := map[string][]int{}
	var index, columnName string
	err := eachRow(ctx, tx, "SELECT INDEX_NAME, COALESCE(COLUMN_NAME, '') FROM information_schema.STATISTICS"+ofTable+
		" AND NON_UNIQUE = 0 ORDER BY INDEX_NAME <> 'PRIMARY', INDEX_NAME, SEQ_IN_INDEX",
		[]any{t.Name.Schema, t.Name.Name}, []any{&index, &columnName}, func() error {
			column := t.ColumnIndex(columnName)
			if t.Versioned && (column < 0 || t.Columns[column].expression == "ROW END") {
				return nil // All current rows have the same end.
			}
			if parts[index] == nil {
				names = append(names, index)
			}
			parts[index] = append(parts[index], column)
			return nil
		})
	for _, name := range names {
		if !slices.Contains(parts[name], -1) {
			t.UniqueKeys = append(t.UniqueKeys, parts[name])
			t.hasPrimaryKey = t.hasPrimaryKey || name == "PRIMARY"
		}
	}
	return err
}

const (
	sqlName     = "`(?:[^`]|``)*`"
	sqlNameList = `\(((?:` + sqlName + `(?:, ?)?)+)\)`
	sqlAction   = `(RESTRICT|CASCADE|SET NULL|SET DEFAULT|NO ACTION)`
)

var (
	namePattern = regexp.MustCompile(sqlName)
	// The last two alternatives step over names and strings, so that nothing inside them is taken for a constraint.
	constraintPattern = regexp.MustCompile(`(?s)FOREIGN KEY ` + sqlNameList + ` REFERENCES ((?:` + sqlName + `\.)?` + sqlName + `) ?` + sqlNameList +
		`(?: ON DELETE ` + sqlAction + `)?(?: ON UPDATE ` + sqlAction + `)?` +
		`|CHECK \(json_valid\((` + sqlName + `)\)\)|` + sqlName + `|` + sqlString)
	actions = map[string]Action{"CASCADE": Cascade, "SET NULL": SetNull}
)

// readConstraints takes cascades and MariaDB's JSON columns from the text of
// SHOW CREATE TABLE: information_schema may hide them from a user with only SELECT.
func (c *Catalog) readConstraints(t *Table, definition string) {
	for _, match := range constraintPattern.FindAllStringSubmatch(definition, -1) {
		columns, parent, parentColumns, checked := match[1], match[2], match[3], match[6]
		onDelete, onUpdate := actions[match[4]], actions[match[5]]
		if onDelete != NoAction || onUpdate != NoAction {
			path := append([]string{t.Name.Schema}, unquoteNames(parent)...)
			t.Cascades = append(t.Cascades, ForeignKey{
				Columns: unquoteNames(columns), ParentColumns: unquoteNames(parentColumns),
				Parent:   c.fold(TableName{path[len(path)-2], path[len(path)-1]}),
				OnDelete: onDelete, OnUpdate: onUpdate,
			})
		}
		if checked != "" && c.mariaDB {
			if i := t.ColumnIndex(unquoteNames(checked)[0]); i >= 0 && t.Columns[i].Kind == KindText {
				t.Columns[i].Kind = KindJSON
			}
		}
	}
}

func unquoteNames(list string) []string {
	names := namePattern.FindAllString(list, -1)
	for i, quoted := range names {
		names[i] = strings.ReplaceAll(quoted[1:len(quoted)-1], "``", "`")
	}
	return names
}
