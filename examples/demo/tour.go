package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/cachesync/cachesync/internal/harness"
)

// These repeat shop.sql and cachesync.yaml.
const (
	productKey   = "product:%d"
	productCount = 100_000
	warmedCount  = 10_000
)

// shop is the running system, as an application sees it.
type shop struct {
	db    *sql.DB
	redis *redis.Client
	app   *harness.App
}

// tour prints only what it has read, and fails if that is not what cachesync promises.
func (s shop) tour(ctx context.Context) error {
	stops := []struct {
		title string
		show  func(context.Context) error
	}{
		{"A change in MySQL reaches Redis", s.showPriceChange},
		{"An insert clears a cached miss", s.showNullMarker},
		{"The Bloom filter rejects IDs that do not exist", s.showFilter},
		{"Warmed keys do not expire together", s.showTTLs},
	}
	for i, stop := range stops {
		fmt.Printf("\n%d. %s\n", i+1, stop.title)
		if err := stop.show(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s shop) showPriceChange(ctx context.Context) error {
	return s.showChange(ctx, "product:42", "UPDATE shop.products SET price = price + 5 WHERE id = 42")
}

func (s shop) showNullMarker(ctx context.Context) error {
	var id int
	if err := s.db.QueryRowContext(ctx, "SELECT MAX(id) + 1 FROM shop.products").Scan(&id); err != nil {
		return err
	}
	key := fmt.Sprintf(productKey, id)
	fmt.Printf("   redis> SET %s __NULL__ EX 3600    (as an application does on finding no row)\n", key)
	if err := s.redis.Set(ctx, key, "__NULL__", time.Hour).Err(); err != nil {
		return err
	}
	return s.showChange(ctx, key, fmt.Sprintf("INSERT INTO shop.products (id, name, price) VALUES (%d, 'Walnut bench', 249)", id))
}

// showChange shows a key before a statement, and again once it differs.
func (s shop) showChange(ctx context.Context, key, statement string) error {
	before, err := s.get(ctx, key)
	if err != nil {
		return err
	}
	fmt.Printf("   redis> GET %s\n          %s\n   mysql> %s\n", key, before, statement)
	if _, err := s.db.ExecContext(ctx, statement); err != nil {
		return err
	}
	committed := time.Now()
	for time.Since(committed) < harness.Patience {
		after, err := s.get(ctx, key)
		if err != nil {
			return err
		}
		if after != before {
			fmt.Printf("   redis> GET %s\n          %s    (%.1f ms after the commit)\n", key, after, time.Since(committed).Seconds()*1000)
			return nil
		}
		time.Sleep(200 * time.Microsecond)
	}
	return fmt.Errorf("%s did not change", key)
}

func (s shop) get(ctx context.Context, key string) (string, error) {
	value, err := s.redis.Get(ctx, key).Result()
	if errors.Is(err, redis.Nil) {
		return "(nil)", nil
	}
	return value, err
}

func (s shop) showFilter(ctx context.Context) error {
	args := []string{"bloom", "test", "product", "product:42", "product:7654321"}
	answers, err := s.app.Output(ctx, args...)
	if err != nil {
		return err
	}
	fmt.Println("   $ cachesync", strings.Join(args, " "))
	for line := range strings.Lines(answers) {
		fmt.Print("     ", line)
	}
	const firstAbsent = 5_000_001
	absent, err := s.app.Rejected(ctx, "product", harness.Keys(productKey, firstAbsent, firstAbsent+productCount-1))
	if err != nil {
		return err
	}
	existing, err := s.app.Rejected(ctx, "product", harness.Keys(productKey, 1, productCount))
	if err != nil {
		return err
	}
	fmt.Printf("   Rejected: %d of %d absent IDs, and %d of %[2]d existing ones.\n", len(absent), productCount, len(existing))
	if len(existing) > 0 || len(absent) < productCount*99/100 {
		return errors.New("the filter's answers are wrong")
	}
	return nil
}

func (s shop) showTTLs(ctx context.Context) error {
	ttls, err := harness.TTLs(ctx, s.redis, harness.Keys(productKey, 1, warmedCount))
	if err != nil {
		return err
	}
	shortest, longest := slices.Min(ttls), slices.Max(ttls)
	if shortest < 0 {
		return errors.New("a hot product is not cached, or has no TTL")
	}
	var counts [10]int
	width := (longest-shortest)/time.Duration(len(counts)) + 1
	for _, ttl := range ttls {
		counts[(ttl-shortest)/width]++
	}
	fmt.Printf("   TTLs of the %d hottest products, with ttl: 1h and jitter: 10m\n", warmedCount)
	for i, count := range counts {
		from := shortest + time.Duration(i)*width
		fmt.Printf("   %2.0f to %2.0f min %5d %s\n", from.Minutes(), (from + width).Minutes(), count, strings.Repeat("#", count/25))
	}
	return nil
}
