package schema

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
)

// Respell returns a function that rewrites a key of t in another template, such as "{id}" for
// "user:{id}". The two may differ only in the literal text before and after their placeholders.
func (t *Template) Respell(text string) (func(key []byte) []byte, error) {
	const lead = "." // the other template needs no prefix of its own
	other := &Template{text: lead + text}
	if err := other.parse(); err != nil {
		return nil, err
	}
	last := len(t.placeholders) - 1
	alike := last >= 0 && len(other.placeholders) == len(t.placeholders)
	for i := 0; alike && i <= last; i++ {
		mine, its := t.placeholders[i], other.placeholders[i]
		alike = strings.EqualFold(mine.column, its.column) && (its.spelling == "" || its.spelling == mine.spelling) && (i == last || its.suffix == mine.suffix)
	}
	if !alike {
		return nil, fmt.Errorf("%q must hold the placeholders of the key %q, with the same text between them", text, t.text)
	}
	oldPrefix, oldSuffix := []byte(t.prefix), []byte(t.placeholders[last].suffix)
	prefix, suffix := []byte(other.prefix[len(lead):]), []byte(other.placeholders[last].suffix)
	return func(key []byte) []byte {
		return slices.Concat(prefix, bytes.TrimSuffix(bytes.TrimPrefix(key, oldPrefix), oldSuffix), suffix)
	}, nil
}
