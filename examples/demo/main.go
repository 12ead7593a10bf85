// Demo runs cachesync on a throwaway MySQL and Redis, and shows what it does by reading Redis.
package main

import (
	"context"
	"database/sql"
	_ "embed"
	"errors"
	"flag"
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/internal/harness"
	"github.com/cachesync/cachesync/internal/testserver"
)

var (
	//go:embed shop.sql
	shopSQL string
	//go:embed cachesync.yaml
	config string
)

const startTimeout = 2 * time.Minute

func main() {
	stay := flag.Bool("stay", false, "keep everything running after the tour, until Ctrl-C")
	compose := flag.Bool("compose", false, "start nothing, and tour the services of docker-compose.yml")
	flag.Parse()

	harness.Main("demo", func(ctx context.Context) error {
		if *compose {
			return tourCompose(ctx)
		}
		return tourOwnServers(ctx, *stay)
	})
}

func tourOwnServers(ctx context.Context, stay bool) error {
	fmt.Println("Starting a throwaway MySQL and Redis on loopback.")
	mysql, err := testserver.StartMySQL(ctx, testserver.MySQLOptions{GTID: true})
	if err != nil {
		return err
	}
	defer mysql.Close()
	cache, err := testserver.StartRedis(ctx, testserver.RedisOptions{})
	if err != nil {
		return err
	}
	defer cache.Close()

	fmt.Println("Loading a shop of 100,000 products.")
	if _, err := mysql.Root.ExecContext(ctx, shopSQL); err != nil {
		return err
	}
	app, err := configuredApp(mysql.Addr, cache.Addr)
	if err != nil {
		return err
	}
	defer app.Close()

	fmt.Println("Starting `cachesync run`, which builds the filter and warms the cache.")
	startCtx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	daemon, err := app.Start(startCtx)
	if err != nil {
		return err
	}
	err = shop{db: mysql.Root, redis: cache.Client, app: app}.tour(ctx)
	if err == nil && stay {
		printPlayground(mysql, cache, app, daemon)
		<-ctx.Done()
	}
	if err = errors.Join(err, daemon.Stop()); err != nil {
		return fmt.Errorf("%w\nThe daemon's log:\n%s", err, daemon.Log())
	}
	fmt.Println("\nStopping the servers and removing their data.")
	return nil
}

func tourCompose(ctx context.Context) error {
	const mysqlAddr, redisAddr = "mysql:3306", "redis:6379"
	db, err := sql.Open("mysql", "root:demo@tcp("+mysqlAddr+")/")
	if err != nil {
		return err
	}
	defer db.Close()
	client := redis.NewClient(&redis.Options{Addr: redisAddr})
	defer client.Close()
	app, err := configuredApp(mysqlAddr, redisAddr)
	if err != nil {
		return err
	}
	defer app.Close()
	return shop{db: db, redis: client, app: app}.tour(ctx)
}

// configuredApp spells the addresses out, so that the config works from any shell.
func configuredApp(mysqlAddr, redisAddr string) (*harness.App, error) {
	app, err := harness.NewApp()
	if err != nil {
		return nil, err
	}
	if err := app.WriteConfig(strings.NewReplacer("${MYSQL_ADDR}", mysqlAddr, "${REDIS_ADDR}", redisAddr).Replace(config)); err != nil {
		app.Close()
		return nil, err
	}
	return app, nil
}

func printPlayground(mysql *testserver.MySQL, cache *testserver.Redis, app *harness.App, daemon *harness.Daemon) {
	fmt.Printf(`
Everything stays up until you press Ctrl-C. From another terminal:

  MySQL        mysql -h 127.0.0.1 -P %d -u root shop
  Redis        redis-cli -p %d GET product:42
  Commands     bin/cachesync verify --config %s
  Status page  %s
  Log          tail -f %s
`, mysql.Port, cache.Port, app.ConfigPath(), daemon.URL, daemon.LogPath)
}
