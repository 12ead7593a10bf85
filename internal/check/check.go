// Package check finds all that would stop the daemon or weaken it, each with its remedy. It writes nothing.
package check

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/cachesync/cachesync/internal/mysqlconn"
	"github.com/cachesync/cachesync/internal/redisconn"
	engine "github.com/cachesync/cachesync/sync"
	"github.com/cachesync/cachesync/sync/cache"
)

// Level is how much a finding matters.
type Level string

// The levels.
const (
	OK      Level = "ok"
	Warning Level = "warning" // the daemon runs, at a cost or a risk
	Error   Level = "error"   // the daemon cannot do its job
)

// Finding is one result. The message of a problem includes its remedy.
type Finding struct {
	Level   Level  `json:"level"`
	Message string `json:"message"`
}

// Findings are in the order in which they were made, without repeats.
type Findings []Finding

// Messages returns those of one level.
func (f Findings) Messages(level Level) []string {
	var messages []string
	for _, finding := range f {
		if finding.Level == level {
			messages = append(messages, finding.Message)
		}
	}
	return messages
}

func (f *Findings) addf(level Level, format string, args ...any) {
	f.add(level, fmt.Errorf(format, args...))
}

// add makes a finding of each error that is joined in err, which may be nil.
func (f *Findings) add(level Level, err error) {
	if err == nil {
		return
	}
	if joined, ok := err.(interface{ Unwrap() []error }); ok && errors.Join(joined.Unwrap()...).Error() == err.Error() {
		for _, part := range joined.Unwrap() {
			f.add(level, part)
		}
	} else if !slices.ContainsFunc(*f, func(earlier Finding) bool { return earlier.Message == err.Error() }) {
		*f = append(*f, Finding{level, err.Error()})
	}
}

// checker is one run of the checks. A server that cannot be reached is nil.
type checker struct {
	Findings
	options engine.Options
	mysql   *mysqlconn.Server
	redis   *redisconn.Server
}

func connect(ctx context.Context, options engine.Options) *checker {
	c := &checker{options: options}
	var err error
	c.mysql, err = mysqlconn.Connect(ctx, options.MySQL)
	c.add(Error, err)
	c.redis, err = redisconn.Connect(ctx, options.Redis)
	c.add(Error, err)
	return c
}

func (c *checker) close() {
	if c.mysql != nil {
		c.mysql.Close()
	}
	if c.redis != nil {
		c.redis.Close()
	}
}

// All runs every check that the reachable servers allow, and compares up to sample cached values of each cache.
func All(ctx context.Context, options engine.Options, sample int) Findings {
	c := connect(ctx, options)
	defer c.close()
	if c.redis != nil {
		c.eachMaster(ctx, c.checkMemory, c.checkPermissions, c.checkTracking)
	}
	if c.mysql == nil {
		return c.Findings
	}
	survey, err := engine.Preflight(ctx, options, c.mysql, c.redis)
	if c.add(Error, err); survey == nil && c.redis != nil { // Redis may be what failed
		survey, err = engine.Preflight(ctx, options, c.mysql, nil)
		c.add(Error, err)
	}
	c.checkBinlog(ctx)
	if survey == nil {
		return c.Findings
	}
	c.checkCascades(survey)
	for _, bound := range survey.Caches {
		if bound.Problem != nil {
			c.checkBroken(survey, bound)
			continue
		}
		c.checkCache(ctx, bound)
		if c.redis != nil && sample > 0 {
			c.checkSample(ctx, bound, sample)
		}
	}
	return c.Findings
}

// Warnings returns those of All that a daemon does not come upon by itself. It reads no rows and no cached values.
func Warnings(ctx context.Context, options engine.Options) []string {
	c := connect(ctx, options)
	defer c.close()
	if c.redis != nil {
		c.eachMaster(ctx, c.checkMemory)
	}
	if c.mysql != nil {
		c.checkBinlog(ctx)
		if survey, err := cache.TakeSurvey(ctx, c.mysql.Catalog, options.Caches, cache.Prior{}); err == nil {
			c.checkCascades(survey)
			for _, bound := range survey.Caches {
				c.checkCache(ctx, bound)
			}
		}
	}
	return c.Messages(Warning)
}
