package schema

import (
	"regexp"
	"slices"
	"strings"
)

var (
	wordStart  = regexp.MustCompile(`([a-z\d])([A-Z])`)
	secretName = regexp.MustCompile(`passw|passphrase|passcode|secret|credential|token([^s]|$)|(api|private|access|auth|encryption|signing|license|activation|session)_?key|` +
		`(recovery|backup|reset|verification|security|auth)_?code|(credit_?card|card_?(number|num|no))|social_?security|` +
		`(^|[^a-z])(pass|pwd?|pin|salt|hash|digest|otp|totp|mfa|2fa|ssn|cvv|cvc|iban|jwt|encrypted)([^a-z]|$)`)
)

// LooksSecret guesses from its name whether a column should stay out of a cache.
func (c *Column) LooksSecret() bool {
	return secretName.MatchString(strings.ToLower(wordStart.ReplaceAllString(c.Name, "${1}_$2")))
}

// Placeholder suggests how a template names the column, when ":" or the key's end comes next.
func (c *Column) Placeholder(last bool) string {
	p := placeholder{column: c.Name, nosep: !last && (c.Kind == KindText || c.Kind == KindEnum)}
	switch {
	case c.Kind == KindText && c.ignoresCase():
		p.spelling = spellLower
	case c.Kind == KindBinary && c.Padded && c.Size == 16:
		p.spelling = spellUUID
	case c.Kind == KindBinary:
		p.spelling = spellHex
	}
	return p.String()
}

// IndexableColumns returns those of KeyColumns on which an index can serve Lookup.
// The others are case-sensitive columns under |lower.
func (m *Mapping) IndexableColumns() []int {
	return slices.DeleteFunc(slices.Clone(m.KeyColumns), func(column int) bool {
		return slices.ContainsFunc(m.keyParts, func(p keyPart) bool {
			return p.index == column && p.spelling == spellLower && !m.Table.Columns[column].ignoresCase()
		})
	})
}

// Quoted returns the column's name as it goes into SQL.
func (c *Column) Quoted() string { return quoteName(c.Name) }

// BindValues is Bind for a caller that renders values and no keys.
func (s Spec) BindValues(table *Table) (*Mapping, error) {
	s.Key = &Template{prefix: "-"}
	m, err := s.Bind(table)
	if err != nil {
		return nil, err
	}
	return m, m.ValueErr
}

// FieldName returns the name that a column has in a value.
func (s Spec) FieldName(column string) string { return s.fieldName(column) }
