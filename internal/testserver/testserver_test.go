package testserver

import (
	"bufio"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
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

func TestSentinelFailsOver(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	s := NewSentinel(t, RedisOptions{})
	options, err := redis.ParseFailoverURL(s.URL())
	check(t, err)
	client := redis.NewFailoverClient(options)
	defer client.Close()

	master, replica := s.Master(), s.Replica()
	master.Kill()
	check(t, poll(ctx, "a failover", func() (bool, error) { return s.Master() == replica, nil }))
	check(t, poll(ctx, "a write", func() (bool, error) { return client.Set(ctx, "k", 1, 0).Err() == nil, nil }))
	check(t, master.Restart(ctx))
	check(t, replica.Client.Get(ctx, "k").Err())
}

func TestClusterSpreadsKeysAndFailsOver(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	c := NewCluster(t, ClusterOptions{Replicas: true})
	options, err := redis.ParseClusterURL(c.URL())
	check(t, err)
	client := redis.NewClusterClient(options)
	defer client.Close()
	for i := range 100 {
		check(t, client.Set(ctx, fmt.Sprint("k", i), i, 0).Err())
	}
	for _, master := range c.Nodes[:shardCount] {
		if master.Client.DBSize(ctx).Val() == 0 {
			t.Errorf("%s holds none of 100 keys", master.Addr)
		}
	}
	c.Nodes[0].Kill()
	check(t, c.Nodes[shardCount].awaitReply(ctx, "role:master", "INFO", "replication"))
}

func TestServerDiesWithItsParent(t *testing.T) {
	const roleVariable = "TESTSERVER_PARENT"
	if os.Getenv(roleVariable) != "" {
		r := NewRedis(t, RedisOptions{})
		fmt.Println(r.Addr, r.Dir)
		<-r.process.Done()
		return
	}
	t.Parallel()
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), roleVariable+"=1")
	stdout, err := cmd.StdoutPipe()
	check(t, err)
	parent, err := StartProcess(cmd)
	check(t, err)
	defer parent.Kill()
	var addr, dir string
	_, err = fmt.Fscan(bufio.NewReader(stdout), &addr, &dir)
	check(t, err)
	conn, err := net.Dial("tcp", addr)
	check(t, err)
	defer conn.Close()

	parent.Kill()
	check(t, poll(t.Context(), "the directory to go", func() (bool, error) {
		_, err := os.Stat(dir)
		return errors.Is(err, os.ErrNotExist), nil
	}))
	_, _ = conn.Write([]byte("PING\r\n"))
	if _, err := conn.Read(make([]byte, 1)); err == nil {
		t.Error("the server still answers")
	}
}

func TestMissingServerSaysWhatToInstall(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	t.Setenv("HOME", t.TempDir())
	t.Setenv("XDG_CACHE_HOME", "")
	for version, want := range map[string]string{"kvrocks": "install micromamba", "5": "use one of 6.2, 7, 8"} {
		if _, err := redisFamily.search(t.Context(), version); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("version %s: got %v, want %q", version, err, want)
		}
	}
}
