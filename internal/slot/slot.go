// Package slot computes Redis Cluster's hash slots, which go-redis does not export.
package slot

import (
	"strconv"
	"strings"
	"sync"
)

// Count is the number of hash slots in a Cluster.
const Count = 16384

// Of is a key's slot: CRC-16/XMODEM of its {tag}, or of all of it.
func Of(key string) int {
	if _, rest, ok := strings.Cut(key, "{"); ok {
		if tag, _, ok := strings.Cut(rest, "}"); ok && tag != "" {
			key = tag
		}
	}
	var crc uint16
	for i := range len(key) {
		crc = crc<<8 ^ crcTable[byte(crc>>8)^key[i]]
	}
	return int(crc % Count)
}

var crcTable = func() (table [256]uint16) {
	for i := range table {
		crc := uint16(i) << 8
		for range 8 {
			crc = crc<<1 ^ 0x1021*(crc>>15)
		}
		table[i] = crc
	}
	return table
}()

// Tag returns a hash tag, braces included, that puts a key into a slot. It is the smallest number that does.
func Tag(slot int) string { return tags()[slot] }

var tags = sync.OnceValue(func() []string {
	tags := make([]string, Count)
	for number, left := 0, Count; left > 0; number++ {
		text := strconv.Itoa(number)
		if slot := Of(text); tags[slot] == "" {
			tags[slot] = "{" + text + "}"
			left--
		}
	}
	return tags
})
