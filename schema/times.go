package schema

import (
	"bytes"
	"strconv"
	"time"
)

const zeroDateTime = "0000-00-00 00:00:00"

// cutFraction splits canonical text before its decimal point, if it has one.
func cutFraction(text []byte) (whole, fraction []byte) {
	if point := bytes.IndexByte(text, '.'); point >= 0 {
		return text[:point], text[point:]
	}
	return text, nil
}

// appendWallClock appends a TIMESTAMP as SELECT shows it.
func appendWallClock(dst, epoch []byte, location *time.Location) []byte {
	seconds, fraction := cutFraction(epoch)
	if isZero(epoch) {
		return append(append(dst, zeroDateTime...), fraction...)
	}
	// The RFC 3339 layout has a fast path, three times as quick as time.DateTime.
	start := len(dst)
	dst = time.Unix(digitsValue(seconds), 0).In(location).AppendFormat(dst, time.RFC3339)[:start+len(time.DateTime)]
	dst[start+len(time.DateOnly)] = ' '
	return append(dst, fraction...)
}

// isCalendarDate reports whether text starts with a day that exists.
func isCalendarDate(text []byte) bool {
	year, month, day := splitDate(text)
	return month >= 1 && month <= 12 && day >= 1 && (day <= 28 || day <= daysIn(year, month))
}

// instantOf reads the whole seconds of a TIMESTAMP or DATETIME. It reports
// false for a zero or impossible date.
func instantOf(kind Kind, text []byte, location *time.Location) (t time.Time, fraction []byte, ok bool) {
	whole, fraction := cutFraction(text)
	if kind == KindTimestamp {
		return time.Unix(digitsValue(whole), 0).In(location), fraction, !isZero(text)
	}
	year, month, day := splitDate(whole)
	hour, minute, second := digitsValue(whole[11:13]), digitsValue(whole[14:16]), digitsValue(whole[17:19])
	return time.Date(year, month, day, int(hour), int(minute), int(second), 0, location), fraction, isCalendarDate(whole)
}

func appendRFC3339(dst []byte, t time.Time, fraction []byte) []byte {
	if _, offset := t.Zone(); offset%60 != 0 { // Local mean time has seconds, which RFC 3339 cannot write.
		t = t.UTC()
	}
	var scratch [len(time.RFC3339) + 8]byte
	text := t.AppendFormat(scratch[:0], time.RFC3339)
	offset := bytes.IndexByte(text, 'T') + len("T15:04:05")
	return append(append(append(dst, text[:offset]...), fraction...), text[offset:]...)
}

func appendEpochMillis(dst []byte, t time.Time, fraction []byte) []byte {
	millis := []byte(".000")
	copy(millis, fraction)
	return strconv.AppendInt(dst, t.Unix()*1000+digitsValue(millis[1:]), 10)
}
