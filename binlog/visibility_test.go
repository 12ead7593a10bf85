package binlog

import (
	"fmt"
	"time"
)

func testDelayedVisibility(r rig) {
	defer r.exec("SET GLOBAL binlog_group_commit_sync_delay = 0")
	r.expectWaitsOutlast("SET GLOBAL sync_binlog = 0; SET GLOBAL binlog_group_commit_sync_delay = 300000")
}

// testSemiSyncVisibility makes commits wait for a replica that does not exist.
func testSemiSyncVisibility(r rig) {
	role := "master"
	if !r.server.IsMariaDB() {
		if r.server.Version != "5.7" {
			role = "source"
		}
		r.exec(fmt.Sprintf("INSTALL PLUGIN rpl_semi_sync_%s SONAME 'semisync_%[1]s.so'", role))
		defer r.exec("UNINSTALL PLUGIN rpl_semi_sync_" + role)
	}
	set := "SET GLOBAL rpl_semi_sync_" + role
	defer r.exec(set + "_enabled = OFF")
	r.expectWaitsOutlast(fmt.Sprintf("%s_enabled = OFF; %[1]s_wait_point = AFTER_SYNC; %[1]s_timeout = 300; %[1]s_enabled = ON", set))
}

// expectWaitsOutlast checks AwaitVisible and Start against a commit that the
// given settings hold up between the log and the engine.
func (r rig) expectWaitsOutlast(settings string) {
	live := r.follow(r.start())
	for id, wait := range []func() error{
		func() error { return live.source.AwaitVisible(r.ctx(), live.Position(), time.Now()) },
		func() error { _, err := live.source.Start(r.ctx()); return err },
	} {
		r.exec(settings)
		before := live.Position().Offset
		committed := make(chan error, 1)
		go func() {
			_, err := r.server.Root.Exec("INSERT INTO d.w VALUES (?, '')", id)
			committed <- err
		}()
		r.eventually(func() bool { return live.Position().Offset > before })
		succeed(r, wait())
		if err := r.server.Root.QueryRow("SELECT id FROM d.w WHERE id = ?", id).Scan(new(int)); err != nil {
			r.Errorf("wait %d returned before the row was visible: %v", id, err)
		}
		succeed(r, <-committed)
	}
}
