package schema

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Template is a key template such as "user:{id}:posts", not yet tied to a table.
type Template struct {
	text         string
	prefix       string
	placeholders []placeholder
}

// placeholder is one {column|modifier} and the literal text after it.
type placeholder struct {
	column   string
	spelling spelling
	nosep    bool
	suffix   string
}

// spelling is the modifier that says how a value is written, or "".
type spelling string

const (
	spellLower spelling = "lower"
	spellExact spelling = "exact"
	spellHex   spelling = "hex"
	spellUUID  spelling = "uuid"
)

// ParseTemplate checks a template's syntax, and that it starts with literal text.
func ParseTemplate(text string) (*Template, error) {
	t := &Template{text: text}
	if err := t.parse(); err != nil {
		return nil, t.explain(err)
	}
	return t, nil
}

func (t *Template) explain(err error) error { return fmt.Errorf("key %q: %w", t.text, err) }

func (t *Template) parse() error {
	var rest string
	if t.prefix, rest = cutLiteral(t.text); t.prefix == "" && !strings.HasPrefix(rest, "}") {
		return errors.New(`it must start with literal text, a prefix such as "product:", so that its keys can be told from others`)
	}
	for rest != "" {
		if rest[0] == '}' {
			return errors.New("a } closes nothing: write }} for a literal brace")
		}
		inside, after, closed := strings.Cut(rest[1:], "}")
		if !closed || strings.Contains(inside, "{") {
			return errors.New("a { is never closed: write {column}, or {{ for a literal brace")
		}
		p, err := parsePlaceholder(inside)
		if err != nil {
			return err
		}
		if p.suffix, rest = cutLiteral(after); p.nosep && p.suffix == "" {
			return fmt.Errorf("{%s} is not followed by a separator: remove |nosep, or add literal text after it", inside)
		}
		t.placeholders = append(t.placeholders, p)
	}
	return nil
}

// cutLiteral splits text at its first brace that is not doubled.
func cutLiteral(text string) (literal, rest string) {
	var unescaped []byte
	for ; text != ""; text = text[1:] {
		if text[0] == '{' || text[0] == '}' {
			if len(text) == 1 || text[1] != text[0] {
				break
			}
			text = text[1:]
		}
		unescaped = append(unescaped, text[0])
	}
	return string(unescaped), text
}

func parsePlaceholder(inside string) (placeholder, error) {
	words := strings.Split(inside, "|")
	p := placeholder{column: strings.TrimSpace(words[0])}
	if p.column == "" {
		return p, fmt.Errorf("{%s} names no column", inside)
	}
	for _, word := range words[1:] {
		switch modifier := spelling(strings.TrimSpace(word)); modifier {
		case "nosep":
			p.nosep = true
		case spellLower, spellExact, spellHex, spellUUID:
			if p.spelling != "" {
				return p, fmt.Errorf("{%s} has both |%s and |%s: keep one", inside, p.spelling, modifier)
			}
			p.spelling = modifier
		default:
			return p, fmt.Errorf("{%s} has the unknown modifier %q: there are lower, exact, hex, uuid and nosep", inside, modifier)
		}
	}
	return p, nil
}

// String returns the placeholder as a template has it.
func (p placeholder) String() string {
	text := "{" + p.column
	if p.spelling != "" {
		text += "|" + string(p.spelling)
	}
	if p.nosep {
		text += "|nosep"
	}
	return text + "}"
}

// Prefix returns the literal text that every key starts with.
func (t *Template) Prefix() string { return t.prefix }

func (t *Template) String() string { return t.text }

// Columns returns the columns that the template names, each once.
func (t *Template) Columns() []string {
	var names []string
	for _, p := range t.placeholders {
		if !slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, p.column) }) {
			names = append(names, p.column)
		}
	}
	return names
}
