package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cachesync/cachesync/sync/cache"
	"github.com/cachesync/cachesync/warmup"
)

// How many keys without a row are named: in JSON, and in text.
const (
	keptMissing  = 10_000
	shownMissing = 20
)

// idList is what came of reading --ids.
type idList struct {
	Distinct    int      `json:"distinct"`
	Duplicates  int      `json:"duplicates"`
	Missing     int      `json:"missing"` // IDs without a row
	MissingKeys []string `json:"missing_keys"`

	keys *warmup.Keys // of the IDs that have a row
}

func (l *idList) String() string {
	text := fmt.Sprintf("  the list has %s and %s\n", counted(l.Distinct, "ID"), counted(l.Duplicates, "duplicate"))
	if l.Missing == 0 {
		return text
	}
	var shown []string
	for _, key := range l.MissingKeys[:min(l.Missing, shownMissing)] {
		shown = append(shown, printable(key))
	}
	if l.Missing > shownMissing {
		shown = append(shown, "... (--json lists more)")
	}
	return text + fmt.Sprintf("  no row for %s: %s\n", counted(l.Missing, "ID"), strings.Join(shown, ", "))
}

// readIDs reads the list and finds out which of its IDs have a row. The caller closes the list's keys.
func (a *app) readIDs(cmd *cobra.Command, c *cache.Bound, flags warmupFlags) (list *idList, err error) {
	input, source := cmd.InOrStdin(), warmup.IDList{Name: "standard input", Table: c.Mappings[0], Cache: c.Name, Columns: flags.idColumns}
	if flags.ids != "-" {
		file, err := os.Open(flags.ids)
		if err != nil {
			return nil, fmt.Errorf("--ids takes a file, or - for standard input: %w", err)
		}
		defer file.Close()
		input, source.Name = file, flags.ids
	}
	list = &idList{MissingKeys: []string{}}
	list.keys, err = warmup.Collect(func(add func(key []byte) error) (err error) {
		var batch []string
		flush := func() error {
			existing, err := c.Exists(cmd.Context(), a.mysql.DB, batch)
			for i := 0; i < len(batch) && err == nil; i++ {
				if existing[batch[i]] {
					err = add([]byte(batch[i]))
				} else if list.Missing++; list.Missing <= keptMissing {
					list.MissingKeys = append(list.MissingKeys, batch[i])
				}
			}
			batch = batch[:0]
			return err
		}
		list.Duplicates, err = source.Read(input, func(key string) error {
			if list.Distinct++; flags.limit == 0 || list.Distinct <= flags.limit {
				batch = append(batch, key)
			}
			if len(batch) == cache.MaxBatchKeys {
				return flush()
			}
			return nil
		})
		if err != nil {
			return err
		}
		return flush()
	})
	return list, err
}
