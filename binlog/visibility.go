package binlog

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v5"

	"github.com/cachesync/cachesync/internal/pause"
)

const (
	// commitMargin is allowed for an engine to commit what the log already has,
	// where the server does not say when it did.
	commitMargin = 25 * time.Millisecond
	// stalledCommitLimit bounds waits whose end is not certain to come. It is
	// just over the default time that semi-sync waits for a replica.
	stalledCommitLimit = 11 * time.Second
)

// KnowsVisibility reports whether AwaitVisible is exact, as it is on MySQL with
// GTIDs and on MariaDB. Elsewhere it goes by the server's commit delay.
func (s *Source) KnowsVisibility() bool { return s.useGTIDs || s.isMariaDB() }

// Start returns where a first stream starts, once every commit before that
// place is visible: each change is then either seen by SELECT or streamed.
func (s *Source) Start(ctx context.Context) (Position, error) {
	start, err := s.Head(ctx)
	if err != nil {
		return Position{}, err
	}
	seen := time.Now()
	if start.Created, err = s.probe(ctx, dumpStart{file: start.File}); err != nil {
		return Position{}, err
	}
	// In each case the set is read after the offset, so that it holds at least
	// the transactions before the offset.
	switch {
	case s.isMariaDB():
		if start.HasGTIDs = s.useGTIDs; s.useGTIDs {
			start.GTIDs, err = s.value(ctx, "@@global.gtid_binlog_pos")
		}
		if err == nil {
			err = s.awaitSnapshot(ctx, Position{})
		}
	case s.useGTIDs:
		err = s.settleGTIDs(ctx, &start)
	default:
		err = s.awaitCommitDelay(ctx, seen)
	}
	return start, err
}

func (s *Source) settleGTIDs(ctx context.Context, start *Position) error {
	settled, err := s.awaitOwnedGTIDs(ctx)
	if err != nil {
		return err
	}
	executed, err := s.gtidVariable(ctx, "gtid_executed")
	if err != nil {
		return err
	}
	start.GTIDs = executed.String()
	if !settled { // the offset may be past a commit that is still invisible
		start.Seeking, start.Offset = true, firstEventOffset
	}
	return nil
}

// AwaitVisible returns once SELECT sees everything that a stream had read at p:
// a commit reaches the log before it reaches readers. seen is when the commits
// of interest arrived.
func (s *Source) AwaitVisible(ctx context.Context, p Position, seen time.Time) error {
	if s.isMariaDB() {
		return s.awaitSnapshot(ctx, p)
	}
	if gtids := s.gtidsOf(p); gtids != nil {
		return poll(ctx, func() (bool, error) { return s.holdsGTIDs(ctx, gtids) })
	}
	if s.useGTIDs {
		_, err := s.awaitOwnedGTIDs(ctx)
		return err
	}
	return s.awaitCommitDelay(ctx, seen)
}

// awaitSnapshot waits until MariaDB's readers have reached p, or the present
// end of the log if p is not in this server's.
func (s *Source) awaitSnapshot(ctx context.Context, p Position) (err error) {
	if p.Server != s.server {
		if p, err = s.Head(ctx); err != nil {
			return err
		}
	}
	return poll(ctx, func() (bool, error) {
		status, err := s.variables(ctx, "SHOW STATUS LIKE 'binlog_snapshot_%'")
		if err != nil {
			return false, err
		}
		offset, err := strconv.ParseUint(status["binlog_snapshot_position"], 10, 64)
		return !logPlace{fileNumber(status["binlog_snapshot_file"]), offset}.before(p.place()), err
	})
}

// awaitOwnedGTIDs waits for the commits now in flight: a session owns its GTID
// from before it is logged until it is visible. A session that chose its GTID
// owns it for as long as it likes, so this may give up and return false.
func (s *Source) awaitOwnedGTIDs(ctx context.Context) (bool, error) {
	var inFlight []string // such as "17#5": transaction 17, owned by session 5
	return pollFor(ctx, stalledCommitLimit, func() (bool, error) {
		text, err := s.value(ctx, "@@global.gtid_owned")
		owned := strings.FieldsFunc(text, func(r rune) bool { return r == ':' || r == ',' })
		if inFlight == nil {
			inFlight = slices.Clone(owned)
		}
		inFlight = slices.DeleteFunc(inFlight, func(entry string) bool {
			return !strings.Contains(entry, "#") || !slices.Contains(owned, entry)
		})
		return len(inFlight) == 0, err
	})
}

// CommitDelay is how long the server is set to hold a commit between logging it and showing it.
func (s *Source) CommitDelay(ctx context.Context) (time.Duration, error) {
	if s.isMariaDB() { // it waits before logging
		return 0, nil
	}
	text, err := s.value(ctx, "@@global.binlog_group_commit_sync_delay")
	if err != nil {
		return 0, err
	}
	micros, err := strconv.ParseInt(text, 10, 64)
	return time.Duration(micros) * time.Microsecond, err
}

// awaitCommitDelay outwaits what can hold up a logged commit: the delay of the
// group before it and of its own, then a semi-sync replica.
func (s *Source) awaitCommitDelay(ctx context.Context, seen time.Time) error {
	delay, err := s.CommitDelay(ctx)
	if err != nil {
		return err
	}
	if err := pause.For(ctx, time.Until(seen.Add(2*delay+commitMargin))); err != nil {
		return err
	}
	return s.awaitSemiSync(ctx)
}

// awaitSemiSync waits for the sessions that now wait for a replica. A busy
// server always has some, so it also counts those that have finished.
func (s *Source) awaitSemiSync(ctx context.Context) error {
	waiting, finished, err := s.semiSyncCounts(ctx)
	if err != nil || waiting == 0 {
		return err
	}
	target := finished + waiting
	_, err = pollFor(ctx, stalledCommitLimit, func() (bool, error) {
		waiting, finished, err := s.semiSyncCounts(ctx)
		return waiting == 0 || finished >= target, err
	})
	if err != nil {
		return err
	}
	return pause.For(ctx, commitMargin)
}

func (s *Source) semiSyncCounts(ctx context.Context) (waiting, finished uint64, err error) {
	status, err := s.variables(ctx, "SHOW GLOBAL STATUS LIKE 'Rpl_semi_sync_%'")
	for name, value := range status {
		count, _ := strconv.ParseUint(value, 10, 64)
		switch {
		case strings.HasSuffix(name, "_wait_sessions"):
			waiting += count
		case strings.HasSuffix(name, "_yes_tx"), strings.HasSuffix(name, "_no_tx"):
			finished += count
		}
	}
	return waiting, finished, err
}

// poll asks done until it says yes or fails, or ctx ends.
func poll(ctx context.Context, done func() (bool, error)) error {
	_, err := pollFor(ctx, 0, done)
	return err
}

// pollFor is poll that returns false after limit, unless that is 0.
func pollFor(ctx context.Context, limit time.Duration, done func() (bool, error)) (bool, error) {
	notYet := errors.New("not yet")
	pauses := &backoff.ExponentialBackOff{InitialInterval: time.Millisecond, Multiplier: 1.5, MaxInterval: 25 * time.Millisecond}
	ok, err := backoff.Retry(ctx, func() (bool, error) {
		ok, err := done()
		if err == nil && !ok {
			return false, notYet
		}
		return ok, backoff.Permanent(err)
	}, backoff.WithBackOff(pauses), backoff.WithMaxElapsedTime(limit))
	if errors.Is(err, notYet) {
		return false, nil
	}
	return ok, err
}
