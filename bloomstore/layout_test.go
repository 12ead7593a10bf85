package bloomstore

import (
	"encoding/hex"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bits-and-blooms/bloom/v3"
)

func TestDocumentedVectors(t *testing.T) {
	text, err := os.ReadFile("../docs/readers.md")
	must(t, err)
	doc := strings.ReplaceAll(string(text), "the\nbuild", "the build")
	header, err := hex.DecodeString(strings.ReplaceAll(regexp.MustCompile("43534246[0-9a-f ]+").FindString(doc), " ", ""))
	must(t, err)
	l, ok := ParseHeader(header)
	if !ok {
		t.Fatalf("the documented header %x is not valid", header)
	}
	keys := Keys{Name: "NAME", Cache: "CACHE"}
	for _, want := range []string{
		fmt.Sprintf("has %d hashes, %d segments, %d bits and the build %s.", l.Hashes, l.Segments, l.Bits, l.TrustValue()),
		fmt.Sprintf("GETRANGE %s 0 %d", keys.Segment(0), HeaderSize-1),
		fmt.Sprintf("GET i64 %d ", buildOffset*8),
		fmt.Sprintf("SET %s 1 EX %.0f", keys.Admitted("KEY"), admitFor.Seconds()),
		strings.Replace(keys.Trust(0), "0", "SEGMENT", 1),
	} {
		if !strings.Contains(doc, want) {
			t.Errorf("the page lacks %q", want)
		}
	}

	vectors := regexp.MustCompile("(?m)^\\| `(.+)` \\| `([0-9a-f ]+)` \\| (\\d+) \\| ([\\d ]+) \\|$").FindAllStringSubmatch(doc, -1)
	if len(vectors) < 5 {
		t.Fatalf("found %d vectors", len(vectors))
	}
	for _, vector := range vectors {
		member := []byte(vector[1])
		if got, want := fmt.Sprint(l.Locate(nil, member)), vector[3]+" ["+vector[4]+"]"; got != want {
			t.Errorf("%s: got %s, documented %s", member, got, want)
		}
		var h [4]uint64
		_, err := fmt.Sscanf(vector[2], "%x %x %x %x", &h[0], &h[1], &h[2], &h[3])
		must(t, err)
		for i, spot := range bloom.Locations(member, 30) {
			if want := h[i%2] + uint64(i)*h[[]int{2, 3, 3, 2}[i%4]]; spot != want {
				t.Errorf("%s: spot %d is %d, by the documented hashes %d", member, i, spot, want)
			}
		}
	}
}

func TestOffsetsAreThoseOfTheBloomLibrary(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	random := rand.New(source)
	for size := range 600 {
		member := make([]byte, size)
		_, _ = source.Read(member)
		l := NewLayout(random.Uint64N(1<<32), 0.5/float64(1+random.IntN(1<<28)), 1+random.IntN(200))
		want := bloom.Locations(member, uint(l.Hashes))
		wantSegment := int(want[0] >> 32 % uint64(l.Segments))
		for i := range want {
			want[i] = HeaderSize*8 + want[i]%l.Bits
		}
		if segment, offsets := l.Locate(nil, member); segment != wantSegment || !slices.Equal(offsets, want) {
			t.Fatalf("%x in %+v: segment %d at %v, want %d at %v", member, l, segment, offsets, wantSegment, want)
		}
	}
}

func TestEveryLayoutSurvivesItsHeader(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 2000 {
		capacity, errorRate, minSegments := random.Uint64N(1<<random.IntN(33)), 0.5/float64(1+random.IntN(1<<random.IntN(29))), 1+random.IntN(200)
		layout := NewLayout(capacity, errorRate, minSegments)
		if parsed, ok := ParseHeader(layout.Header()); !ok || parsed != layout || layout.Segments < minSegments {
			t.Fatalf("%d members at %g in %d segments: %+v reads back as %+v, %t", capacity, errorRate, minSegments, layout, parsed, ok)
		}
	}
}

func TestDamagedHeadersAreRefusedOrSafeToUse(t *testing.T) {
	header := NewLayout(1000, 0.01, 3).Header()
	for size := range HeaderSize {
		if _, ok := ParseHeader(header[:size]); ok {
			t.Errorf("%d bytes passed for a header", size)
		}
	}
	for at := range HeaderSize {
		for value := range 256 {
			damaged := append([]byte(nil), header...)
			damaged[at] = byte(value)
			layout, ok := ParseHeader(damaged)
			if !ok {
				continue
			}
			if at < 5 && damaged[at] != header[at] {
				t.Fatalf("%x passed for this format", damaged)
			}
			if segment, offsets := layout.Locate(nil, []byte("k")); segment >= layout.Segments || offsets[0] >= uint64(layout.SegmentSize())*8 {
				t.Fatalf("%x locates a key outside the filter", damaged)
			}
		}
	}
}

func TestABillionRowsFitInSmallSegments(t *testing.T) {
	const rows, errorRate = 1_000_000_000, 0.001
	layout := NewLayout(rows, errorRate, 1)
	if _, ok := ParseHeader(layout.Header()); !ok || layout.SegmentSize() > HeaderSize+4<<20 {
		t.Fatalf("%+v is unreadable, or has segments of %d bytes", layout, layout.SegmentSize())
	}
	hashes, bits := float64(layout.Hashes), float64(layout.Bits)*float64(layout.Segments)
	if expected := math.Pow(1-math.Exp(-hashes*rows/bits), hashes); expected > 1.01*errorRate {
		t.Errorf("%+v passes %g of absent keys when full", layout, expected)
	}
}
