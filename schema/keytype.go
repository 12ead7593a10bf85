package schema

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// keyType is as much of a column's type as it takes to recognise its values in
// a key. Its JSON is a stored format.
type keyType struct {
	Kind     Kind     `json:"kind"`
	Size     int64    `json:"size,omitempty"` // like Column.Size, but characters for a text
	Scale    int      `json:"scale,omitempty"`
	Unsigned bool     `json:"unsigned,omitempty"`
	Padded   bool     `json:"padded,omitempty"`
	Labels   []string `json:"labels,omitempty"`
}

func keyTypeOf(c *Column) keyType {
	t := keyType{Kind: c.Kind, Size: c.Size, Scale: c.Scale, Unsigned: c.Unsigned, Padded: c.Padded}
	switch {
	case c.Kind == KindText:
		t.Size = c.characters
	case c.Kind == KindEnum && slices.ContainsFunc(c.Labels, func(l Label) bool { return l.Unsure }):
		t.Kind = KindText
	case c.Kind == KindEnum:
		t.Size = 0
		for _, label := range c.Labels {
			t.Labels = append(t.Labels, string(label.Text))
		}
	}
	return t
}

// slot is a placeholder together with its column's type.
type slot struct {
	placeholder
	keyType
}

// check refuses a type that no key can hold, and a modifier that does not suit the type.
func (s *slot) check() error {
	text, binary := s.Kind == KindText || s.Kind == KindEnum, s.Kind == KindBinary
	switch {
	case s.Size < 0 || s.Scale < 0 || (s.Kind == KindDecimal && (s.Size > 65 || int64(s.Scale) > s.Size)):
		return errors.New("its stored type is damaged")
	case s.pieces() == nil:
		return fmt.Errorf("a column of the kind %s has no single spelling, so it cannot be part of a key; use another column", s.Kind)
	case s.spelling == spellLower && !text, s.spelling == spellExact && !text && !binary:
		return fmt.Errorf("|%s is for text, and this column is of the kind %s; remove it", s.spelling, s.Kind)
	case s.spelling == spellHex && !binary:
		return fmt.Errorf("|hex is for binary columns, and this one is of the kind %s; remove it", s.Kind)
	case s.spelling == spellUUID && s.Kind != KindUUID && (!binary || s.Size != 16):
		return errors.New("|uuid is for BINARY(16) and VARBINARY(16); remove it, or use |hex on other binary columns")
	case s.nosep && !s.isFree() && s.Kind != KindEnum:
		return errors.New("|nosep is for text and raw binary; remove it")
	}
	return nil
}

// isFree reports whether the slot can hold nearly any bytes.
func (s *slot) isFree() bool {
	return s.Kind == KindText || (s.Kind == KindBinary && s.spelling != spellHex && s.spelling != spellUUID)
}

// separator returns the byte that nosep rules out, or "".
func (s *slot) separator() string {
	if s.nosep {
		return s.suffix[:1]
	}
	return ""
}

var (
	datePieces  = sequence{exactly(4, decimalDigits), literal("-"), exactly(2, decimalDigits), literal("-"), exactly(2, decimalDigits)}
	sixtieths   = sequence{literal(":"), exactly(1, bytesIn("012345")), exactly(1, decimalDigits)}
	octet       = number{above: "255"}
	inet4Pieces = sequence{octet, literal("."), octet, literal("."), octet, literal("."), octet}
	uuidPieces  = sequence{
		exactly(8, hexDigits), literal("-"), exactly(4, hexDigits), literal("-"), exactly(4, hexDigits), literal("-"),
		exactly(4, hexDigits), literal("-"), exactly(12, hexDigits),
	}
)

