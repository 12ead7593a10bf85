package integration

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/cachesync/cachesync/internal/harness"
)

const (
	caseNullMarker = "__NULL__"
	// caseMisses is how many IDs, from 1, get a null marker if they have no row.
	caseMisses = 20
	// caseGuardSpan is how long after a change the daemon distrusts fills, under caseSettings.
	caseGuardSpan = 450 * time.Millisecond
)

// caseCache is what the runner needs of a cache's settings. Its keys start with its name and a colon.
type caseCache struct {
	Name     string
	OnChange string `yaml:"on_change"`
	Format   string
	Bloom    *struct{}

	filled map[string]string // the truth at the last fill
	sweeps float64           // sweeps_total at the last fill
}

// truth maps the key of each row to its value, as the case's own SELECT spells them.
func (r *caseRun) truth(c *caseCache) map[string]string {
	const noSuchDatabase, noSuchTable = 1049, 1146
	values := map[string]string{}
	rows, err := r.db.QueryContext(r.ctx, r.rowsQuery(c))
	if refusal, ok := errors.AsType[*mysql.MySQLError](err); ok && (refusal.Number == noSuchTable || refusal.Number == noSuchDatabase) {
		return values
	}
	must(r.t, err)
	defer rows.Close()
	for rows.Next() {
		var key, value string
		must(r.t, rows.Scan(&key, &value))
		if c.Format == "hash" {
			value = r.spellHash(r.hashFields(value))
		}
		values[c.Name+":"+key] = value
	}
	must(r.t, rows.Err())
	return values
}

func (r *caseRun) hashFields(object string) (fields map[string]string) {
	must(r.t, json.Unmarshal([]byte(object), &fields))
	return fields
}

func (r *caseRun) spellHash(fields map[string]string) string {
	object, err := json.Marshal(fields)
	must(r.t, err)
	return string(object)
}

// cached returns all that Redis has under the cache's prefix, but for the keys of others.
func (r *caseRun) cached(c *caseCache) map[string]string {
	keys, err := r.redis.Keys(r.ctx, c.Name+":*").Result()
	must(r.t, err)
	keys = slices.DeleteFunc(keys, func(key string) bool { return r.others[key] != "" })
	values := map[string]string{}
	if len(keys) == 0 {
		return values
	}
	texts, err := r.redis.MGet(r.ctx, keys...).Result()
	must(r.t, err)
	for i, key := range keys {
		if text, isString := texts[i].(string); isString {
			values[key] = text
		} else if fields := r.redis.HGetAll(r.ctx, key).Val(); len(fields) > 0 {
			values[key] = r.spellHash(fields)
		}
	}
	return values
}

// fill reads every row and some missing IDs, as a cache-aside application would.
func (r *caseRun) fill() {
	r.stale = false
	time.Sleep(caseGuardSpan)
	pipe := r.redis.Pipeline()
	for _, c := range r.caches {
		c.filled = r.truth(c)
		cached := r.cached(c)
		for key, value := range c.filled {
			switch {
			case cached[key] != "":
			case c.Format == "hash":
				pipe.HSet(r.ctx, key, r.hashFields(value))
				pipe.Expire(r.ctx, key, time.Hour)
			default:
				pipe.Set(r.ctx, key, value, time.Hour)
			}
		}
		for _, key := range harness.Keys(c.Name+":%d", 1, caseMisses) {
			pipe.SetNX(r.ctx, key, caseNullMarker, time.Hour)
		}
		c.sweeps = caseMetric(r.t, r.daemon, "sweeps_total", c.Name)
	}
	_, err := pipe.Exec(r.ctx)
	must(r.t, err)
}

// check waits for the daemon, compares Redis with MySQL, and then tests each claim.
func (r *caseRun) check(claims []string) {
	r.wait()
	changed := false
	for _, c := range r.caches {
		state := caseState{caseCache: c, truth: r.truth(c), cached: r.cached(c)}
		state.swept = caseMetric(r.t, r.daemon, "sweeps_total", c.Name) > c.sweeps
		changed = changed || !maps.Equal(state.truth, c.filled)
		problems := []error{state.stale(), r.filterProblem(c, state.truth)}
		for _, claim := range claims {
			if claim, caches, limited := strings.Cut(claim, "="); !limited || slices.Contains(strings.Split(caches, ","), c.Name) {
				problems = append(problems, state.refute(claim))
			}
		}
		if err := errors.Join(problems...); err != nil {
			r.t.Errorf("cache %s: %v", c.Name, err)
		}
	}
	if !changed && !slices.Contains(claims, "same") {
		r.t.Error("no row has changed since the last fill, so this check proves nothing")
	}
	for key, value := range r.others {
		r.now(r.holds(key, value), r.neverExpires(key))
	}
	if r.stale = true; r.t.Failed() {
		r.t.FailNow()
	}
}

// filterProblem waits until the filter is trusted, as one that is not passes every key.
func (r *caseRun) filterProblem(c *caseCache, truth map[string]string) error {
	if c.Bloom == nil || len(truth) == 0 {
		return nil
	}
	keys := slices.AppendSeq(harness.Keys(c.Name+":%d", 900_000_001, 900_000_005), maps.Keys(truth))
	var rejected []string
	r.eventually(func() (err error) {
		if rejected, err = r.app.Rejected(r.ctx, c.Name, keys); err == nil && len(rejected) == 0 {
			err = fmt.Errorf("the filter of %s rejects nothing", c.Name)
		}
		return err
	})
	for _, key := range rejected {
		if truth[key] != "" {
			return fmt.Errorf("the filter rejects %s, which has a row", key)
		}
	}
	return nil
}

// caseState is one cache at a check.
type caseState struct {
	*caseCache
	truth, cached map[string]string
	swept         bool
}

func (s caseState) stale() error {
	for key, got := range s.cached {
		want, exists := s.truth[key]
		if !exists {
			want = caseNullMarker
		}
		if got != want {
			return fmt.Errorf("%s holds %.300s, want %.300s", key, got, want)
		}
	}
	return nil
}

func (s caseState) refute(claim string) error {
	rewrites := s.OnChange == "refresh" || s.OnChange == "write"
	switch claim {
	case "swept", "unswept":
		if s.swept != (claim == "swept") {
			return fmt.Errorf("it is not %s", claim)
		}
	case "same":
		if !maps.Equal(s.truth, s.filled) {
			return errors.New("its rows have changed")
		}
	case "kept":
		return s.lacks(func(key string) bool { return s.filled[key] == s.truth[key] || rewrites && s.filled[key] != "" })
	case "complete":
		return s.lacks(func(string) bool { return true })
	default:
		return fmt.Errorf("unknown claim %q", claim)
	}
	return nil
}

func (s caseState) lacks(wanted func(key string) bool) error {
	for key := range s.truth {
		if wanted(key) && s.cached[key] == "" {
			return fmt.Errorf("%s is not cached", key)
		}
	}
	return nil
}
