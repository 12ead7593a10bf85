package binlog

import (
	"strings"
	"testing"

	"github.com/cachesync/cachesync/schema"
)

const productCount = 1000

// productUpdates returns a function that walks and renders an update of all products of a shop.
func (s *rowsServer) productUpdates(t testing.TB, spec schema.Spec) func() {
	table := s.create(t, `(id BIGINT UNSIGNED AUTO_INCREMENT PRIMARY KEY, sku CHAR(12) CHARSET latin1, name VARCHAR(100), description TEXT,
		price DECIMAL(10,2), stock INT, weight DOUBLE, state ENUM('draft','live'), attributes JSON, created DATETIME, updated TIMESTAMP(3) NULL)`)
	row := `,(NULL, 'SKU-00012345', 'Café table, "oak"', REPEAT('A plain sentence. ', 6), 19.9, 1234, 1.25, 'live', '{"size": 42, "colour": "red"}', NOW(), NOW(3))`
	s.exec(t, "INSERT INTO t VALUES "+strings.Repeat(row, productCount)[1:])
	var events []*Rows
	for _, e := range s.log(t, "UPDATE t SET price = price + 1") {
		rows, err := e.parse()
		if err != nil {
			t.Fatal(err)
		}
		events = append(events, rows)
	}
	m := bindSpec(t, table, "product:{id}", spec)
	walker := NewWalker(table, m.KeyColumns, m.ValueColumns)
	var buffer []byte
	render := func(c *Change) error {
		buffer, _ = m.AppendKey(buffer[:0], c.Before)
		buffer, _ = m.AppendKey(buffer, c.After)
		var rendered bool
		if buffer, rendered = m.AppendValue(buffer, c.After); rendered != spec.AllColumns {
			t.Fatalf("rendered %t: %s", rendered, describeRow(c.After))
		}
		return nil
	}
	return func() {
		for _, rows := range events {
			if err := walker.Walk(rows, render); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func (s *rowsServer) testNoAllocations(t *testing.T) {
	if n := testing.AllocsPerRun(3, s.productUpdates(t, schema.Spec{AllColumns: true})); n > 0 {
		t.Errorf("%v allocations for %d rows", n, productCount)
	}
}

func BenchmarkWalkAndRender(b *testing.B) {
	s := newRowsServer(b, "")
	for name, spec := range map[string]schema.Spec{"keys": {}, "json": {AllColumns: true}, "hash": {AllColumns: true, Format: schema.Hash}} {
		b.Run(name, func(b *testing.B) {
			run := s.productUpdates(b, spec)
			b.ReportAllocs()
			for b.Loop() {
				run()
			}
			b.ReportMetric(float64(b.N*productCount)/b.Elapsed().Seconds(), "rows/s")
		})
	}
}
