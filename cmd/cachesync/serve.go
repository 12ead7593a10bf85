package main

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"runtime/debug"

	"github.com/cachesync/cachesync/internal/status"
	engine "github.com/cachesync/cachesync/sync"
)

// serveStatus serves the status page, metrics and health checks at `listen` until stop is called.
func (a *app) serveStatus(ctx context.Context, daemon *engine.Engine) (stop func(), err error) {
	listener, err := net.Listen("tcp", a.config.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w; set `listen` in %s to a free address", err, a.configPath)
	}
	build, _ := debug.ReadBuildInfo()
	monitor := status.NewMonitor(daemon, cmp.Or(version, build.Main.Version))
	server := status.NewServer(monitor, a.config.Listen, listener.Addr())
	ctx, cancel := context.WithCancel(ctx)
	go monitor.Run(ctx)
	go func() { _ = server.Serve(listener) }() // it ends only when closed
	return func() {
		cancel()
		_ = server.Close()
	}, nil
}
