package integration

import (
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/cachesync/cachesync/internal/testserver"
)

// onTerminal starts a command whose output goes to a pseudo-terminal. Calling screen waits for the
// command's end and returns what it printed.
func (e *env) onTerminal(args ...string) (process *testserver.Process, screen func() string) {
	e.t.Helper()
	outer, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	must(e.t, err)
	e.t.Cleanup(func() { _ = outer.Close() })
	fd := int(outer.Fd())
	must(e.t, unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	must(e.t, unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: 24, Col: 120}))
	number, err := unix.IoctlGetInt(fd, unix.TIOCGPTN)
	must(e.t, err)
	inner, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	must(e.t, err)
	defer inner.Close()

	cmd := e.app.Command(args...)
	cmd.Stdout, cmd.Stderr = inner, inner
	process, err = testserver.StartProcess(cmd)
	must(e.t, err)
	e.t.Cleanup(process.Kill)
	printed := make(chan string, 1)
	go func() {
		text, _ := io.ReadAll(outer) // ends with EIO once the command has gone
		printed <- string(text)
	}()
	return process, func() string { return <-printed }
}

func TestLogIsReadableOnATerminal(t *testing.T) {
	t.Parallel()
	e := newShop(t, 1)
	e.configureProducts(warmTop(1, ""))
	daemon, screen := e.onTerminal("run")
	e.eventually(e.holdsProducts(1, 1, "10.00"))
	daemon.Signal(syscall.SIGINT)
	if log := screen(); !strings.Contains(log, "INF") || strings.Contains(log, `"level"`) {
		t.Errorf("want plain lines, got:\n%s", log)
	}
	if state := daemon.Wait(); !state.Success() {
		t.Errorf("after Ctrl-C: %s", state)
	}
}

func TestWarmupShowsProgressOnATerminal(t *testing.T) {
	t.Parallel()
	e := newShop(t, 400)
	e.configureProducts(warmTop(400, ""))
	_, screen := e.onTerminal("warmup", "--rate", "200")
	expectText(t, screen(), "%", "/400")
	e.now(e.holdsProducts(1, 400, "10.00"))
}
