package main

import (
	"context"
	"log/slog"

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

func deleteKeys(ctx context.Context, stream *replication.BinlogStreamer, redis *testserver.Redis) error {
	for {
		event, err := stream.GetEvent(ctx)
		if err != nil {
			return err
		}
		changed, ok := event.Event.(*replication.RowsEvent)
		if !ok {
			continue
		}
		keys := make([]string, len(changed.Rows))
		for i, row := range changed.Rows {
			if row[0] == endID {
				return nil
			}
			keys[i] = load.Key(row[0].(int64))
		}
		if err := redis.Client.Unlink(ctx, keys...).Err(); err != nil {
			return err
		}
	}
}

func (d *deleter) settle(ctx context.Context) (int64, error) {
	if _, err := d.mysql.Root.ExecContext(ctx, "INSERT INTO "+database+".items VALUES (?, 1)", endID); err != nil {
		return 0, err
	}
	return 0, <-d.ended
}

func (d *deleter) close() { d.syncer.Close() }
