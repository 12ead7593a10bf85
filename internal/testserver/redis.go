package testserver

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
)

// RedisOptions picks a server and its settings.
type RedisOptions struct {
	Version string   // "6.2", "7", "8", "valkey" or "kvrocks"; "" is $CACHESYNC_TEST_REDIS, else 8 or a stand-in
	Args    []string // more flags, such as "--maxmemory", "8mb"
	// TLS makes it speak only TLS, also to other servers, and demand a client certificate.
	TLS *Certificates
}

// Redis is one running server. It takes no snapshots by itself: after Kill it restarts from the
// last SAVE or Stop, or empty.
type Redis struct {
	*server
	Client *redis.Client // has no password; outlives restarts
}

// NewRedis is StartRedis for a test: it fails t, and closes the server when t ends.
func NewRedis(t testing.TB, options RedisOptions) *Redis {
	t.Helper()
	return startForTest(t, StartRedis, options)
}

// StartRedis starts an empty server. ctx bounds only the start.
func StartRedis(ctx context.Context, options RedisOptions) (*Redis, error) {
	return startRedis(ctx, options, "", "Ready to accept connections")
}

// startRedis puts config in a file, which Sentinel needs and which CONFIG REWRITE can change.
func startRedis(ctx context.Context, options RedisOptions, config, readyLine string) (*Redis, error) {
	p, err := redisFamily.find(ctx, options.Version)
	if err != nil {
		return nil, err
	}
	clientTLS, err := options.TLS.clientConfig()
	if err != nil {
		return nil, err
	}
	s, err := newServer("redis", p, readyLine)
	if err != nil {
		return nil, err
	}
	r := &Redis{server: s, Client: redis.NewClient(&redis.Options{Addr: s.Addr, Protocol: 2, TLSConfig: clientTLS})}
	file := filepath.Join(s.Dir, "redis.conf")
	if strings.Contains(p.banner, "kvrocks") {
		s.args, config = []string{"-c", file}, "log-dir stdout\nworkers 2\n"+config
	} else {
		s.args = []string{file}
		if config == "" {
			config = "save \"\"\nrepl-diskless-sync-delay 0\n"
		}
	}
	s.args = append(s.args, "--bind", loopback, "--port", strconv.Itoa(s.Port), "--dir", s.Dir)
	if c := options.TLS; c != nil {
		s.args = append(s.args, "--port", "0", "--tls-port", strconv.Itoa(s.Port), "--tls-cluster", "yes", "--tls-replication", "yes",
			"--tls-ca-cert-file", c.CA, "--tls-cert-file", c.ServerCert, "--tls-key-file", c.ServerKey)
	}
	s.args = append(s.args, options.Args...)
	if err = os.WriteFile(file, []byte(config), 0o600); err == nil {
		err = s.start(ctx)
	}
	if err != nil {
		r.Close()
		return nil, err
	}
	return r, nil
}

// URL is the config's redis.url.
func (r *Redis) URL() string { return "redis://" + r.Addr + "/0" }

// Stop saves a snapshot and shuts the server down. It keeps its port.
func (r *Redis) Stop() {
	if r.process != nil {
		_ = r.Client.Save(context.Background()) // Sentinel and Kvrocks have no SAVE, and need none.
	}
	r.server.Stop()
}

// Restart starts the server again on its data and port, after a Stop if it still runs.
func (r *Redis) Restart(ctx context.Context) error {
	r.Stop()
	return r.start(ctx)
}

// Close ends the server and removes its data.
func (r *Redis) Close() {
	_ = r.Client.Close()
	r.close()
}
