package binlog

// A DECIMAL is stored as big-endian groups of nine digits, with a shorter group
// at each end. The top bit is inverted, and so is all of a negative number.
const (
	decimalGroupDigits  = 9
	maxDecimalPrecision = 81 // inside JSON; a column has at most 65
)

var (
	decimalGroupSizes = [decimalGroupDigits + 1]int{0, 1, 1, 2, 2, 3, 3, 4, 4, 4}
	powersOfTen       = [decimalGroupDigits + 1]uint64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9}
)

func decimalSize(precision, scale int) (size int, ok bool) {
	if precision < 1 || precision > maxDecimalPrecision || scale > precision {
		return 0, false
	}
	for _, digits := range [...]int{precision - scale, scale} {
		size += digits/decimalGroupDigits*4 + decimalGroupSizes[digits%decimalGroupDigits]
	}
	return size, true
}

// appendDecimal needs raw to be of decimalSize.
func appendDecimal(dst, raw []byte, precision, scale int) ([]byte, error) {
	var invert byte
	if raw[0]&0x80 == 0 {
		dst, invert = append(dst, '-'), 0xff
	}
	var scratch [maxDecimalPrecision]byte
	digits, whole, topBit := scratch[:0], precision-scale, byte(0x80)
	for len(digits) < precision {
		count := min(decimalGroupDigits, precision-len(digits))
		if len(digits) < whole {
			count = (whole-len(digits)-1)%decimalGroupDigits + 1
		}
		var group uint64
		for range decimalGroupSizes[count] {
			group = group<<8 | uint64(raw[0]^invert^topBit)
			raw, topBit = raw[1:], 0
		}
		if group >= powersOfTen[count] {
			return dst, errDamagedValue
		}
		digits = appendPadded(digits, group, count)
	}
	first := 0
	for first < whole && digits[first] == '0' {
		first++
	}
	if dst = append(dst, digits[first:whole]...); first == whole {
		dst = append(dst, '0')
	}
	if scale > 0 {
		dst = append(append(dst, '.'), digits[whole:]...)
	}
	return dst, nil
}

// appendPadded appends the last width digits of n, at most nine, with leading zeros.
func appendPadded(dst []byte, n uint64, width int) []byte {
	dst = append(dst, "000000000"[:width]...)
	for i := len(dst) - 1; i >= len(dst)-width; i-- {
		dst[i], n = byte('0'+n%10), n/10
	}
	return dst
}
