package warmup

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/cespare/xxhash/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/runes"
	"golang.org/x/text/transform"

	"github.com/cachesync/cachesync/schema"
)

const (
	// maxListBytes bounds the memory of a list's longest line and of its set of duplicates.
	maxListBytes = 256 << 20
	// headBytes is how much of a list is looked at for its layout.
	headBytes = 64 << 10
)

// keySet remembers keys by a hash, whatever their length.
type keySet map[uint64]struct{}

// add reports whether the key is new.
func (s keySet) add(key string) bool {
	before := len(s)
	s[xxhash.Sum64String(key)] = struct{}{}
	return len(s) > before
}

// IDList reads the key columns of a table from a list, as people export one.
type IDList struct {
	Name    string // of the file, for errors
	Table   *schema.Mapping
	Cache   string   // a header may put this or the table's name before a column's, as in product_id
	Columns []string // the header's names for the key columns, if the user gave them
}

// Read calls fn once for each distinct key, in the list's order, and returns how many repeats it passed over.
// It stops at anything that it would have to guess at.
func (l IDList) Read(input io.Reader, fn func(key string) error) (duplicates int, err error) {
	if names := keyColumnNames(l.Table); len(l.Columns) > 0 && len(l.Columns) != len(names) {
		return 0, fmt.Errorf("--id-columns must name one column for each of %s", strings.Join(names, ", "))
	}
	limited := &io.LimitedReader{R: input, N: maxListBytes}
	text, head := decodeList(limited)
	if bytes.IndexByte(head, 0) >= 0 {
		return 0, fmt.Errorf("%s is not text: save it as CSV, in UTF-8", l.Name)
	}
	shape, err := l.findLayout(head)
	if err != nil {
		return 0, err
	}
	seen := keySet{}
	for r, err := range records(text, shape.delimiter) {
		if err != nil {
			return 0, fmt.Errorf("%s: %w", l.Name, err)
		}
		keys, err := l.keysIn(r, shape)
		if err != nil {
			return 0, fmt.Errorf("%s:%d: %w", l.Name, r.line, err)
		}
		for _, key := range keys {
			if !seen.add(key) {
				duplicates++
			} else if err := fn(key); err != nil {
				return 0, err
			}
		}
	}
	switch {
	case limited.N == 0:
		return 0, fmt.Errorf("%s is larger than %d MiB: split it, or export only the key columns", l.Name, maxListBytes>>20)
	case len(seen) == 0:
		return 0, fmt.Errorf("%s holds no IDs: list one a line", l.Name)
	}
	return duplicates, nil
}

// decodeList returns the list in UTF-8, and a copy of its start.
func decodeList(input io.Reader) (text io.Reader, head []byte) {
	buffered := bufio.NewReaderSize(transform.NewReader(input, unicode.BOMOverride(transform.Nop)), headBytes)
	head, _ = buffered.Peek(headBytes) // an error comes again when the text is read
	if bytes.IndexByte(head, '\n') >= 0 {
		return buffered, bytes.Clone(head)
	}
	newlines := runes.If(runes.Predicate(func(r rune) bool { return r == '\r' }), runes.Map(func(rune) rune { return '\n' }), nil)
	return transform.NewReader(buffered, newlines), bytes.ReplaceAll(head, []byte("\r"), []byte("\n"))
}

// record is a line of the list that is not blank, or more lines if a quoted cell has them.
type record struct {
	line  int
	cells []string
}

// decoration is an empty row, the rule under a header, a Markdown fence, or Excel's note of its delimiter.
var decoration = regexp.MustCompile(`^([-+|: ]*---[-+|: ]*|\x60{3}\w*|sep=.?|)$`)

func records(text io.Reader, delimiter rune) func(yield func(record, error) bool) {
	return func(yield func(record, error) bool) {
		reader := csv.NewReader(text)
		reader.Comma, reader.FieldsPerRecord, reader.LazyQuotes = delimiter, -1, true
		reader.TrimLeadingSpace = delimiter != '\t' && delimiter != boxed
		if delimiter == boxed {
			reader.Comma = '|'
		}
		for {
			cells, err := reader.Read()
			if err != nil {
				if !errors.Is(err, io.EOF) {
					yield(record{}, err)
				}
				return
			}
			for i, cell := range cells {
				cells[i] = strings.Trim(cell, " \t\r\u00a0\u200b\ufeff\x1a")
			}
			if delimiter == boxed && cells[0] != "" {
				continue
			}
			if line, _ := reader.FieldPos(0); !decoration.MatchString(strings.Join(cells, "")) && !yield(record{line, cells}, nil) {
				return
			}
		}
	}
}

// filled returns the cells less the empty ones at either end.
func (r record) filled() []string {
	cells := r.cells[slices.IndexFunc(r.cells, func(cell string) bool { return cell != "" }):]
	for cells[len(cells)-1] == "" {
		cells = cells[:len(cells)-1]
	}
	return cells
}

func (l IDList) keysIn(r record, shape layout) ([]string, error) {
	if r.line <= shape.header.line || slices.Equal(r.cells, shape.header.cells) || l.isComment(r) {
		return nil, nil
	}
	rows, err := shape.split(r, keyColumnNames(l.Table))
	if err != nil {
		return nil, err
	}
	var keys []string
	for _, values := range rows {
		if slices.ContainsFunc(values, func(value string) bool { return value == "" || value == "NULL" || value == `\N` }) {
			continue
		}
		key, err := l.keyOf(values)
		if err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	return keys, nil
}

// isComment is false wherever # could start an ID, or another column's value.
func (l IDList) isComment(r record) bool {
	return strings.HasPrefix(r.cells[0], "#") && len(r.filled()) == 1 && !l.Table.Matcher().OpenEnded()
}

var (
	scientific = regexp.MustCompile(`^-?\d+([.,]\d+)?[eE]\+\d+$`)
	wrapped    = regexp.MustCompile(`^(?:="(.*)"|'(.*)'|"(.*)")$`) // as Excel keeps digits, and as SQL quotes
)

func (l IDList) keyOf(cells []string) (string, error) {
	values := make([]string, len(cells))
	for i, cell := range cells {
		if values[i] = wrapped.ReplaceAllString(cell, "$1$2$3"); scientific.MatchString(values[i]) {
			return "", fmt.Errorf("%s is a number that a spreadsheet has rounded, so the ID is lost: export the column again, formatted as text", cell)
		}
	}
	key, err := l.Table.KeyOf(values)
	if err == nil {
		return key, nil
	}
	if len(values) == 1 && l.Table.Matcher().Match(values[0]) { // a whole key
		return values[0], nil
	}
	return "", fmt.Errorf("%w: write it in UTF-8 as MySQL shows it, without thousands separators, or remove the line", err)
}
