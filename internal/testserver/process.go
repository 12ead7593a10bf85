package testserver

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// Process is a child that does not outlive this process, however that ends.
type Process struct {
	cmd  *exec.Cmd
	done chan struct{}
}

// StartProcess starts cmd in a process group of its own, so that Ctrl-C reaches only its parent,
// which can then stop things in order.
func StartProcess(cmd *exec.Cmd) (*Process, error) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	cancel, err := atExit(`kill -9 "$1"`, strconv.Itoa(cmd.Process.Pid))
	if err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		return nil, err
	}
	p := &Process{cmd: cmd, done: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // Wait reports the outcome.
		cancel()
		close(p.done)
	}()
	return p, nil
}

// PID returns the process ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal sends sig, unless the process has exited.
func (p *Process) Signal(sig os.Signal) { _ = p.cmd.Process.Signal(sig) }

// Done is closed once the process has exited and its output has been copied.
func (p *Process) Done() <-chan struct{} { return p.done }

// Wait blocks until the process has exited. It may be called many times.
func (p *Process) Wait() *os.ProcessState {
	<-p.done
	return p.cmd.ProcessState
}

// Kill ends the process at once, like a crash, and waits for it.
func (p *Process) Kill() {
	p.Signal(syscall.SIGKILL)
	p.Wait()
}

// TempDir makes a directory that is removed by remove, or else when this process ends.
func TempDir(name string) (dir string, remove func(), err error) {
	dir, err = os.MkdirTemp("", "cachesync-"+name+"-")
	if err != nil {
		return "", nil, err
	}
	// The pause lets a server that writes there die first.
	cancel, err := atExit(`sleep 1; rm -rf "$1"`, dir)
	if err != nil {
		_ = os.Remove(dir)
		return "", nil, err
	}
	return dir, func() { _ = os.RemoveAll(dir); cancel() }, nil
}

// atExit runs a shell script when this process ends, even by a panic or SIGKILL: the shell waits
// on a pipe whose other end only we hold. Unlike Linux's parent-death signal, it works on macOS.
func atExit(script, arg string) (cancel func(), err error) {
	shell := exec.Command("/bin/sh", "-c", "read _; "+script, "sh", arg)
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if _, err = shell.StdinPipe(); err == nil {
		err = shell.Start()
	}
	if err != nil {
		return nil, fmt.Errorf("start a clean-up shell: %w", err)
	}
	exited := make(chan struct{})
	go func() { // Waiting also keeps the pipe from the garbage collector, which would close it.
		_ = shell.Wait()
		close(exited)
	}()
	return func() { _ = shell.Process.Kill(); <-exited }, nil
}
