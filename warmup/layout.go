package warmup

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const (
	// titleRecords is how far down a header is looked for.
	titleRecords = 20
	// noDelimiter makes each line one cell.
	noDelimiter = '\x1f'
	// boxed stands for the | of mysql's tables, around which any other line is passed over.
	boxed = '+'
)

var (
	plainDelimiters = []rune{'\t', ';', ',', '|'}
	boxBorder       = regexp.MustCompile(`(?m)^\+-[-+]+\+\r?$`)
)

// layout is where a list keeps its IDs.
type layout struct {
	delimiter rune
	header    record // line 0 if there is none
	positions []int  // of the key columns, if the header names them
	inline    bool   // the list is one line of IDs
}

func (l IDList) findLayout(head []byte) (layout, error) {
	delimiters := plainDelimiters
	if boxBorder.Match(head) {
		delimiters = []rune{boxed}
	}
	for _, delimiter := range delimiters {
		if shape, err := l.findHeader(head, delimiter); err != nil || shape.positions != nil {
			return shape, err
		}
	}
	if len(l.Columns) > 0 {
		return layout{}, fmt.Errorf("%s has no header with %s: check --id-columns", l.Name, strings.Join(l.Columns, ", "))
	}
	shape := layout{delimiter: noDelimiter}
	for _, delimiter := range delimiters {
		if first := l.firstRecords(head, delimiter); len(first) > 0 && len(first[0].cells) > 1 {
			shape.delimiter = delimiter
			break
		}
	}
	first := l.firstRecords(head, shape.delimiter)
	if len(first) > 1 && l.isUnknownHeader(first[0]) {
		shape.header = first[0]
	}
	shape.inline = len(first) == 1 && len(l.Table.KeyColumns) == 1
	return shape, nil
}

func (l IDList) firstRecords(head []byte, delimiter rune) []record {
	var first []record
	for r, err := range records(bytes.NewReader(head), delimiter) {
		if err != nil || len(first) == titleRecords {
			break
		}
		if !l.isComment(r) {
			first = append(first, r)
		}
	}
	return first
}

// findHeader looks for a line that names every key column. The lines above it are a title.
func (l IDList) findHeader(head []byte, delimiter rune) (layout, error) {
	for _, r := range l.firstRecords(head, delimiter) {
		positions, err := l.positionsIn(r.cells)
		if err != nil {
			return layout{}, fmt.Errorf("%s:%d: %w", l.Name, r.line, err)
		}
		if positions != nil && len(r.cells) == 1 {
			if strings.ContainsAny(r.cells[0], string(plainDelimiters)) {
				break // another delimiter splits it
			}
			delimiter = noDelimiter
		}
		if positions != nil {
			return layout{delimiter: delimiter, header: r, positions: positions}, nil
		}
		if l.isID(r) && !l.Table.Matcher().OpenEnded() {
			break
		}
	}
	return layout{}, nil
}

func (l IDList) isID(r record) bool {
	if len(r.filled()) != len(l.Table.KeyColumns) {
		return false
	}
	_, err := l.keyOf(r.filled())
	return err == nil
}

var (
	notInName = regexp.MustCompile(`[^\pL\pN]+`)
	heading   = regexp.MustCompile(`^\pL\D*$`)
)

// isUnknownHeader reports whether a line is words where the key columns take none.
func (l IDList) isUnknownHeader(r record) bool {
	return len(r.filled()) == len(l.Table.KeyColumns) && !l.isID(r) &&
		!slices.ContainsFunc(r.filled(), func(cell string) bool { return !heading.MatchString(cell) })
}

func plainName(name string) string { return strings.ToLower(notInName.ReplaceAllString(name, "")) }

// positionsIn returns where cells name the key columns, or nil unless they name them all.
func (l IDList) positionsIn(cells []string) ([]int, error) {
	var positions []int
	for i, column := range keyColumnNames(l.Table) {
		table := l.Table.Table.Name.Name
		names := []string{column, l.Cache + column, table + column, strings.TrimSuffix(table, "s") + column}
		if len(l.Columns) > 0 {
			names = l.Columns[i : i+1]
		}
		var found []int
		for position, cell := range cells {
			if cell != "" && slices.ContainsFunc(names, func(name string) bool { return plainName(name) == plainName(cell) }) {
				found = append(found, position)
			}
		}
		if len(found) == 0 {
			return nil, nil
		}
		if len(found) > 1 {
			return nil, fmt.Errorf("both %q and %q could be the key column %s: choose one with --id-columns", cells[found[0]], cells[found[1]], column)
		}
		positions = append(positions, found[0])
	}
	return positions, nil
}

// split returns the key columns' values for each ID in a record.
func (s layout) split(r record, columns []string) ([][]string, error) {
	if slices.ContainsFunc(r.cells, s.swallowsRows) {
		return nil, errors.New("a quote is not closed on this line: close or remove it")
	}
	switch cells := r.filled(); {
	case s.positions != nil:
		return s.pick(r)
	case s.inline:
		return slices.Collect(slices.Chunk(cells, 1)), nil
	case len(cells) != len(columns):
		return nil, fmt.Errorf("the line has %d values, the key has %d, and no header names %s: add a header line, or name its columns with --id-columns",
			len(cells), len(columns), strings.Join(columns, " and "))
	default:
		return [][]string{cells}, nil
	}
}

// swallowsRows reports whether a cell of several lines holds what looks like whole rows.
func (s layout) swallowsRows(cell string) bool {
	_, rest, broken := strings.Cut(cell, "\n")
	return broken && strings.Count(rest, string(s.delimiter)) >= len(s.header.cells)-1
}

func (s layout) pick(r record) ([][]string, error) {
	width := len(s.header.cells)
	// A stray delimiter shifts the columns after it, so in mysql's tables, which quote nothing, it may follow the key.
	shifted := len(r.cells) > width && strings.Join(r.cells[width:], "") != "" && (s.delimiter != boxed || slices.Max(s.positions) > len(s.positions))
	if shifted || len(r.cells) <= slices.Max(s.positions) {
		return nil, fmt.Errorf("the line has %d values, and the header on line %d has %d: put quotes around a value that holds %q, or remove the line",
			len(r.cells), s.header.line, width, s.delimiter)
	}
	var values []string
	for _, position := range s.positions {
		values = append(values, r.cells[position])
	}
	return [][]string{values}, nil
}
