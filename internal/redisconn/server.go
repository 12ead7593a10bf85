package redisconn

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"

	"github.com/cachesync/cachesync/internal/access"
)

const (
	dialTimeout = time.Second
	// readTimeout is short for the shared client: a lease must be renewed, or known lost, in time.
	readTimeout = 3 * time.Second
	// pinnedTimeout covers a whole batch of writes.
	pinnedTimeout = 10 * time.Second
	// pinnedBuffer is small enough that Redis starts on a batch while the rest is encoded.
	pinnedBuffer = 48 << 10
	// protocol 2 delivers tracking notices as plain messages, and spares a check before each reply.
	protocol = 2
)

// The library would print to standard error what it also returns as errors.
func init() { logging.Disable() }

// Server is a Redis deployment.
type Server struct {
	// Client follows failovers and redirects, and retries. Cache keys are never written through it.
	Client redis.UniversalClient
	Options

	target target

	mu         sync.Mutex
	informants map[string]*redis.Client // by address
	closed     bool
}

// Connect returns a server that has answered and is of the configured mode.
func Connect(ctx context.Context, options Options) (*Server, error) {
	t, err := options.resolve()
	if err != nil {
		return nil, err
	}
	s := &Server{Options: options, target: t, informants: map[string]*redis.Client{}}
	s.Client = s.newClient()
	if err := s.check(ctx); err != nil {
		s.Close()
		return nil, s.explain(err)
	}
	return s, nil
}

func (s *Server) newClient() redis.UniversalClient {
	t := s.target
	switch s.Mode {
	case Sentinel:
		return redis.NewFailoverClient(&redis.FailoverOptions{
			MasterName: t.masterName, SentinelAddrs: t.addrs, SentinelUsername: t.sentinel.username, SentinelPassword: t.sentinel.password,
			Username: t.node.Username, Password: t.node.Password, DB: t.node.DB, Dialer: s.dial, OnConnect: s.leaveUsageAlone, Protocol: protocol,
			DialTimeout: dialTimeout, DialerRetries: 1, MaxRetries: 1, ReadTimeout: readTimeout, ContextTimeoutEnabled: true, DisableIdentity: true,
		})
	case Cluster:
		client := redis.NewClusterClient(&redis.ClusterOptions{
			ClusterSlots: s.clusterSlots, MaxRedirects: 8, MaxRetryBackoff: 50 * time.Millisecond,
			Username: t.node.Username, Password: t.node.Password, Dialer: s.dial, OnConnect: s.leaveUsageAlone, Protocol: protocol,
			DialTimeout: dialTimeout, DialerRetries: 1, ReadTimeout: readTimeout, ContextTimeoutEnabled: true, DisableIdentity: true,
			MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
		})
		client.AddHook(impatience{client})
		return client
	default:
		return redis.NewClient(s.nodeOptions(t.addrs[0]))
	}
}

func (s *Server) nodeOptions(addr string) *redis.Options {
	node := s.target.node
	return &redis.Options{
		Network: node.Network, Addr: addr, Username: node.Username, Password: node.Password, DB: node.DB, Dialer: s.dial, Protocol: protocol,
		DialTimeout: dialTimeout, DialerRetries: 1, MaxRetries: 1, ReadTimeout: readTimeout, ContextTimeoutEnabled: true, DisableIdentity: true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}, OnConnect: s.leaveUsageAlone,
	}
}

// leaveUsageAlone keeps a connection's commands out of the counts by which Redis evicts and warm-up
// ranks. Servers before 7.2 refuse it. A proxy may hang up on any CLIENT command, hence NoTracking.
func (s *Server) leaveUsageAlone(ctx context.Context, conn *redis.Conn) error {
	if s.NoTracking {
		return nil
	}
	if err := conn.Do(ctx, "client", "no-touch", "on").Err(); !Refused(err) {
		return err
	}
	return nil
}

func (s *Server) dial(ctx context.Context, network, addr string) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: dialTimeout}
	if config := s.target.node.TLSConfig; config != nil {
		return (&tls.Dialer{NetDialer: dialer, Config: config}).DialContext(ctx, network, addr)
	}
	return dialer.DialContext(ctx, network, addr)
}

// Pinned returns a client of one master that opens one connection and never another, and repeats
// no command. Whatever is tied to that connection, its order, name and tracking, cannot lapse unseen.
// onConnect, for a connection that touches no key, may be nil.
func (s *Server) Pinned(addr string, onConnect func(context.Context, *redis.Conn) error) *redis.Client {
	options := s.nodeOptions(addr)
	options.MaxRetries, options.PoolSize, options.ConnMaxIdleTime = -1, 1, -1
	if onConnect != nil {
		options.OnConnect = onConnect
	}
	options.ReadTimeout, options.ReadBufferSize, options.WriteBufferSize = pinnedTimeout, pinnedBuffer, pinnedBuffer
	var dialled atomic.Bool
	options.Dialer = func(ctx context.Context, network, addr string) (net.Conn, error) {
		if dialled.Swap(true) {
			return nil, fmt.Errorf("the connection to Redis at %s was lost: %w", addr, net.ErrClosed)
		}
		return s.dial(ctx, network, addr)
	}
	return redis.NewClient(options)
}

// DB is the number of the database.
func (s *Server) DB() int { return s.target.node.DB }

// Close closes the shared client.
func (s *Server) Close() {
	_ = s.Client.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closed = true
	for _, informant := range s.informants {
		_ = informant.Close()
	}
}

func (s *Server) check(ctx context.Context) error {
	if s.Mode != Single {
		if _, err := s.Topology(ctx); err != nil {
			return err
		}
	}
	if err := s.Client.Ping(ctx).Err(); err != nil || s.Mode != Single {
		return err
	}
	info := s.Client.Info(ctx, "server").Val() // proxies and small ACLs refuse it
	for _, mode := range []Mode{Sentinel, Cluster} {
		if strings.Contains(info, "_mode:"+string(mode)) {
			return fmt.Errorf("this server runs in %[1]s mode: set redis.mode: %[1]s, with a URL like %s", mode, exampleURLs[mode])
		}
	}
	return nil
}

func (s *Server) explain(err error) error {
	remedy := ""
	if redis.IsAuthError(err) {
		remedy = "; check the user and password in redis.url"
	} else if _, ok := errors.AsType[net.Error](err); ok {
		remedy = "; check that the server runs, and its address in redis.url"
	} else if Refused(err) {
		remedy = "; check redis.mode, and the user's ACL"
	}
	return fmt.Errorf("cannot use Redis at %s: %w%s", strings.Join(s.target.addrs, ", "), access.Explain("redis", err), remedy)
}

// Refused reports whether err is Redis's own reply, so that the connection is still good.
func Refused(err error) bool {
	_, ok := errors.AsType[redis.Error](err)
	return ok
}

// Unavailable reports whether Redis answered that it cannot serve for now.
func Unavailable(err error) bool {
	return redis.IsLoadingError(err) || redis.IsReadOnlyError(err) || redis.IsClusterDownError(err) || redis.IsMasterDownError(err) ||
		redis.IsNoReplicasError(err) || redis.IsOOMError(err) || redis.IsMaxClientsError(err) || redis.IsTryAgainError(err) ||
		redis.HasErrorPrefix(err, "BUSY") || redis.HasErrorPrefix(err, "MISCONF")
}
