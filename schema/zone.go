package schema

import (
	"context"
	"database/sql"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // A container may have no zone files.

	"github.com/cespare/xxhash/v2"
)

// zone is the time zone in which the server shows a TIMESTAMP to our sessions.
type zone struct {
	location    *time.Location // nil if unresolved
	err         error          // why it is unresolved
	fingerprint uint64         // of the zone's rules, whatever it is called
}

// The instants that every server's TIMESTAMP holds in every zone, and the
// distance between those probed: shorter than any season of summer time.
const (
	firstInstant = 24 * 60 * 60
	lastInstant  = math.MaxInt32 - firstInstant
	probeStep    = 20*24*60*60 + 3607
)

// resolveZone finds a location that agrees with the server. Names alone cannot
// be trusted: SYSTEM says nothing, and CST is in China as well as in Chicago.
// Finding none is not an error, since only some caches need a zone.
func resolveZone(ctx context.Context, db *sql.DB, configured string) (zone, error) {
	if configured != "" && loadLocation(configured) == nil {
		return zone{}, fmt.Errorf("mysql.time_zone: %q is not a time zone: write a name such as Europe/Berlin, or an offset such as +08:00", configured)
	}
	var session, system string
	var offset int
	err := db.QueryRowContext(ctx, "SELECT @@session.time_zone, COALESCE(@@system_time_zone, ''), TIMESTAMPDIFF(SECOND, UTC_TIMESTAMP(), NOW())").Scan(&session, &system, &offset)
	if err != nil {
		return zone{}, err
	}
	var grid []int64
	for instant := int64(firstInstant); instant < lastInstant; instant += probeStep {
		grid = append(grid, instant)
	}
	onGrid, err := serverClock(ctx, db, grid)
	if err != nil {
		return zone{}, err
	}
	found := zone{fingerprint: xxhash.Sum64String(strings.Join(onGrid, ","))}
	for _, candidate := range []*time.Location{loadLocation(configured), loadLocation(session), loadLocation(system), time.FixedZone("", offset)} {
		if candidate == nil || !slices.Equal(onGrid, localClock(candidate, grid)) {
			continue
		}
		edges := transitions(candidate)
		onEdges, err := serverClock(ctx, db, edges)
		if err != nil {
			return zone{}, err
		}
		if slices.Equal(onEdges, localClock(candidate, edges)) {
			found.location = candidate
			return found, nil
		}
	}
	problem := fmt.Sprintf("the server's time zone (time_zone %s, system_time_zone %s) cannot be told from its name", session, system)
	if configured != "" {
		problem = fmt.Sprintf("the server (time_zone %s, system_time_zone %s) does not show times as %s does", session, system, configured)
	}
	found.err = fmt.Errorf("%s: set mysql.time_zone to the server's zone, such as Europe/Berlin", problem)
	return found, nil
}

// loadLocation reads a zone's name or an offset such as +08:00, or returns nil.
func loadLocation(name string) *time.Location {
	if t, err := time.Parse("-07:00", name); err == nil {
		_, offset := t.Zone()
		return time.FixedZone(name, offset)
	}
	if location, err := time.LoadLocation(name); err == nil && name != "" {
		return location
	}
	return nil
}

// transitions returns the instants on both sides of each change of a zone's offset.
func transitions(location *time.Location) []int64 {
	instants := []int64{firstInstant}
	for {
		last := instants[len(instants)-1]
		_, end := time.Unix(last, 0).In(location).ZoneBounds()
		if end.Unix() <= last || end.Unix() > lastInstant {
			return instants
		}
		instants = append(instants, end.Unix()-1, end.Unix())
	}
}

func serverClock(ctx context.Context, db *sql.DB, instants []int64) ([]string, error) {
	var query strings.Builder
	for _, instant := range instants {
		fmt.Fprintf(&query, ", FROM_UNIXTIME(%d)", instant)
	}
	var shown string
	err := db.QueryRowContext(ctx, "SELECT CONCAT_WS(','"+query.String()+")").Scan(&shown)
	return strings.Split(shown, ","), err
}

func localClock(location *time.Location, instants []int64) []string {
	shown := make([]string, len(instants))
	for i, instant := range instants {
		shown[i] = time.Unix(instant, 0).In(location).Format(time.DateTime)
	}
	return shown
}

// locate returns the location for a column that needs one.
func (z zone) locate(c *Column) (*time.Location, error) {
	if z.err != nil {
		return nil, fmt.Errorf("column %s needs a time zone, but %w", c.Name, z.err)
	}
	if z.location == nil { // The table was not read from a server.
		return time.UTC, nil
	}
	return z.location, nil
}

// shiftsAfter reports whether a zone changes its offset within d after t.
func shiftsAfter(t time.Time, d time.Duration) bool {
	_, end := t.ZoneBounds()
	return !end.IsZero() && end.Sub(t) <= d
}
