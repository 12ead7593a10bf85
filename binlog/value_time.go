package binlog

import (
	"strconv"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/cachesync/cachesync/schema"
)

// The server's packed form of a time, which JSON stores and columns abridge,
// has microseconds in its low 24 bits. Above them are seconds (6 bits), minutes
// (6) and hours; a DATETIME has 5 bits of those, then the day (5) and year*13+month.
const (
	maxTimeScale    = 6
	microsecondBits = 24
	clockBits       = 17
)

// oldMariaDBSizes holds, by scale, the sizes of MariaDB 5.3's fractional times.
// A table map gives them the wire types of times without a fraction.
var oldMariaDBSizes = map[byte][maxTimeScale + 1]int{
	mysql.MYSQL_TYPE_TIME:      {3, 4, 4, 5, 5, 5, 6},
	mysql.MYSQL_TYPE_TIMESTAMP: {4, 5, 5, 6, 6, 7, 7},
	mysql.MYSQL_TYPE_DATETIME:  {8, 6, 6, 7, 7, 7, 8},
}

// storedSize returns the size of a wire column that fits c.
func storedSize(wire wireColumn, c *schema.Column) int {
	if sizes, ok := oldMariaDBSizes[wire.code]; ok && c.Scale <= maxTimeScale {
		return sizes[c.Scale]
	}
	return wire.size
}

func appendYear(dst, raw []byte) ([]byte, error) {
	if raw[0] == 0 {
		return append(dst, '0'), nil
	}
	return appendPadded(dst, 1900+uint64(raw[0]), 4), nil
}

func appendDate(dst, raw []byte) ([]byte, error) {
	n := littleEndian(raw)
	return appendCalendar(dst, n>>9, n>>5&15, n&31)
}

func appendDateTime(dst, raw []byte, scale int) ([]byte, error) {
	const offset = 1 << 39
	whole := mysql.BFixedLengthInt(raw[:5]) - offset
	dst, err := appendPackedDate(dst, whole)
	if err != nil {
		return dst, err
	}
	return appendTimeOfDay(dst, whole, microseconds(mysql.BFixedLengthInt(raw[5:]), scale), scale)
}

func appendTimestamp(dst, raw []byte, scale int) ([]byte, error) {
	dst = strconv.AppendUint(dst, mysql.BFixedLengthInt(raw[:4]), 10)
	return appendFraction(dst, microseconds(mysql.BFixedLengthInt(raw[4:]), scale), scale)
}

// appendTime reads the whole of raw as one signed number, offset by half its range.
func appendTime(dst, raw []byte, scale int) ([]byte, error) {
	n := int64(mysql.BFixedLengthInt(raw)) - 1<<(8*len(raw)-1)
	if n < 0 {
		dst, n = append(dst, '-'), -n
	}
	fractionBits := 8 * (len(raw) - 3)
	return appendClock(dst, uint64(n)>>fractionBits, microseconds(uint64(n)&(1<<fractionBits-1), scale), scale)
}

// microseconds widens a stored fraction, which has two digits for each byte.
func microseconds(fraction uint64, scale int) uint64 {
	return fraction * powersOfTen[maxTimeScale-(scale+1)/2*2]
}

func appendPackedDate(dst []byte, whole uint64) ([]byte, error) {
	date := whole >> clockBits
	return appendCalendar(dst, date>>5/13, date>>5%13, date&31)
}

func appendCalendar(dst []byte, year, month, day uint64) ([]byte, error) {
	if year > 9999 || month > 12 {
		return dst, errDamagedValue
	}
	dst = appendPadded(dst, year, 4)
	return appendTwoDigits(appendTwoDigits(dst, '-', month), '-', day), nil
}

// appendTimeOfDay appends what follows the date of a DATETIME.
func appendTimeOfDay(dst []byte, whole, micros uint64, scale int) ([]byte, error) {
	clock := whole & (1<<clockBits - 1)
	if clock>>12 > 23 {
		return dst, errDamagedValue
	}
	return appendClock(append(dst, ' '), clock, micros, scale)
}

func appendClock(dst []byte, clock, micros uint64, scale int) ([]byte, error) {
	hours, minutes, seconds := clock>>12, clock>>6&63, clock&63
	if hours > 838 || minutes > 59 || seconds > 59 {
		return dst, errDamagedValue
	}
	if hours < 10 {
		dst = append(dst, '0')
	}
	dst = strconv.AppendUint(dst, hours, 10)
	return appendFraction(appendTwoDigits(appendTwoDigits(dst, ':', minutes), ':', seconds), micros, scale)
}

func appendFraction(dst []byte, micros uint64, scale int) ([]byte, error) {
	switch {
	case micros >= powersOfTen[maxTimeScale]:
		return dst, errDamagedValue
	case scale == 0:
		return dst, nil
	default:
		return appendPadded(append(dst, '.'), micros/powersOfTen[maxTimeScale-scale], scale), nil
	}
}

func appendTwoDigits(dst []byte, separator byte, n uint64) []byte {
	return append(dst, separator, byte('0'+n/10), byte('0'+n%10))
}
