package binlog

import (
	"bytes"
	"encoding/base64"
	"math"
	"strconv"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// appendJSONBDouble appends the shortest digits in the server's notation: plain
// from 1e-15 up to 1e15, and beyond that only while there is a fraction.
func appendJSONBDouble(dst []byte, bits uint64, bare bool) ([]byte, error) {
	f := math.Float64frombits(bits)
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return dst, errDamagedJSON
	}
	abs, whole := math.Abs(f), f == math.Trunc(f)
	if abs == 0 || (abs >= 1e-15 && (abs < 1e15 || !whole)) {
		if dst = strconv.AppendFloat(dst, f, 'f', -1, 64); whole && !bare {
			dst = append(dst, ".0"...)
		}
		return dst, nil
	}
	dst = strconv.AppendFloat(dst, f, 'e', -1, 64)
	if sign := bytes.LastIndexByte(dst, 'e') + 1; dst[sign] == '+' {
		dst = append(dst[:sign], dst[sign+1:]...)
	}
	return dst, nil
}

// appendJSONBOpaque appends a value of an SQL type that JSON does not have.
func appendJSONBOpaque(dst []byte, sqlType byte, content []byte) ([]byte, error) {
	switch sqlType {
	case mysql.MYSQL_TYPE_NEWDECIMAL:
		in := wireReader{rest: content}
		precision, scale := int(in.uint(1)), int(in.uint(1))
		if size, ok := decimalSize(precision, scale); !ok || size != len(in.rest) {
			return dst, errDamagedJSON
		}
		return appendDecimal(dst, in.rest, precision, scale)
	case mysql.MYSQL_TYPE_DATE, mysql.MYSQL_TYPE_TIME, mysql.MYSQL_TYPE_DATETIME, mysql.MYSQL_TYPE_TIMESTAMP:
		if len(content) != 8 {
			return dst, errDamagedJSON
		}
		dst, err := appendJSONBTime(append(dst, '"'), sqlType, int64(littleEndian(content)))
		return append(dst, '"'), err
	case mysql.MYSQL_TYPE_VAR_STRING: // Some versions show it as a string, and others in base64.
		return dst, errUntold
	default:
		return appendJSONBBinary(dst, sqlType, content), nil
	}
}

func appendJSONBTime(dst []byte, sqlType byte, packed int64) ([]byte, error) {
	if sqlType == mysql.MYSQL_TYPE_TIME && packed < 0 {
		dst, packed = append(dst, '-'), -packed
	}
	whole, micros := uint64(packed)>>microsecondBits, uint64(packed)&(1<<microsecondBits-1)
	if sqlType == mysql.MYSQL_TYPE_TIME {
		return appendClock(dst, whole, micros, maxTimeScale)
	}
	dst, err := appendPackedDate(dst, whole)
	if err != nil || sqlType == mysql.MYSQL_TYPE_DATE {
		return dst, err
	}
	return appendTimeOfDay(dst, whole, micros, maxTimeScale)
}

func appendJSONBBinary(dst []byte, sqlType byte, content []byte) []byte {
	const bytesPerLine = 57 // 76 characters
	dst = strconv.AppendUint(append(dst, `"base64:type`...), uint64(sqlType), 10)
	dst = append(dst, ':')
	for ; len(content) > bytesPerLine; content = content[bytesPerLine:] {
		dst = append(base64.StdEncoding.AppendEncode(dst, content[:bytesPerLine]), `\n`...)
	}
	return append(base64.StdEncoding.AppendEncode(dst, content), '"')
}
