package schema

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"encoding/json"
	"math"
	"net/netip"
	"strconv"
	"unicode"
	"unicode/utf8"
)

// AppendFloat appends the shortest text that reads back as the same number of
// 32 or 64 bits, in the notation that encoding/json chooses.
func AppendFloat(dst []byte, f float64, bits int) []byte {
	if f == 0 { // MariaDB logs a negative zero that its SELECT shows as 0.
		return append(dst, '0')
	}
	abs := math.Abs(f)
	plain := abs >= 1e-6 && abs < 1e21
	if bits == 32 {
		plain = float32(abs) >= 1e-6 && float32(abs) < 1e21
	}
	if plain {
		return strconv.AppendFloat(dst, f, 'f', -1, bits)
	}
	dst = strconv.AppendFloat(dst, f, 'e', -1, bits)
	if n := len(dst); string(dst[n-4:n-1]) == "e-0" {
		dst = append(dst[:n-2], dst[n-1])
	}
	return dst
}

// jsonEscapes holds, for each byte, 0 if it stands for itself in a JSON string,
// utf8.RuneSelf if it is not ASCII, and else the letter that follows the backslash.
var jsonEscapes = func() (escapes [256]byte) {
	for b := range ' ' {
		escapes[b] = 'u'
	}
	for b := utf8.RuneSelf; b < len(escapes); b++ {
		escapes[b] = utf8.RuneSelf
	}
	for b, letter := range map[byte]byte{'"': '"', '\\': '\\', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'} {
		escapes[b] = letter
	}
	return escapes
}()

// standForThemselves reports whether none of eight bytes has an entry in jsonEscapes.
// A byte's top bit ends up set if it was set, or if a subtraction borrows from it.
func standForThemselves(eight uint64) bool {
	const each = 0x0101010101010101
	control, quote, backslash := eight-' '*each, (eight^'"'*each)-each, (eight^'\\'*each)-each
	return (eight|control|quote|backslash)&(0x80*each) == 0
}

// AppendJSONString appends text as a JSON string, escaping only what JSON
// requires, as MySQL does. A byte that is not UTF-8 becomes U+FFFD.
func AppendJSONString(dst, text []byte) []byte {
	dst = append(dst, '"')
	copied := 0
	for i := 0; i < len(text); i++ {
		escape := jsonEscapes[text[i]]
		if escape == 0 {
			for len(text)-i > 8 && standForThemselves(binary.LittleEndian.Uint64(text[i+1:])) {
				i += 8
			}
			for i+1 < len(text) && jsonEscapes[text[i+1]] == 0 {
				i++
			}
			continue
		}
		if escape == utf8.RuneSelf {
			if _, size := utf8.DecodeRune(text[i:]); size > 1 {
				i += size - 1
				continue
			}
		}
		dst = append(dst, text[copied:i]...)
		copied = i + 1
		switch escape {
		case utf8.RuneSelf:
			dst = utf8.AppendRune(dst, utf8.RuneError)
		case 'u':
			dst = hex.AppendEncode(append(dst, `\u00`...), text[i:i+1])
		default:
			dst = append(dst, '\\', escape)
		}
	}
	return append(append(dst, text[copied:]...), '"')
}

// AppendCompactJSON appends a document without the spaces between its tokens.
// MariaDB can hold text that is not JSON in a JSON column; that becomes a string.
func AppendCompactJSON(dst, document []byte) []byte {
	compact := bytes.NewBuffer(dst)
	if json.Compact(compact, document) != nil {
		return AppendJSONString(dst, document)
	}
	return compact.Bytes()
}

// AppendUUID appends 16 bytes in the 8-4-4-4-12 notation.
func AppendUUID(dst, id []byte) []byte {
	dst = hex.AppendEncode(dst, id[:4])
	for _, group := range [...][]byte{id[4:6], id[6:8], id[8:10], id[10:16]} {
		dst = hex.AppendEncode(append(dst, '-'), group)
	}
	return dst
}

// AppendInet6 appends an address as MariaDB shows it. Unlike RFC 5952, it
// shortens a single zero group too, and writes ::1.2.3.4.
func AppendInet6(dst []byte, address [16]byte) []byte {
	group := func(i int) uint16 { return binary.BigEndian.Uint16(address[2*i:]) }
	gap, gapLength := -1, 0
	for i, zeros := 0, 0; i < 8; i++ {
		if zeros++; group(i) != 0 {
			zeros = 0
		} else if zeros > gapLength {
			gap, gapLength = i+1-zeros, zeros
		}
	}
	endsInIPv4 := gap == 0 && (gapLength == 6 || gapLength == 5 && group(5) == 0xffff)
	for i := 0; i < 8; i++ {
		if i == gap {
			dst = append(dst, "::"...)
			i += gapLength - 1
			continue
		}
		if i > 0 && i != gap+gapLength {
			dst = append(dst, ':')
		}
		if i == 6 && endsInIPv4 {
			return netip.AddrFrom4([4]byte(address[12:])).AppendTo(dst)
		}
		dst = strconv.AppendUint(dst, uint64(group(i)), 16)
	}
	return dst
}

// appendLower is bytes.ToLower without its allocation.
func appendLower(dst, text []byte) []byte {
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		dst = utf8.AppendRune(dst, unicode.ToLower(r))
		text = text[size:]
	}
	return dst
}

// isZero reports whether the canonical text of a number, date or time is zero.
func isZero(text []byte) bool {
	return len(bytes.TrimLeft(text, "0-:. ")) == 0
}

// digitsValue returns the number that a run of decimal digits spells.
func digitsValue[T string | []byte](digits T) (n int64) {
	for i := range len(digits) {
		n = n*10 + int64(digits[i]-'0')
	}
	return n
}
