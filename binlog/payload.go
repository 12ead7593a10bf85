package binlog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"
	"github.com/klauspost/compress/zstd"
)

// payloadReader unpacks compressed transactions event by event. The library
// would unpack a whole one at once, and a small payload can hold gigabytes.
type payloadReader struct {
	decoder *zstd.Decoder
	packed  bytes.Reader
	limited io.LimitedReader
	header  replication.EventHeader
	event   bytes.Buffer
	active  bool
}

func (r *reader) readPayload(body []byte) error {
	p := &r.payloads
	if p.active {
		return r.damaged(errors.New("a compressed transaction inside another"))
	}
	if err := p.open(body); err != nil {
		return r.damaged(err)
	}
	p.active = true
	defer p.finish()
	for r.ctx.Err() == nil {
		event, err := p.next()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return r.damaged(err)
		}
		if err := r.dispatch(&p.header, event); err != nil {
			return err
		}
	}
	return context.Cause(r.ctx)
}

func (p *payloadReader) open(body []byte) error {
	compression, payload, err := parsePayloadHeader(body)
	if err != nil {
		return err
	}
	p.packed.Reset(payload)
	switch compression {
	case replication.NONE:
		p.limited.R = &p.packed
		return nil
	case replication.ZSTD:
		if p.decoder == nil {
			if p.decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1)); err != nil {
				return err
			}
		}
		p.limited.R = p.decoder
		return p.decoder.Reset(&p.packed)
	default:
		return fmt.Errorf("unknown compression type %d", compression)
	}
}

// next returns the body of the event that it leaves in p.header, or io.EOF.
func (p *payloadReader) next() ([]byte, error) {
	header, err := p.take(replication.EventHeaderSize)
	if len(header) == 0 && errors.Is(err, errShortEvent) {
		return nil, io.EOF
	}
	if err == nil {
		err = p.header.Decode(header)
	}
	if err != nil {
		return nil, err
	}
	return p.take(int64(p.header.EventSize) - replication.EventHeaderSize)
}

// take grows its buffer with the bytes that are there, not those announced.
func (p *payloadReader) take(size int64) ([]byte, error) {
	p.event.Reset()
	p.limited.N = size
	got, err := p.event.ReadFrom(&p.limited)
	if err == nil && got < size {
		err = errShortEvent
	}
	return p.event.Bytes(), err
}

// finish lets go of the payload, and of a buffer that one huge row has grown.
func (p *payloadReader) finish() {
	p.active = false
	p.packed.Reset(nil)
	if p.event.Cap() > heldBytesLimit {
		p.event = bytes.Buffer{}
	}
}

func (p *payloadReader) close() {
	if p.decoder != nil {
		p.decoder.Close()
	}
}

// parsePayloadHeader reads fields of a type, a length and a value, each a
// length-encoded integer, up to the end mark. Types and lengths take one byte.
func parsePayloadHeader(body []byte) (compression uint64, payload []byte, err error) {
	for len(body) > 0 && body[0] != replication.OTW_PAYLOAD_HEADER_END_MARK {
		if len(body) < 2 || len(body) < 2+int(body[1]) {
			return 0, nil, errShortEvent
		}
		end := 2 + int(body[1])
		if body[0] == replication.OTW_PAYLOAD_COMPRESSION_TYPE_FIELD {
			var padded [9]byte
			copy(padded[:], body[2:end])
			compression, _, _ = mysql.LengthEncodedInt(padded[:])
		}
		body = body[end:]
	}
	if len(body) == 0 {
		return 0, nil, errShortEvent
	}
	return compression, body[1:], nil
}
