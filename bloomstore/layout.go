// Package bloomstore is the format of a Bloom filter in plain Redis: how it is
// sized, built, extended and tested.
//
// A filter is one or more segments. Each is a Redis string that holds a header
// and then a bitmap, so a segment that was lost and recreated by a later write
// has no header. Beside each segment, in the same Cluster slot, a trust key
// names the build that a caught-up daemon vouches for. A reader may answer
// "absent" only when header and trust key agree. docs/readers.md has the bytes.
package bloomstore

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/bits-and-blooms/bloom/v3"
	"github.com/twmb/murmur3"
)

const (
	// TrustLease is how long readers rely on a filter after the daemon last proved it complete.
	TrustLease = 3 * time.Second
	// HeaderSize is the number of bytes before a segment's bitmap.
	HeaderSize = 24

	magic         = "CSBF"
	formatVersion = 1
	buildOffset   = 16
	// maxSegmentBits keeps a segment small enough to upload in one SET, which swaps it in whole.
	maxSegmentBits = 4 << 20 * 8
	// A filter has small segments, whose upload a change hardly waits for, until there are more than a few
	// to vouch for each second.
	smallSegmentBits = 512 << 10 * 8
	fewSegments      = 32
	// usualHashes is room for the offsets at any error rate that a config allows.
	usualHashes = 32
	maxSegments = 1 << 16
)

// Keys names the Redis keys of one cache's filter.
type Keys struct {
	Name  string // the config's name
	Cache string
}

// Segment is the key of a segment's header and bits.
func (k Keys) Segment(index int) string {
	return "cachesync:" + k.Name + ":bloom:{" + k.Cache + ":" + strconv.Itoa(index) + "}"
}

// Trust is the key that vouches for a segment.
func (k Keys) Trust(index int) string { return k.Segment(index) + ":trust" }

// Layout is what a header says. Every segment of one build has the same header.
type Layout struct {
	Build    int64 // random and positive; tells builds apart
	Segments int
	Bits     uint64 // in each segment
	Hashes   int
}

// NewLayout sizes a new build that holds errorRate up to capacity members.
func NewLayout(capacity uint64, errorRate float64, minSegments int) Layout {
	bits, _ := bloom.EstimateParameters(uint(max(capacity, 1)), errorRate)
	segments := max(minSegments, int((bits+maxSegmentBits-1)/maxSegmentBits), min(int((bits+smallSegmentBits-1)/smallSegmentBits), fewSegments))
	words := (uint64(bits)/uint64(segments) + 63) / 64
	return Layout{
		Build:    1 + rand.Int64N(math.MaxInt64),
		Segments: segments,
		Bits:     max(words, 1) * 64,
		Hashes:   int(math.Ceil(-math.Log2(errorRate))),
	}
}

// ParseHeader reads the start of a segment. It reports false for anything but a header of this format.
func ParseHeader(segment []byte) (Layout, bool) {
	if len(segment) < HeaderSize || string(segment[:4]) != magic || segment[4] != formatVersion {
		return Layout{}, false
	}
	l := Layout{
		Hashes:   int(segment[5]),
		Segments: int(binary.BigEndian.Uint32(segment[8:])),
		Bits:     uint64(binary.BigEndian.Uint32(segment[12:])),
		Build:    int64(binary.BigEndian.Uint64(segment[buildOffset:])),
	}
	valid := l.Build > 0 && l.Hashes > 0 && l.Segments > 0 && l.Segments <= maxSegments &&
		l.Bits > 0 && l.Bits <= maxSegmentBits && l.Bits%8 == 0
	return l, valid
}

// Header is the first HeaderSize bytes of each segment.
func (l Layout) Header() []byte {
	header := append([]byte(magic), formatVersion, byte(l.Hashes), 0, 0)
	header = binary.BigEndian.AppendUint32(header, uint32(l.Segments))
	header = binary.BigEndian.AppendUint32(header, uint32(l.Bits))
	return binary.BigEndian.AppendUint64(header, uint64(l.Build))
}

// TrustValue is what the trust keys hold for this build.
func (l Layout) TrustValue() string { return strconv.FormatInt(l.Build, 10) }

// SegmentSize is the length of each segment in bytes.
func (l Layout) SegmentSize() int { return HeaderSize + int(l.Bits/8) }

// Bytes is the size of all segments.
func (l Layout) Bytes() int { return l.Segments * l.SegmentSize() }

// Locate returns a member's segment, and appends its bit offsets from the start of that segment's string.
// The hashes are those of bloom.Locations, which would allocate for each member.
func (l Layout) Locate(offsets []uint64, member []byte) (segment int, _ []uint64) {
	var h [4]uint64
	h[0], h[1] = murmur3.Sum128(member)
	h[2], h[3] = murmur3.Sum128(append(append(make([]byte, 0, 128), member...), 1))
	for i := range uint64(l.Hashes) {
		offsets = append(offsets, HeaderSize*8+(h[i%2]+i*h[2+(i+i%2)%4/2])%l.Bits)
	}
	return int(uint32(h[0]>>32) % uint32(l.Segments)), offsets
}
