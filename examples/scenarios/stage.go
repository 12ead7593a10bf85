package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cachesync/cachesync/internal/harness"
	"github.com/cachesync/cachesync/internal/testserver"
)

const (
	productCount = 10_000
	startTimeout = 2 * time.Minute
)

// startShop starts a MySQL that counts each user's statements. The application is the user app.
func startShop(ctx context.Context) (*testserver.MySQL, error) {
	mysql, err := testserver.StartMySQL(ctx, testserver.MySQLOptions{GTID: true, Args: []string{"--performance-schema=ON"}})
	if err != nil {
		return nil, err
	}
	_, err = mysql.Root.ExecContext(ctx, `CREATE DATABASE shop;
		CREATE TABLE shop.products (id BIGINT AUTO_INCREMENT PRIMARY KEY, name VARCHAR(100), price DECIMAL(10, 2));
		INSERT INTO shop.products SELECT n, CONCAT('Product ', n), 9.90 FROM `+harness.Sequence(1, productCount)+`;
		CREATE USER app@'%'; GRANT SELECT ON shop.* TO app@'%'`)
	if err != nil {
		mysql.Close()
		return nil, err
	}
	return mysql, nil
}

// stage is one run of a scenario.
type stage struct {
	setting
	mysql *testserver.MySQL
	redis *testserver.Redis
	app   *harness.App // nil without cachesync
}

func perform(ctx context.Context, mysql *testserver.MySQL, sc scenario, withCachesync bool) (outcome, error) {
	redis, err := testserver.StartRedis(ctx, testserver.RedisOptions{})
	if err != nil {
		return outcome{}, err
	}
	defer redis.Close()
	s := &stage{mysql: mysql, redis: redis, setting: setting{MySQL: mysql.Addr, Redis: redis.Addr, Cachesync: withCachesync}}
	if !withCachesync {
		return sc.play(ctx, s)
	}

	if s.app, err = harness.NewApp(); err != nil {
		return outcome{}, err
	}
	defer s.app.Close()
	err = s.app.WriteConfig(fmt.Sprintf(`mysql: {dsn: %q}
		redis: {url: %q}
		caches: [{name: product, table: products, key: "product:{id}", on_change: refresh, columns: [id, name, price], %s}]`,
		mysql.DSN("shop"), redis.URL(), sc.cache))
	if err != nil {
		return outcome{}, err
	}
	startCtx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	daemon, err := s.app.Start(startCtx)
	if err != nil {
		return outcome{}, err
	}
	defer daemon.Kill()
	return sc.play(ctx, s)
}

// queries is how many SELECTs MySQL has run for the application.
func (s *stage) queries(ctx context.Context) (count int, err error) {
	err = s.mysql.Root.QueryRowContext(ctx, `SELECT COALESCE(SUM(count_star), 0)
		FROM performance_schema.events_statements_summary_by_user_by_event_name
		WHERE user = 'app' AND event_name = 'statement/sql/select'`).Scan(&count)
	return count, err
}

// queriesDuring counts the queries that fn causes.
func (s *stage) queriesDuring(ctx context.Context, fn func() error) (int, error) {
	before, err := s.queries(ctx)
	if err == nil {
		err = fn()
	}
	if err != nil {
		return 0, err
	}
	time.Sleep(50 * time.Millisecond) // MySQL counts a statement just after it has answered
	after, err := s.queries(ctx)
	return after - before, err
}

// busiestSecond runs load, and returns the queries in its busiest second and in all.
// A second that was sampled late is scaled to its true length.
func (s *stage) busiestSecond(ctx context.Context, load func() error) (most, total int, err error) {
	began := time.Now()
	first, err := s.queries(ctx)
	loaded := make(chan error, 1)
	go func() { loaded <- load() }()

	for done := false; !done && err == nil; {
		done = len(loaded) > 0
		time.Sleep(time.Second)
		next := time.Now()
		var count int
		count, err = s.queries(ctx)
		most = max(most, int(float64(count-first-total)/time.Since(began).Seconds()))
		total, began = count-first, next
	}
	return most, total, errors.Join(err, <-loaded)
}
