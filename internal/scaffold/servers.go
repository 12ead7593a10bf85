package scaffold

import (
	"net/url"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/cachesync/cachesync/internal/redisconn"
)

// The environment variables that stand for passwords in a drafted config.
const (
	MySQLPassword    = "MYSQL_PASSWORD"
	RedisPassword    = "REDIS_PASSWORD"
	sentinelPassword = "REDIS_SENTINEL_PASSWORD"
)

// Servers is how a config names its servers. It holds no password.
type Servers struct {
	DSN, URL  string // as YAML
	RedisMode redisconn.Mode
	Listen    string
	// MySQLPassword and RedisPassword name the variable for each password setting, if one is needed.
	MySQLPassword, RedisPassword string
	// Variables lists all that must be set.
	Variables []string

	database string
}

// NewServers takes the passwords out of the addresses.
func NewServers(dsn *mysql.Config, redis redisconn.Options, listen string) (Servers, error) {
	s := Servers{RedisMode: redis.Mode, Listen: listen, database: dsn.DBName}
	if dsn = dsn.Clone(); dsn.Passwd != "" {
		dsn.Passwd, s.MySQLPassword = "", s.need(MySQLPassword)
	}
	s.DSN = scalar(dsn.FormatDSN())

	if err := redis.Check(); err != nil {
		return s, err
	}
	address, _ := url.Parse(redis.URL) // it passed the check
	query := address.Query()
	login, _ := address.User.Password()
	if login+query.Get("password")+redis.Credentials.Password != "" {
		s.RedisPassword = s.need(RedisPassword)
	}
	ownLogin := login != "" && query.Has("password") // the sentinels' differs from the data nodes'
	if name := address.User.Username(); name != "" || ownLogin {
		address.User = url.User(name)
	} else {
		address.User = nil
	}
	query.Del("password")
	address.RawQuery = strings.ReplaceAll(query.Encode(), "%3A", ":")
	if s.URL = strconv.Quote(address.String()); ownLogin {
		s.URL = strings.Replace(s.URL, "@", ":${"+s.need(sentinelPassword)+"}@", 1)
	}
	return s, nil
}

func (s *Servers) need(variable string) string {
	s.Variables = append(s.Variables, variable)
	return variable
}
