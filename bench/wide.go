package main

import (
	"context"
	"fmt"
	"strconv"
)

// wideShare is the share of the tables here whose rows are of an ordinary size.
const wideShare = 3

// partPrefix starts the name of each table in a workload that caches several.
const partPrefix = "part"

var (
	ordinaryTable = itemLike("ordinary", wideShare, 1, idColumn)
	narrowTable   = table{name: "narrow", share: 2, keyColumns: 1, columns: []column{idColumn, versionColumn}}

	largeTextTable = largeTable("article", "MEDIUMTEXT", "REPEAT(CONCAT(HEX(1e15 + n), ' prose '), 5000)")
	largeJSONTable = largeTable("document", "JSON",
		`CONCAT('[', REPEAT(CONCAT('{"a":', 1000000 + n, ',"bb":"some-words-of-a-line-item"},'), 2200), '0]')`)

	emailColumn       = column{"email", "VARCHAR(64)", "CONCAT('user', LPAD(n, 10, '0'), '@example.com')"}
	stringKeyTable    = itemLike("account", wideShare, 1, emailColumn, idColumn)
	compositeKeyTable = itemLike("membership", wideShare, 2, column{"tenant", "INT", "n DIV 100"}, emailColumn, idColumn)
)

func largeTable(name, kind, value string) table {
	return table{name: name, share: 1000, keyColumns: 1, columns: []column{idColumn, versionColumn, {"body", kind, value}}}
}

func sixtyColumnTable() table {
	t := itemLike("sixty", 10, 1, idColumn)
	repeated := t.columns[1:]
	for i := 0; len(t.columns) < 60; i++ {
		c := repeated[i%len(repeated)]
		c.name += strconv.Itoa(i)
		t.columns = append(t.columns, c)
	}
	return t
}

func hashTable() table {
	t := itemLike("hashed", wideShare, 1, idColumn)
	t.hash = true
	return t
}

func manyTables(count int) []table {
	tables := make([]table, count)
	for i := range tables {
		tables[i] = itemLike(fmt.Sprint(partPrefix, i), wideShare*count, 1, idColumn)
	}
	return tables
}

// wide catches up on bulk updates of tables of one shape, beside the baseline if it can do the same.
func wide(tables ...table) func(context.Context, *rig) error {
	shape := tables[0]
	updates := workload{"updates of " + shape.name, tables, updateAll(tables...), writing(tables...)}
	return func(ctx context.Context, r *rig) error {
		p, err := r.replayOf(ctx, updates, modeWrite)
		if err != nil {
			return err
		}
		if shape.hash || shape.keyColumns > 1 || len(r.redis.nodes) > 1 {
			return r.compare(ctx, rowsPerSecond, p.byCachesync())
		}
		return r.compare(ctx, rowsPerSecond, p.byBaseline(), p.byCachesync(atLeast(2, baselineName)))
	}
}
