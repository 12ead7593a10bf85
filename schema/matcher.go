package schema

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
)

// Matcher recognises the keys of one template over columns of known types.
// It is immutable, and safe for concurrent use.
type Matcher struct {
	prefix string
	slots  []slot
	pieces sequence
	spans  []pieceSpan // of each slot
}

type pieceSpan struct{ first, end int }

// Matcher builds a matcher from what Mapping.KeyTypes returned, so that keys
// can be recognised after their table is gone.
func (t *Template) Matcher(keyTypes []string) (*Matcher, error) {
	if len(keyTypes) != len(t.placeholders) {
		return nil, t.explain(fmt.Errorf("it has %d placeholders, but %d types are stored", len(t.placeholders), len(keyTypes)))
	}
	types := make([]keyType, len(keyTypes))
	for i, stored := range keyTypes {
		if err := json.Unmarshal([]byte(stored), &types[i]); err != nil {
			return nil, t.explain(fmt.Errorf("stored type %q: %w", stored, err))
		}
	}
	return t.newMatcher(types)
}

func (t *Template) newMatcher(types []keyType) (*Matcher, error) {
	m := &Matcher{prefix: t.prefix, pieces: sequence{literal(t.prefix)}}
	for i, p := range t.placeholders {
		s := slot{p, types[i]}
		if err := s.check(); err != nil {
			return nil, t.explain(fmt.Errorf("%s: %w", p, err))
		}
		first := len(m.pieces)
		m.pieces = append(m.pieces, s.pieces()...)
		m.slots, m.spans = append(m.slots, s), append(m.spans, pieceSpan{first, len(m.pieces)})
		if p.suffix != "" {
			m.pieces = append(m.pieces, literal(p.suffix))
		}
	}
	if len(m.slots) < 2 { // which the literals around it delimit
		return m, nil
	}
	if example, ambiguous := commonKey(m.pieces, m.pieces, true); ambiguous {
		return nil, t.explain(fmt.Errorf("it is ambiguous: different rows can both give %q; %s", example, m.ambiguityRemedy()))
	}
	return m, nil
}

func (m *Matcher) ambiguityRemedy() string {
	for _, s := range m.slots {
		if (s.isFree() || s.Kind == KindEnum) && s.suffix != "" && !s.nosep {
			s.nosep = true
			return fmt.Sprintf("if %s never holds %q, say so with %s, or else choose another separator", s.column, s.separator(), s.placeholder)
		}
	}
	return `put a separator that the values never hold, such as ":", between the placeholders`
}

// parse appends to values what each placeholder holds in key.
func (m *Matcher) parse(values []string, key string) ([]string, bool) {
	if !strings.HasPrefix(key, m.prefix) {
		return nil, false
	}
	starts := slices.Grow(make([]int, 0, 32), len(m.pieces)+1)[:len(m.pieces)+1]
	if !m.pieces.split(key, 1, len(m.prefix), starts) {
		return nil, false
	}
	for i, span := range m.spans {
		s, text := &m.slots[i], key[starts[span.first]:starts[span.end]]
		if !s.holds(text) {
			return nil, false
		}
		for j, earlier := range values {
			if other := &m.slots[j]; earlier != text && other.spelling == s.spelling && strings.EqualFold(other.column, s.column) {
				return nil, false
			}
		}
		values = append(values, text)
	}
	return values, true
}

// Match reports whether key parses back through the whole template into valid
// column values in their canonical spelling. Its time is linear in the key's length.
func (m *Matcher) Match(key string) bool {
	_, ok := m.parse(make([]string, 0, 8), key)
	return ok
}

// OpenEnded reports whether the template has a placeholder for free text or raw
// binary, which could match keys that belong to others.
func (m *Matcher) OpenEnded() bool {
	return slices.ContainsFunc(m.slots, func(s slot) bool { return s.isFree() })
}

// Texts returns what those placeholders hold in key, or nil if it does not match.
func (m *Matcher) Texts(key string) []string {
	var texts []string
	values, _ := m.parse(nil, key)
	for i, value := range values {
		if m.slots[i].isFree() {
			texts = append(texts, value)
		}
	}
	return texts
}

// Collides returns a key that both templates can produce, if there is one.
// It takes a text to be of any length.
func (m *Matcher) Collides(other *Matcher) (example string, ok bool) {
	return commonKey(m.pieces, other.pieces, false)
}
