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
	if err := l.proxy.Start(); err != nil {
		port.Release()
		return nil, err
	}
	return l, nil
}

// Cut closes every connection, and refuses new ones until Mend.
func (l *Link) Cut() { l.proxy.Stop() }

// Silence drops all that the server sends, and closes nothing until Mend.
func (l *Link) Silence() error { return l.poison("timeout", `{"timeout": 0}`) }

// Delay holds back all that the server sends, until Mend.
func (l *Link) Delay(d time.Duration) error {
	return l.poison("latency", fmt.Sprintf(`{"latency": %d}`, d.Milliseconds()))
}

// Throttle limits what the server sends over each connection, until Mend.
func (l *Link) Throttle(bytesPerSecond int) error {
	return l.poison("bandwidth", fmt.Sprintf(`{"rate": %d}`, bytesPerSecond/1000))
}

func (l *Link) poison(kind, attributes string) error {
	_, err := l.proxy.Toxics.AddToxicJson(strings.NewReader(fmt.Sprintf(`{"type": %q, "attributes": %s}`, kind, attributes)))
	return err
}

// Mend makes the link sound again.
func (l *Link) Mend() error {
	l.proxy.Toxics.ResetToxics(context.Background())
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