// pieces returns the form of the slot's values, or nil if a key cannot hold them.
func (s *slot) pieces() sequence {
	var fraction sequence
	if s.Scale > 0 {
		fraction = sequence{literal("."), exactly(s.Scale, decimalDigits)}
	}
	switch s.Kind {
	case KindInteger:
		return sequence{integerRange(8*s.Size, s.Unsigned)}
	case KindBit:
		return sequence{integerRange(s.Size, true)}
	case KindYear:
		return sequence{number{above: "2155"}}
	case KindDecimal:
		whole := sequence{optionalMinus, number{above: max("0", strings.Repeat("9", int(s.Size)-s.Scale))}}
		if s.Unsigned {
			whole = whole[1:]
		}
		return slices.Concat(whole, fraction)
	case KindDate:
		return datePieces
	case KindDateTime, KindTimestamp:
		return slices.Concat(datePieces, sequence{literal(" "), exactly(2, decimalDigits)}, sixtieths, sixtieths, fraction)
	case KindTime:
		return slices.Concat(sequence{optionalMinus, run{decimalDigits, 2, 3}}, sixtieths, sixtieths, fraction)
	case KindText:
		if s.spelling == spellLower {
			return sequence{repeat{bytesNotIn("ABCDEFGHIJKLMNOPQRSTUVWXYZ" + s.separator()), 1}}
		}
		return sequence{repeat{bytesNotIn(s.separator()), 1}}
	case KindEnum:
		return sequence{newWords(s.spelledLabels())}
	case KindBinary:
		return s.binaryPieces()
	case KindUUID:
		return uuidPieces
	case KindInet4:
		return inet4Pieces
	case KindInet6:
		return sequence{run{bytesIn("0123456789abcdef:."), len("::"), 8*5 - 1}}
	default:
		return nil
	}
}

func integerRange(bits int64, unsigned bool) number {
	largest := uint64(math.MaxUint64) >> max(64-bits, 0)
	if unsigned {
		return number{above: strconv.FormatUint(largest, 10)}
	}
	return number{below: strconv.FormatUint(largest/2+1, 10), above: strconv.FormatUint(largest/2, 10)}
}

// spelledLabels returns an ENUM's values as keys have them. The empty one is
// what a server that is not strict stores for an invalid label.
func (s *slot) spelledLabels() []string {
	spelled := []string{""}
	for _, label := range s.Labels {
		if s.spelling == spellLower {
			label = strings.ToLower(label)
		}
		if label != "" && (!s.nosep || !strings.Contains(label, s.separator())) {
			spelled = append(spelled, label)
		}
	}
	return spelled
}

func (s *slot) binaryPieces() sequence {
	set, width := bytesNotIn(s.separator()), 1
	if s.spelling == spellHex {
		set, width = hexDigits, 2
	}
	switch {
	case s.spelling == spellUUID:
		return uuidPieces
	case s.Padded:
		return sequence{exactly(int(s.Size)*width, set)}
	default:
		return sequence{repeat{set, width}}
	}
}

// holds checks what the pieces cannot: that a text of the right form is a value
// of the column, spelled as we would spell it.
func (s *slot) holds(text string) bool {
	switch s.Kind {
	case KindYear:
		return text == "0" || digitsValue(text) > 1900
	case KindDecimal:
		return !isNegativeZero(text)
	case KindDate:
		return isStorableDate(text)
	case KindDateTime, KindTimestamp:
		return isStorableDate(text) && text[11:13] < "24"
	case KindTime:
		hours, _, _ := strings.Cut(strings.TrimPrefix(text, "-"), ":")
		return !isNegativeZero(text) && (len(hours) == 2 || (hours >= "100" && hours <= "838"))
	case KindText:
		return s.holdsText(text)
	case KindBinary:
		return s.spelling == spellUUID || int64(len(text)) <= s.Size || (s.spelling == spellHex && int64(len(text)) <= 2*s.Size)
	case KindInet6:
		address, err := netip.ParseAddr(text)
		return err == nil && string(AppendInet6(nil, address.As16())) == text
	default:
		return true
	}
}

func (s *slot) holdsText(text string) bool {
	return utf8.ValidString(text) && int64(utf8.RuneCountInString(text)) <= s.Size &&
		(!s.Padded || !strings.HasSuffix(text, " ")) &&
		(s.spelling != spellLower || text == strings.ToLower(text))
}

func isNegativeZero(text string) bool { return text[0] == '-' && isZero([]byte(text)) }

// isStorableDate allows a zero month or day, as MySQL can.
func isStorableDate(text string) bool {
	year, month, day := splitDate(text)
	return month <= 12 && day <= 31 && (month == 0 || day <= daysIn(year, month))
}

func splitDate[T string | []byte](text T) (year int, month time.Month, day int) {
	return int(digitsValue(text[:4])), time.Month(digitsValue(text[5:7])), int(digitsValue(text[8:10]))
}

func daysIn(year int, month time.Month) int {
	return time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day()
}
