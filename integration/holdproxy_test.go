package integration

import (
	"bytes"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"

	"github.com/cachesync/cachesync/internal/harness"
)

// holdProxy stands between cachesync and MySQL, and holds back the binlog or one query's rows.
type holdProxy struct {
	e     *env
	dumps sync.Map                  // of the *holdLink that read the binlog
	query atomic.Pointer[heldReply] // not yet claimed by a connection
}

// heldReply is bytes that MySQL has sent and cachesync does not get until release.
type heldReply struct {
	e        *env
	text     string // of the query
	caught   chan struct{}
	released chan struct{}
	catch    func()
	release  func()
}

// throughHoldProxy makes the next configure go through a new proxy.
func (e *env) throughHoldProxy() *holdProxy {
	e.t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(e.t, err)
	e.t.Cleanup(func() { _ = listener.Close() })
	e.dsn = strings.Replace(e.dsn, e.mysql.Addr, listener.Addr().String(), 1)
	p := &holdProxy{e: e}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client)
		}
	}()
	return p
}

func (p *holdProxy) newHold(text string) *heldReply {
	h := &heldReply{e: p.e, text: text, caught: make(chan struct{}), released: make(chan struct{})}
	h.catch, h.release = sync.OnceFunc(func() { close(h.caught) }), sync.OnceFunc(func() { close(h.released) })
	p.e.t.Cleanup(h.release)
	return h
}

// holdBinlog holds the binlog streams that are open now. Queries go on.
func (p *holdProxy) holdBinlog() *heldReply {
	h := p.newHold("the binlog")
	for link := range p.dumps.Range {
		link.(*holdLink).held.Store(h)
	}
	return h
}

// holdRows holds the result of the next prepared statement that contains text.
func (p *holdProxy) holdRows(text string) *heldReply {
	h := p.newHold(text)
	p.query.Store(h)
	return h
}

// await returns once MySQL has answered, so that what is committed from now on is not in the answer.
func (h *heldReply) await() {
	h.e.t.Helper()
	select {
	case <-h.caught:
	case <-time.After(harness.Patience):
		h.e.t.Fatalf("cachesync never asked for %s", h.text)
	}
}

func (p *holdProxy) serve(client net.Conn) {
	defer client.Close()
	server, err := net.Dial("tcp", p.e.mysql.Addr)
	if err != nil {
		return
	}
	defer server.Close()
	link := &holdLink{proxy: p, client: client}
	go func() {
		_, _ = io.Copy(link, server)
		_ = client.Close()
	}()
	link.forwardCommands(server)
}

// holdLink is one connection. Writing to it passes a reply on to the client.
type holdLink struct {
	proxy  *holdProxy
	client net.Conn
	held   atomic.Pointer[heldReply]
}

func (l *holdLink) Write(reply []byte) (int, error) {
	if hold := l.held.Load(); hold != nil {
		hold.catch()
		<-hold.released
	}
	return l.client.Write(reply)
}

func (l *holdLink) forwardCommands(server net.Conn) {
	var claimed *heldReply
	for {
		packet, err := readMySQLPacket(l.client)
		if err != nil {
			return
		}
		if startsCommand := packet[3] == 0 && len(packet) > 4; startsCommand {
			switch packet[4] {
			case mysql.COM_BINLOG_DUMP, mysql.COM_BINLOG_DUMP_GTID:
				l.proxy.dumps.Store(l, true)
			case mysql.COM_STMT_PREPARE:
				if h := l.proxy.query.Load(); h != nil && bytes.Contains(packet, []byte(h.text)) && l.proxy.query.CompareAndSwap(h, nil) {
					claimed = h
				}
			case mysql.COM_STMT_EXECUTE:
				l.held.Store(claimed)
			}
		}
		if _, err := server.Write(packet); err != nil {
			return
		}
	}
}

func readMySQLPacket(from io.Reader) ([]byte, error) {
	packet := make([]byte, 4)
	if _, err := io.ReadFull(from, packet); err != nil {
		return nil, err
	}
	packet = append(packet, make([]byte, mysql.FixedLengthInt(packet[:3]))...)
	_, err := io.ReadFull(from, packet[4:])
	return packet, err
}
