package bloomstore

import (
	"context"
	"errors"
	"math"
	"math/bits"
	"slices"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
)

// bytesPerBitWrite is how many bytes Redis takes by SET in the time that it sets one bit by BITFIELD.
const bytesPerBitWrite = 512

// ErrMissing says that Redis holds no whole filter under the keys.
var ErrMissing = errors.New("the filter is missing or incomplete")

// Filter is a whole filter in memory, which knows what Redis's copy lacks.
// It is safe for concurrent use.
type Filter struct {
	Layout
	Keys Keys

	mu       sync.Mutex
	segments []segment
	dirty    []int // segments that have something to send
	setBits  uint64
}

type segment struct {
	data      []byte   // header and bitmap, as in Redis
	published bool     // Redis has it, or will with the next Writes
	whole     bool     // send all of it
	newBits   []uint64 // else send these
}

func (s *segment) has(offset uint64) bool { return s.data[offset/8]&(0x80>>(offset%8)) != 0 }

// Write is one command that brings Redis's copy up to date, or probes it.
type Write struct {
	Key  string
	Args []any
	// Check, if set, must be given the reply, and says whether it is a failure. Otherwise any error is.
	Check func(*redis.Cmd) error
}

// New returns an empty filter. It sends nothing until its segments are published.
func New(keys Keys, layout Layout) *Filter {
	f := &Filter{Layout: layout, Keys: keys, segments: make([]segment, layout.Segments)}
	for i := range f.segments {
		f.segments[i].data = make([]byte, layout.SegmentSize())
		copy(f.segments[i].data, layout.Header())
	}
	return f
}

// ReadLayout reads the first segment's header, or returns ErrMissing.
func ReadLayout(ctx context.Context, client redis.Cmdable, keys Keys) (Layout, error) {
	header, err := client.GetRange(ctx, keys.Segment(0), 0, HeaderSize-1).Bytes()
	if !answered(err) {
		return Layout{}, err
	}
	layout, ok := ParseHeader(header)
	if !ok {
		return Layout{}, ErrMissing
	}
	return layout, nil
}

// Download reads a filter from Redis, trusted or not, or returns ErrMissing.
func Download(ctx context.Context, client redis.Cmdable, keys Keys) (*Filter, error) {
	layout, err := ReadLayout(ctx, client, keys)
	if err != nil {
		return nil, err
	}
	f := &Filter{Layout: layout, Keys: keys, segments: make([]segment, layout.Segments)}
	for i := range f.segments {
		text, err := client.Get(ctx, keys.Segment(i)).Result()
		if !answered(err) {
			return nil, err
		}
		data := []byte(text)
		if found, ok := ParseHeader(data); !ok || found != layout || len(data) != layout.SegmentSize() {
			return nil, ErrMissing
		}
		f.segments[i] = segment{data: data, published: true}
		for _, b := range data[HeaderSize:] {
			f.setBits += uint64(bits.OnesCount8(b))
		}
	}
	return f, nil
}

// answered reports whether Redis told us about the key, if only that it is not a string.
func answered(err error) bool {
	return err == nil || errors.Is(err, redis.Nil) || IsWrongType(err)
}

// IsWrongType reports whether a key holds another type. Kvrocks words that differently for BF commands.
func IsWrongType(err error) bool { return err != nil && strings.Contains(err.Error(), "WRONGTYPE") }

// Add makes member pass.
func (f *Filter) Add(member []byte) {
	index, offsets := f.Locate(make([]uint64, 0, usualHashes), member)
	f.mu.Lock()
	defer f.mu.Unlock()
	f.set(index, offsets)
}

// set sets a member's bits. The caller holds mu.
func (f *Filter) set(index int, offsets []uint64) {
	s := &f.segments[index]
	if s.published && !s.whole {
		f.note(index, offsets)
	}
	data, fresh := s.data, uint64(0)
	for _, offset := range offsets { // without a branch on the bit, which would stall on each cache miss
		old, shift := data[offset/8], 7-offset%8
		data[offset/8] = old | 1<<shift
		fresh += uint64(^old >> shift & 1)
	}
	f.setBits += fresh
}

// note has the next Writes send those of the bits that are not set yet.
func (f *Filter) note(index int, offsets []uint64) {
	s := &f.segments[index]
	for _, offset := range offsets {
		if !s.has(offset) {
			f.markDirty(index)
			s.newBits = append(s.newBits, offset)
		}
	}
	s.whole = len(s.newBits) > max(len(offsets), len(s.data)/bytesPerBitWrite)
}

// Has reports whether member passes.
func (f *Filter) Has(member []byte) bool {
	index, offsets := f.Locate(make([]uint64, 0, usualHashes), member)
	f.mu.Lock()
	defer f.mu.Unlock()
	return !slices.ContainsFunc(offsets, func(offset uint64) bool { return !f.segments[index].has(offset) })
}

// Publish has the next Writes upload a whole segment, and later ones keep it current.
// The filter must hold every member by then.
func (f *Filter) Publish(index int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.markDirty(index)
	f.segments[index].published, f.segments[index].whole = true, true
}

func (f *Filter) markDirty(index int) {
	if s := &f.segments[index]; !s.whole && len(s.newBits) == 0 {
		f.dirty = append(f.dirty, index)
	}
}

// Writes returns what changed since the last call. After a failed write, publish the segment again.
func (f *Filter) Writes() []Write {
	f.mu.Lock()
	defer f.mu.Unlock()
	var writes []Write
	for _, index := range f.dirty {
		s, key := &f.segments[index], f.Keys.Segment(index)
		var args []any
		if s.whole {
			args = []any{"set", key, slices.Clone(s.data)}
		} else {
			args = append(make([]any, 0, 2+4*len(s.newBits)), "bitfield", key)
			for _, offset := range s.newBits {
				args = append(args, "set", "u1", offset, 1)
			}
		}
		writes = append(writes, Write{Key: key, Args: args})
		s.whole, s.newBits = false, s.newBits[:0]
	}
	f.dirty = f.dirty[:0]
	return writes
}

// Probes returns commands whose checks fail unless each segment in Redis is of this build.
func (f *Filter) Probes() []Write {
	header := string(f.Header())
	check := func(reply *redis.Cmd) error {
		if reply.Val() != header {
			return ErrMissing
		}
		return nil
	}
	probes := make([]Write, f.Segments)
	for index := range probes {
		key := f.Keys.Segment(index)
		probes[index] = Write{key, []any{"getrange", key, 0, HeaderSize - 1}, check}
	}
	return probes
}

// ID tells builds apart.
func (f *Filter) ID() int64 { return f.Build }

// Fill is the share of bits that are set.
func (f *Filter) Fill() float64 {
	f.mu.Lock()
	defer f.mu.Unlock()
	return float64(f.setBits) / f.totalBits()
}

// ErrorRate is the share of absent keys that pass at the present fill.
func (f *Filter) ErrorRate() float64 { return math.Pow(f.Fill(), float64(f.Hashes)) }

// Members estimates how many distinct members were added. A saturated filter gives too few.
func (f *Filter) Members() uint64 {
	return uint64(-f.totalBits() / float64(f.Hashes) * math.Log(max(1-f.Fill(), 1/f.totalBits())))
}

func (f *Filter) totalBits() float64 { return float64(f.Bits) * float64(f.Segments) }
