package main

import (
	"context"
	"log/slog"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/cachesync/cachesync/internal/load"
	"github.com/cachesync/cachesync/internal/testserver"
)

// deleter is plain delete-on-event: it deletes the key of each row in the binlog, once.
type deleter struct {
	mysql  *testserver.MySQL
	syncer *replication.BinlogSyncer
	ended  chan error
}

func startDeleter(ctx context.Context, server *testserver.MySQL, redis *testserver.Redis) (keeper, error) {
	config := replication.BinlogSyncerConfig{
		ServerID: 1<<30 + 1, Host: "127.0.0.1", Port: uint16(server.Port), User: "cdc", Password: "cdc",
		Logger: slog.New(slog.DiscardHandler),
	}
	if server.IsMariaDB() {
		config.Flavor = mysql.MariaDBFlavor
	}
	d := &deleter{mysql: server, syncer: replication.NewBinlogSyncer(config), ended: make(chan error, 1)}
	stream, err := d.syncer.StartSync(mysql.Position{Pos: 4})
	if err != nil {
		d.close()
		return nil, err
	}
	go func() { d.ended <- deleteKeys(ctx, stream, redis) }()
	return d, nil
}

// endID is the row that settle inserts to mark the end of the stream.
const endID int64 = -1

// deleteKeys takes all the events at hand together. If it fell behind, its late deletes would hide the race.
func deleteKeys(ctx context.Context, stream *replication.BinlogStreamer, redis *testserver.Redis) error {
	for {
		first, err := stream.GetEvent(ctx)
		if err != nil {
			return err
		}
		keys := keysOf(append(stream.DumpEvents(), first))
		if len(keys) == 0 {
			continue
		}
		if err := redis.Client.Unlink(ctx, keys...).Err(); err != nil || slices.Contains(keys, load.Key(endID)) {
			return err
		}
	}
}

func keysOf(events []*replication.BinlogEvent) (keys []string) {
	for _, event := range events {
		if changed, ok := event.Event.(*replication.RowsEvent); ok {
			for _, row := range changed.Rows {
				keys = append(keys, load.Key(row[0].(int64)))
			}
		}
	}
	return keys
}

func (d *deleter) settle(ctx context.Context) (int64, error) {
	if _, err := d.mysql.Root.ExecContext(ctx, "INSERT INTO "+database+".items VALUES (?, 1)", endID); err != nil {
		return 0, err
	}
	return 0, <-d.ended
}

func (d *deleter) close() { d.syncer.Close() }
