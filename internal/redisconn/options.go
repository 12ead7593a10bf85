// Package redisconn connects to Redis, Sentinel or Cluster, and says which master serves which key.
package redisconn

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/internal/access"
)

// Mode is how Redis is deployed.
type Mode string

// The values of redis.mode.
const (
	Single   Mode = "single"
	Sentinel Mode = "sentinel"
	Cluster  Mode = "cluster"
)

var exampleURLs = map[Mode]string{
	Single:   "redis://:password@host:6379/0",
	Sentinel: "redis://sentinel1:26379/0?master_name=mymaster&addr=sentinel2:26379",
	Cluster:  "redis://node1:6379?addr=node2:6379",
}

// Options says where Redis is.
type Options struct {
	URL         string
	Mode        Mode
	Credentials access.Credentials
	// NoTracking keeps CLIENT TRACKING from a proxy that would hang up on it.
	NoTracking bool
}

// target is a parsed URL.
type target struct {
	node       redis.Options // login, database and TLS of the data nodes
	addrs      []string      // the server, the sentinels or some cluster nodes
	masterName string
	sentinel   struct{ username, password string }
}

// Check parses the URL. Its error never quotes the text, which may hold a password.
func (o Options) Check() error {
	_, err := o.parse()
	return err
}

func (o Options) parse() (target, error) {
	var t target
	switch o.Mode {
	case Sentinel:
		parsed, err := redis.ParseFailoverURL(o.URL)
		if err != nil || parsed.MasterName == "" {
			return t, o.badURL(err)
		}
		t.addrs, t.masterName = parsed.SentinelAddrs, parsed.MasterName
		t.sentinel.username, t.sentinel.password = parsed.SentinelUsername, parsed.SentinelPassword
		t.node = redis.Options{DB: parsed.DB, TLSConfig: parsed.TLSConfig, Username: parsed.Username, Password: parsed.Password}
		if parsed.Username == "" && parsed.Password == "" {
			t.node.Username, t.node.Password = parsed.SentinelUsername, parsed.SentinelPassword
		}
	case Cluster:
		parsed, err := redis.ParseClusterURL(o.URL)
		if err != nil {
			return t, o.badURL(err)
		}
		t.addrs = parsed.Addrs
		t.node = redis.Options{TLSConfig: parsed.TLSConfig, Username: parsed.Username, Password: parsed.Password}
	default:
		parsed, err := redis.ParseURL(o.URL)
		if err != nil {
			return t, o.badURL(err)
		}
		t.addrs = []string{parsed.Addr}
		t.node = redis.Options{Network: parsed.Network, DB: parsed.DB, TLSConfig: parsed.TLSConfig, Username: parsed.Username, Password: parsed.Password}
	}
	// An unescaped / ? or # in a password makes the rest of it read as a host, path or query.
	if parsed, _ := url.Parse(o.URL); parsed.User == nil && strings.Contains(parsed.Path+parsed.Fragment, "@") {
		return t, o.badURL(nil)
	}
	return t, nil
}

func (o Options) badURL(cause error) error {
	hint := "percent-encode the password or move it to redis.password"
	if cause != nil && strings.HasPrefix(cause.Error(), "redis: unexpected option") {
		hint = "check the parameters, and redis.mode"
	}
	return fmt.Errorf("not a valid URL for mode %s: write it as %s; %s", o.Mode, exampleURLs[o.Mode], hint)
}

// resolve adds what the credentials' files hold now.
func (o Options) resolve() (target, error) {
	t, err := o.parse()
	if err != nil {
		return t, err
	}
	if t.node.TLSConfig != nil && o.Mode != Single {
		t.node.TLSConfig.ServerName = "" // each node has its own
	}
	var passwordErr, tlsErr error
	t.node.Password, passwordErr = o.Credentials.PasswordOr(t.node.Password)
	t.node.TLSConfig, tlsErr = o.Credentials.TLSOr(t.node.TLSConfig)
	if t.sentinel.username == "" || t.sentinel.username == t.node.Username {
		t.sentinel.password = cmp.Or(t.sentinel.password, t.node.Password)
	}
	return t, errors.Join(passwordErr, tlsErr)
}
