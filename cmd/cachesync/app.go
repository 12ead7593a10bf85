package main

import (
	"context"
	"os"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/cachesync/cachesync/internal/config"
	"github.com/cachesync/cachesync/internal/mysqlconn"
	"github.com/cachesync/cachesync/internal/redisconn"
	engine "github.com/cachesync/cachesync/sync"
	"github.com/cachesync/cachesync/sync/cache"
	"github.com/cachesync/cachesync/sync/control"
)

// app is what the commands share. The with methods fill it in as far as a command needs.
type app struct {
	configPath string
	json       bool
	config     *config.Config
	redis      *redisconn.Server
	mysql      *mysqlconn.Server
	survey     *cache.Survey
}

type action = func(cmd *cobra.Command, args []string) error

func (a *app) withConfig(next action) action {
	return func(cmd *cobra.Command, args []string) (err error) {
		if a.config == nil {
			if a.config, err = config.Load(a.configPath); err != nil {
				return err
			}
		}
		return next(cmd, args)
	}
}

func (a *app) withRedis(next action) action {
	return a.withConfig(func(cmd *cobra.Command, args []string) (err error) {
		if a.redis, err = redisconn.Connect(cmd.Context(), a.config.Redis); err != nil {
			return err
		}
		defer a.redis.Close()
		return next(cmd, args)
	})
}

// withServers also checks the config against both servers.
func (a *app) withServers(next action) action {
	return a.withRedis(func(cmd *cobra.Command, args []string) (err error) {
		if a.mysql, err = mysqlconn.Connect(cmd.Context(), a.config.MySQL); err != nil {
			return err
		}
		defer a.mysql.Close()
		if a.survey, err = engine.Preflight(cmd.Context(), a.config.Options, a.mysql, a.redis); err != nil {
			return err
		}
		return next(cmd, args)
	})
}

// withLeader runs a step that writes, through the daemon or in its place.
func (a *app) withLeader(ctx context.Context, step func(context.Context, control.Handler) error) error {
	return engine.WithLeader(ctx, a.config.Options, a.redis, newLogger(zerolog.ErrorLevel), step)
}

// caches returns the named caches, or all of them.
func (a *app) caches(names []string) ([]*cache.Bound, error) {
	if len(names) == 0 {
		return a.survey.Caches, nil
	}
	var caches []*cache.Bound
	for _, name := range names {
		if _, err := a.config.Cache(name); err != nil {
			return nil, err
		}
		caches = append(caches, a.survey.Cache(name))
	}
	return caches, nil
}

// request returns a request about one cache.
func request(op control.Op, c *cache.Config) control.Request {
	return control.Request{Op: op, Cache: c.Name, Config: c.Fingerprint()}
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// newLogger writes to standard error: readable on a terminal, and JSON elsewhere.
func newLogger(level zerolog.Level) zerolog.Logger {
	zerolog.TimeFieldFormat, zerolog.DurationFieldFormat = time.RFC3339Nano, zerolog.DurationFormatString
	log := zerolog.New(os.Stderr)
	if isTerminal(os.Stderr) {
		log = log.Output(zerolog.ConsoleWriter{Out: os.Stderr, TimeFormat: time.TimeOnly, NoColor: os.Getenv("NO_COLOR") != ""})
	}
	return log.Level(level).With().Timestamp().Logger()
}
