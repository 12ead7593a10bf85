package binlog

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
)

// gtidPatience is how long a server may take to show a transaction that a
// stream has read: a commit in flight, or a replica's last moment of lag.
const gtidPatience = 2 * time.Second

// Resumable returns nil if a stream from p would miss nothing, and an error
// that is ErrPositionLost if it would. Any other error may pass.
func (s *Source) Resumable(ctx context.Context, p Position) error {
	_, err := s.locate(ctx, p)
	return err
}

// locate finds p in this server's log. It prefers the file and offset even
// with GTIDs, since the server finds a set by reading the file from its start.
func (s *Source) locate(ctx context.Context, p Position) (dumpStart, error) {
	vars, err := s.variables(ctx, identityQuery)
	if err != nil {
		return dumpStart{}, err
	}
	if serverIdentity(vars) != s.server {
		return dumpStart{}, errServerChanged
	}
	var hasFile bool
	if p.Server == s.server {
		if hasFile, err = s.holdsFile(ctx, p); err != nil {
			return dumpStart{}, err
		}
	} else if strings.HasPrefix(p.Server, mariaDBPrefix(vars["server_id"])) {
		// A replica cannot have its primary's server_id, so equal GTIDs prove nothing.
		return dumpStart{}, positionLost("it is from another MariaDB server with the same server_id")
	}
	gtids := s.gtidsOf(p)
	switch {
	case hasFile && !p.Seeking:
		return dumpStart{file: p.File, offset: p.Offset}, s.checkNothingPurged(ctx, gtids)
	case gtids != nil:
		return dumpStart{gtids: gtids}, s.checkGTIDs(ctx, gtids)
	case p.Server != s.server:
		return dumpStart{}, positionLost("it is from the server %q, this is %q, and no GTIDs link them", p.Server, s.server)
	case hasFile:
		return dumpStart{}, positionLost("only GTIDs can find it, and they are off")
	default:
		return dumpStart{}, positionLost("%s has been purged", p.File)
	}
}

// holdsFile reports whether p's file is still there. It fails with
// ErrPositionLost if the log has been reset or replaced, after which the
// server's GTIDs name other transactions than they did.
func (s *Source) holdsFile(ctx context.Context, p Position) (bool, error) {
	const reset = "the binlog was reset or the data directory replaced"
	files, err := s.show(ctx, "SHOW BINARY LOGS")
	if err != nil {
		return false, err
	}
	i := slices.IndexFunc(files, func(file map[string]string) bool { return file["Log_name"] == p.File })
	if i < 0 {
		if len(files) > 0 && fileNumber(files[0]["Log_name"]) <= fileNumber(p.File) {
			return false, positionLost("the server has no %s: %s", p.File, reset)
		}
		return false, nil
	}
	if size, err := strconv.ParseUint(files[i]["File_size"], 10, 64); err == nil && size < p.Offset {
		return false, positionLost("%s ends at %d, before %d: %s, or a crash cut it short", p.File, size, p.Offset, reset)
	}
	created, err := s.probe(ctx, dumpStart{file: p.File})
	if errors.Is(err, ErrPositionLost) {
		return false, nil // purged just now
	}
	if err == nil && p.Created != 0 && created != p.Created {
		return false, positionLost("%s is another file of that name: %s", p.File, reset)
	}
	return err == nil, err
}

func (s *Source) checkGTIDs(ctx context.Context, gtids mysql.GTIDSet) error {
	held, err := pollFor(ctx, gtidPatience, func() (bool, error) { return s.holdsGTIDs(ctx, gtids) })
	if err != nil {
		return err
	}
	if !held {
		return positionLost("the server lacks transactions of %s", gtids)
	}
	if s.isMariaDB() { // which tells what it has purged only by refusing
		_, err := s.probe(ctx, dumpStart{gtids: gtids})
		return err
	}
	return s.checkNothingPurged(ctx, gtids)
}

// holdsGTIDs reports whether the server has executed every one of gtids.
func (s *Source) holdsGTIDs(ctx context.Context, gtids mysql.GTIDSet) (bool, error) {
	lastByDomain, ok := gtids.(*mysql.MariadbGTIDSet)
	if !ok {
		executed, err := s.gtidVariable(ctx, "gtid_executed")
		return err == nil && executed.Contain(gtids), err
	}
	// The state has the last GTID of each server in each domain, which a set cannot hold.
	state, err := s.value(ctx, "@@global.gtid_binlog_state")
	if err != nil {
		return false, err
	}
	missing := len(lastByDomain.Sets)
	for text := range strings.SplitSeq(state, ",") {
		held, err := mysql.ParseMariadbGTID(strings.TrimSpace(text))
		if err != nil {
			return false, err
		}
		if ours := lastByDomain.Sets[held.DomainID]; ours != nil && ours.ServerID == held.ServerID && held.Contain(ours) {
			missing--
		}
	}
	return missing == 0, nil
}

// checkNothingPurged also notices a dump that was loaded past the binlog, which
// adds its transactions to gtid_purged.
func (s *Source) checkNothingPurged(ctx context.Context, gtids mysql.GTIDSet) error {
	if gtids == nil || s.isMariaDB() {
		return nil
	}
	purged, err := s.gtidVariable(ctx, "gtid_purged")
	if err == nil && !gtids.Contain(purged) {
		return positionLost("the server has purged transactions that were not read yet")
	}
	return err
}
