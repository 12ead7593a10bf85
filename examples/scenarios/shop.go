package main

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"

	"github.com/cachesync/cachesync/cacheaside"
)

// connections is the size of each process's pools.
const connections = 25

// setting is what a process of the application needs to know.
type setting struct {
	MySQL, Redis string // addresses
	Cachesync    bool
	// QueryTime is added to each query.
	QueryTime time.Duration
	// LoadsPerSecond is cacheaside's rate limit; zero is its default.
	LoadsPerSecond int
}

type product struct {
	ID    int    `json:"id"`
	Name  string `json:"name"`
	Price string `json:"price"`
}

// shop is the application, with either of its two ways to read a product.
type shop struct {
	setting
	db        *sql.DB
	redis     *redis.Client
	products  *cacheaside.Cache[product] // nil without cachesync
	fallbacks atomic.Int64
}

func openShop(at setting) (*shop, error) {
	logging.Disable() // an outage is a scenario here, and no news
	db, err := sql.Open("mysql", "app@tcp("+at.MySQL+")/shop?interpolateParams=true")
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	// Without retries, plain code meets an outage at full speed.
	client := redis.NewClient(&redis.Options{Addr: at.Redis, PoolSize: connections, MaxRetries: -1, DialerRetries: 1})
	s := &shop{setting: at, db: db, redis: client}
	if at.Cachesync {
		s.products, err = cacheaside.New(client, cacheaside.Options[product]{
			Name: "shop", Filter: "product", LoadsPerSecond: at.LoadsPerSecond, Logger: slog.New(slog.DiscardHandler),
			Fallback: func(context.Context, string, error) (product, error) {
				s.fallbacks.Add(1)
				return product{Name: "Back soon"}, nil
			},
		})
	}
	return s, err
}

func (s *shop) close() {
	if s.products != nil {
		s.products.Close()
	}
	_ = s.redis.Close()
	_ = s.db.Close()
}

func keyOf(id int) string { return fmt.Sprint("product:", id) }

// view reads a product, and fails unless it gets the right answer or the fallback.
func (s *shop) view(ctx context.Context, id int) error {
	get := s.getPlainly
	if s.products != nil {
		get = s.getWithCachesync
	}
	p, err := get(ctx, id)
	switch exists := id <= productCount; {
	case !exists && (errors.Is(err, sql.ErrNoRows) || errors.Is(err, cacheaside.ErrNotFound)):
		return nil
	case err == nil && (!exists || p.ID != id && s.fallbacks.Load() == 0):
		return fmt.Errorf("product %d reads as %+v", id, p)
	}
	return err
}

func (s *shop) getWithCachesync(ctx context.Context, id int) (product, error) {
	return s.products.Get(ctx, keyOf(id), func(ctx context.Context) (product, error) { return s.selectProduct(ctx, id) })
}

// getPlainly is textbook cache-aside: no null marker, lock, jitter or limit.
func (s *shop) getPlainly(ctx context.Context, id int) (p product, err error) {
	if text, err := s.redis.Get(ctx, keyOf(id)).Bytes(); err == nil {
		err = json.Unmarshal(text, &p)
		return p, err
	}
	if p, err = s.selectProduct(ctx, id); err == nil {
		text, _ := json.Marshal(p)
		s.redis.Set(ctx, keyOf(id), text, time.Hour)
	}
	return p, err
}

func (s *shop) selectProduct(ctx context.Context, id int) (p product, err error) {
	err = s.db.QueryRowContext(ctx, "SELECT id, name, price FROM products WHERE id = ?", id).Scan(&p.ID, &p.Name, &p.Price)
	time.Sleep(s.QueryTime)
	return p, err
}
