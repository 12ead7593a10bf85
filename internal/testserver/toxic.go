package testserver

import (
	"sync/atomic"
	"time"

	"github.com/Shopify/toxiproxy/v2/toxics"
)

const switchableToxic = "switchable"

func init() { toxics.Register(switchableToxic, new(switchable)) }

// fault is what a link does to the bytes that its server sends. The zero fault passes them on.
type fault struct {
	silent  bool
	delay   time.Duration
	perByte time.Duration
}

// switchable is a link's only toxic, which stays in place for the link's life. Adding or removing one
// under live connections can deadlock toxiproxy: it waits, under a lock, for connections that are stuck
// writing to a client which is frozen or gone.
type switchable struct{ fault atomic.Pointer[fault] }

// GetBufferSize lets chunks queue up, so that their delays overlap.
func (*switchable) GetBufferSize() int { return 64 }

// Pipe serves one connection.
func (s *switchable) Pipe(stub *toxics.ToxicStub) {
	defer stub.Close()
	for chunk := range stub.Input {
		f := s.fault.Load()
		if f.silent {
			continue
		}
		time.Sleep(max(time.Until(chunk.Timestamp.Add(f.delay)), f.perByte*time.Duration(len(chunk.Data))))
		stub.Output <- chunk
	}
}
