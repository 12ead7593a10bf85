package binlog

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/cachesync/cachesync/schema"
)

// recorder is a Handler that watches the tables whose names start with w. It
// notes a row as "w:7", or "w:7?" if unconfirmed, and an effect by describeEffects.
type recorder struct {
	// walker reads the first column. Without one, a rows event is noted as "w:".
	walker *Walker
	prefix string // of more tables to watch

	mu    sync.Mutex
	notes []string
	idle  bool // nothing has been noted since the last Idle
}

func (r *recorder) Watches(table schema.TableName) bool {
	return strings.HasPrefix(table.Name, "w") || r.prefix != "" && strings.HasPrefix(table.Name, r.prefix)
}

func (r *recorder) Rows(rows *Rows) error {
	doubt := map[bool]string{true: "?"}[rows.Unconfirmed]
	if r.walker == nil {
		r.note(rows.Table.Name.Name + ":" + doubt)
		return nil
	}
	return r.walker.Walk(rows, func(change *Change) error {
		row := change.After
		if row == nil {
			row = change.Before
		}
		r.note(fmt.Sprintf("%s:%s%s", rows.Table.Name.Name, row[0].Text, doubt))
		return nil
	})
}

func (r *recorder) Effect(effect Effect) error {
	r.note("[" + describeEffects(effect) + "]")
	return nil
}

func (r *recorder) Idle() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.idle = true
}

func (r *recorder) isIdle() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.idle
}

func (r *recorder) note(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.notes, r.idle = append(r.notes, text), false
}

// take returns the notes made since the last call.
func (r *recorder) take() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	notes := strings.Join(r.notes, " ")
	r.notes = nil
	return notes
}

func (r *recorder) expect(t *testing.T, want string) {
	t.Helper()
	if got := r.take(); got != want {
		t.Fatalf("the handler got %.300q, want %.300q", got, want)
	}
}

func succeed(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
