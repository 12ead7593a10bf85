package testserver

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"
)

// Link is a proxy on loopback, through which a server's network can be made to fail.
type Link struct {
	Addr string

	proxy *toxiproxy.Proxy
	toxic *switchable
	port  *Port
}

// NewLink is StartLink for a test: it fails t, and closes the link when t ends.
func NewLink(t testing.TB, upstream string) *Link {
	t.Helper()
	return startForTest(t, StartLink, upstream)
}

// StartLink starts a sound link to the server at upstream.
func StartLink(_ context.Context, upstream string) (*Link, error) {
	port, err := ReservePort()
	if err != nil {
		return nil, err
	}
	owner := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	l := &Link{Addr: port.Addr, proxy: toxiproxy.NewProxy(owner, port.Addr, port.Addr, upstream), port: port}
	if err := l.start(); err != nil {
		port.Release()
		return nil, err
	}
	return l, nil
}

func (l *Link) start() error {
	added, err := l.proxy.Toxics.AddToxicJson(strings.NewReader(fmt.Sprintf(`{"type": %q}`, switchableToxic)))
	if err != nil {
		return err
	}
	l.toxic, _ = added.Toxic.(*switchable)
	l.toxic.fault.Store(&fault{})
	return l.proxy.Start()
}

// Cut closes every connection, and refuses new ones until Mend.
func (l *Link) Cut() { l.proxy.Stop() }

// Silence drops all that the server sends, and closes nothing until Mend.
func (l *Link) Silence() { l.toxic.fault.Store(&fault{silent: true}) }

// Delay holds back all that the server sends, until Mend.
func (l *Link) Delay(d time.Duration) { l.toxic.fault.Store(&fault{delay: d}) }

// Throttle limits what the server sends over each connection, until Mend.
func (l *Link) Throttle(bytesPerSecond int) {
	l.toxic.fault.Store(&fault{perByte: time.Second / time.Duration(bytesPerSecond)})
}

// Mend makes the link sound again. After Silence it closes every connection, since each may have lost bytes.
func (l *Link) Mend() error {
	if l.toxic.fault.Load().silent {
		l.Cut()
	}
	l.toxic.fault.Store(&fault{})
	return l.LeadTo(l.proxy.Upstream)
}

// LeadTo puts a server behind the link's address. If it is another, every connection is closed.
func (l *Link) LeadTo(upstream string) error {
	return l.proxy.Update(&toxiproxy.Proxy{Listen: l.Addr, Upstream: upstream, Enabled: true})
}

// Close ends the link.
func (l *Link) Close() {
	l.Cut()
	l.port.Release()
}
