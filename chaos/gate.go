package main

import (
	"bytes"
	"net"
	"sync"
)

// gate holds up the application's writes to MySQL while it is shut, and lets its reads by.
// One goroutine opens and shuts it.
type gate struct {
	passage sync.RWMutex
	isShut  bool
}

func (g *gate) shut() {
	if !g.isShut {
		g.passage.Lock()
		g.isShut = true
	}
}

func (g *gate) open() {
	if g.isShut {
		g.isShut = false
		g.passage.Unlock()
	}
}

type gatedConn struct {
	net.Conn
	gate *gate
}

func (c gatedConn) Write(data []byte) (int, error) {
	if bytes.Contains(data, []byte("INSERT")) || bytes.Contains(data, []byte("DELETE")) {
		c.gate.passage.RLock()
		defer c.gate.passage.RUnlock()
	}
	return c.Conn.Write(data)
}
