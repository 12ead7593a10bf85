package binlog

import "encoding/binary"

// wireReader reads the fields of an event. Past the end it returns zeros and sets short.
type wireReader struct {
	rest  []byte
	short bool
}

func (r *wireReader) take(n uint64) []byte {
	if n > uint64(len(r.rest)) {
		r.rest, r.short = nil, true
		return nil
	}
	taken := r.rest[:n:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *wireReader) uint(size uint64) uint64 { return littleEndian(r.take(size)) }

// packedUint reads a length-encoded integer.
func (r *wireReader) packedUint() uint64 {
	switch first := r.uint(1); first {
	case 0xfc:
		return r.uint(2)
	case 0xfd:
		return r.uint(3)
	case 0xfe:
		return r.uint(8)
	default:
		r.short = r.short || first > 0xfa
		return first
	}
}

func littleEndian(b []byte) (n uint64) {
	if len(b) == 8 {
		return binary.LittleEndian.Uint64(b)
	}
	for i := len(b) - 1; i >= 0; i-- {
		n = n<<8 | uint64(b[i])
	}
	return n
}

func bitmapSize(bits int) int { return (bits + 7) / 8 }

func bitIsSet(bitmap []byte, i int) bool { return bitmap[i>>3]>>(i&7)&1 != 0 }
