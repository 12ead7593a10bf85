package schema

import (
	"bytes"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Likeness is how a cached value relates to the one that we would write.
type Likeness int

// The results of a comparison.
const (
	Same      Likeness = iota
	Different          // it has our fields, and one of them differs
	Foreign            // it is not an object that holds all our fields, so it cannot be judged
)

// CompareJSON compares by meaning, since the application may have written the
// cached value: field order, spaces, escapes, the notation of numbers and
// further fields do not matter, and a DECIMAL may be a string or a number.
func (m *Mapping) CompareJSON(rendered, cached []byte) Likeness {
	if bytes.Equal(rendered, cached) {
		return Same
	}
	ours, _ := decodeJSON(rendered).(map[string]any)
	theirs, isObject := decodeJSON(cached).(map[string]any)
	if !isObject {
		return Foreign
	}
	likeness := Same
	for _, f := range m.fields {
		value, ok := theirs[f.name]
		if !ok {
			return Foreign
		}
		if !f.sameJSON(ours[f.name], value) {
			likeness = Different
		}
	}
	return likeness
}

// CompareHash is CompareJSON for a hash. As a hash leaves out NULL, it is Foreign
// only if it lacks a field that is never NULL, or has none of our fields.
func (m *Mapping) CompareHash(rendered []byte, cached map[string]string) Likeness {
	ours := map[string]string{}
	for name, value := range HashFields(rendered) {
		ours[string(name)] = string(value)
	}
	likeness, shared := Same, false
	for _, f := range m.fields {
		our, weHave := ours[f.name]
		their, theyHave := cached[f.name]
		if weHave && !theyHave && !m.Table.Columns[f.column].Nullable {
			return Foreign
		}
		if weHave != theyHave || !f.sameText(our, their) {
			likeness = Different
		}
		shared = shared || theyHave
	}
	if likeness == Different && !shared {
		return Foreign
	}
	return likeness
}

// notJSON is what decodeJSON returns for anything but one document.
type notJSON struct{}

func decodeJSON(document []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(document))
	decoder.UseNumber()
	if !json.Valid(document) || decoder.Decode(&value) != nil {
		return notJSON{}
	}
	return value
}

func (f *field) sameJSON(ours, theirs any) bool {
	if f.kind == KindDecimal {
		ours, theirs = asNumber(ours), asNumber(theirs)
	}
	our, weHaveNumber := ours.(json.Number)
	their, theyHaveNumber := theirs.(json.Number)
	if weHaveNumber && theyHaveNumber {
		return f.sameText(string(our), string(their))
	}
	return sameDocument(ours, theirs)
}

func asNumber(value any) any {
	if text, ok := value.(string); ok {
		return json.Number(text)
	}
	return value
}

// sameText compares two spellings of the field's value, both without quotes.
func (f *field) sameText(ours, theirs string) bool {
	switch {
	case ours == theirs:
		return true
	case f.kind == KindJSON:
		return sameDocument(decodeJSON([]byte(ours)), decodeJSON([]byte(theirs)))
	case f.kind == KindFloat:
		return sameFloat(ours, theirs, 32)
	case f.kind == KindDouble:
		return sameFloat(ours, theirs, 64)
	default:
		return (f.quotes == bare || f.kind == KindDecimal) && sameNumber(ours, theirs)
	}
}

func sameDocument(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, sameDocument)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, sameDocument)
	case json.Number:
		b, ok := b.(json.Number)
		return ok && sameNumber(string(a), string(b))
	default:
		return a == b
	}
}

// sameFloat allows for the further digits that an application prints of the same bits.
func sameFloat(a, b string, bits int) bool {
	x, errX := strconv.ParseFloat(a, bits)
	y, errY := strconv.ParseFloat(b, bits)
	return errX == nil && errY == nil && x == y
}

func sameNumber(a, b string) bool { return normalNumber(a) == normalNumber(b) }

var numberPattern = regexp.MustCompile(`^(-?)(\d+)(?:\.(\d+))?(?:[eE]([-+]?\d{1,9}))?$`)

// normalNumber spells equal numbers alike, and leaves other text as it is.
// big.Rat would do, but for the gigabytes that it spends on 1e999999999.
func normalNumber(text string) string {
	parts := numberPattern.FindStringSubmatch(text)
	if parts == nil {
		return text
	}
	sign, fraction := parts[1], parts[3]
	digits := strings.TrimLeft(parts[2]+fraction, "0")
	if digits == "" {
		return "0"
	}
	exponent, _ := strconv.Atoi(parts[4]) // 0 if there is none
	significant := strings.TrimRight(digits, "0")
	return sign + significant + "e" + strconv.Itoa(exponent-len(fraction)+len(digits)-len(significant))
}
