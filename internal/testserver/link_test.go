package testserver

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"
)

// linked returns both ends of a connection through a new link.
func linked(t *testing.T) (link *Link, client, server net.Conn) {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	link = NewLink(t, listener.Addr().String())
	client, err = new(net.Dialer).DialContext(t.Context(), "tcp", link.Addr)
	check(t, err)
	t.Cleanup(func() { _ = client.Close() })
	server, err = listener.Accept()
	check(t, err)
	t.Cleanup(func() { _ = server.Close() })
	return link, client, server
}

func TestLinkChangesWhileAClientDoesNotRead(t *testing.T) {
	t.Parallel()
	link, _, server := linked(t)
	for err := error(nil); !errors.Is(err, os.ErrDeadlineExceeded); { // until every buffer on the way is full
		check(t, err)
		check(t, server.SetWriteDeadline(time.Now().Add(300*time.Millisecond)))
		_, err = server.Write(make([]byte, 64<<10))
	}
	mended := make(chan error, 1)
	go func() {
		link.Delay(time.Millisecond)
		link.Throttle(1000)
		link.Silence()
		mended <- link.Mend()
	}()
	select {
	case err := <-mended:
		check(t, err)
	case <-time.After(30 * time.Second):
		t.Fatal("changing the link waits for the client")
	}
}

func TestSilencedConnectionDeliversNothingAndEndsWhenMended(t *testing.T) {
	t.Parallel()
	link, client, server := linked(t)
	link.Silence()
	_, err := server.Write([]byte("lost"))
	check(t, err)
	check(t, client.SetReadDeadline(time.Now().Add(200*time.Millisecond)))
	if _, err := client.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatalf("a silenced read ended with %v, want a timeout", err)
	}
	check(t, link.Mend())
	check(t, client.SetReadDeadline(time.Now().Add(30*time.Second)))
	if rest, err := io.ReadAll(client); len(rest) > 0 || errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("after mending, the client read %q and %v, want the connection's end", rest, err)
	}
}

func TestSlowLinkHoldsDataBack(t *testing.T) {
	t.Parallel()
	const size, least = 100_000, 200 * time.Millisecond
	for name, slow := range map[string]func(*Link){
		"delay":    func(l *Link) { l.Delay(least) },
		"throttle": func(l *Link) { l.Throttle(size * int(time.Second/least)) },
	} {
		link, client, server := linked(t)
		slow(link)
		start := time.Now()
		_, err := server.Write(make([]byte, size))
		check(t, err)
		_, err = io.ReadFull(client, make([]byte, size))
		check(t, err)
		if took := time.Since(start); took < least {
			t.Errorf("%s: the data came after %v, want at least %v", name, took, least)
		}
	}
}
