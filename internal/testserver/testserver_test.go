package testserver

import (
	"errors"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestReplicaFollowsSourceThatSurvivesACrash(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	source := NewMySQL(t, MySQLOptions{GTID: true})
	_, err := source.Root.Exec("CREATE DATABASE d; CREATE TABLE d.t (id INT PRIMARY KEY); INSERT INTO d.t VALUES (7)")
	check(t, err)
	source.Kill()
	check(t, source.Restart(ctx))

	replica, err := source.StartReplica(ctx)
	check(t, err)
	defer replica.Close()
	check(t, replica.CatchUp(ctx, source))
	check(t, replica.StopReplicating(ctx))
	var id int
	check(t, replica.Root.QueryRow("SELECT id FROM d.t").Scan(&id))
	if id != 7 {
		t.Errorf("the replica holds %d, want 7", id)
	}
}

func TestRedisKeepsDataThroughStopButNotKill(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	r := NewRedis(t, RedisOptions{})
	check(t, r.Client.Set(ctx, "saved", 1, 0).Err())
	check(t, r.Restart(ctx))
	check(t, r.Client.Set(ctx, "unsaved", 1, 0).Err())
	r.Kill()
	check(t, r.Restart(ctx))
	check(t, r.Client.Get(ctx, "saved").Err())
	if err := r.Client.Get(ctx, "unsaved").Err(); !errors.Is(err, redis.Nil) {
		t.Errorf("GET of a key set after the snapshot: %v, want nil", err)
	}
}

func TestFailedStartShowsTheServersLog(t *testing.T) {
	t.Parallel()
	_, err := StartRedis(t.Context(), RedisOptions{Args: []string{"--no-such-setting", "1"}})
	if err == nil || !strings.Contains(err.Error(), "no-such-setting") {
		t.Errorf("got %v, want the server's complaint", err)
	}
}
