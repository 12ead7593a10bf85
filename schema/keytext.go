package schema

import (
	"encoding/hex"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// KeyValues returns what a key says of each of KeyColumns, or false if it is not of this mapping.
func (m *Mapping) KeyValues(key string) ([]string, bool) {
	texts, ok := m.matcher.parse(nil, key)
	values := make([]string, len(m.KeyColumns))
	for i, text := range texts {
		values[slices.Index(m.KeyColumns, m.keyParts[i].index)] = text
	}
	return values, ok
}

// KeyOf returns the key for one value of each of KeyColumns, as a query returns them or as people
// write them. A value of the right form that is too large for its column gives a key without a row.
func (m *Mapping) KeyOf(values []string) (string, error) {
	key, fitsAlways := m.matcher.prefix, true
	for _, part := range m.keyParts {
		value := values[slices.Index(m.KeyColumns, part.index)]
		text, ok := part.respell(value)
		if !ok {
			return "", m.notAValue(values)
		}
		key += text + part.suffix
		fitsAlways = fitsAlways && (part.Kind == KindInteger || part.isFree())
	}
	if !fitsAlways && !m.matcher.Match(key) {
		return "", m.notAValue(values)
	}
	return key, nil
}

func (m *Mapping) notAValue(values []string) error {
	var given, columns []string
	for i, index := range m.KeyColumns {
		c := m.Table.Columns[index]
		given, columns = append(given, fmt.Sprintf("%.60q", values[i])), append(columns, c.Name+" ("+c.Type+")")
	}
	return fmt.Errorf("%s is not a value of %s", strings.Join(given, ", "), strings.Join(columns, ", "))
}

var (
	// Three zeros after the point may be a thousand.
	wholeNumber   = regexp.MustCompile(`^(?:\+|(-))?0*(\d+)(?:\.00?)?$`)
	decimalNumber = regexp.MustCompile(`^(-?\d+)(?:\.(\d*?)0*)?$`)
)

// respell spells a value as keys have it.
func (s *slot) respell(value string) (string, bool) {
	switch s.Kind {
	case KindInteger, KindYear, KindBit:
		return wholeNumber.ReplaceAllString(value, "$1$2"), wholeNumber.MatchString(value)
	case KindDecimal:
		parts := decimalNumber.FindStringSubmatch(value)
		if parts == nil || len(parts[2]) > s.Scale {
			return "", false
		}
		return strings.TrimSuffix(parts[1]+"."+parts[2]+strings.Repeat("0", s.Scale-len(parts[2])), "."), true
	case KindBinary:
		return s.respellBinary(value)
	case KindUUID, KindInet6:
		return strings.ToLower(value), true
	}
	if s.spelling == spellLower {
		return strings.ToLower(value), utf8.ValidString(value)
	}
	return value, utf8.ValidString(value)
}

// respellBinary takes hex, with or without 0x and dashes, wherever the key is in hex.
func (s *slot) respellBinary(value string) (string, bool) {
	if s.isFree() {
		return value, true
	}
	raw, err := hex.DecodeString(strings.ReplaceAll(strings.TrimPrefix(value, "0x"), "-", ""))
	if s.spelling == spellHex || err != nil || len(raw) != 16 {
		return hex.EncodeToString(raw), err == nil && s.spelling == spellHex
	}
	return string(AppendUUID(nil, raw)), true
}

// KeyInHex reports whether keys spell the i-th of KeyColumns in hex or as a UUID, not in raw bytes.
func (m *Mapping) KeyInHex(i int) bool {
	return slices.ContainsFunc(m.keyParts, func(p keyPart) bool {
		return p.index == m.KeyColumns[i] && p.Kind == KindBinary && !p.isFree()
	})
}
