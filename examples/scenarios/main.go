// Command scenarios shows the classic cache failures on throwaway servers, first with plain
// cache-aside code, then with the daemon and package cacheaside. MySQL itself counts the queries.
// It exits 1 if cachesync misses a target.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"strings"

	"github.com/cachesync/cachesync/internal/harness"
)

// scenario is run twice, each time on an empty Redis.
type scenario struct {
	name   string
	title  string
	target string
	cache  string // more settings of the daemon's cache, in YAML
	play   func(context.Context, *stage) (outcome, error)
}

type outcome struct {
	text string
	met  bool // the target
}

func main() {
	only := flag.String("only", "", "run only penetration, stampede, avalanche or outage")
	callers := flag.String("callers", "", "be one process of a stampede, on the servers in this JSON")
	flag.Parse()

	harness.Main("scenarios", func(ctx context.Context) error {
		if *callers != "" {
			return runCallers(ctx, *callers)
		}
		return run(ctx, *only)
	})
}

func run(ctx context.Context, only string) error {
	var chosen []scenario
	for _, s := range scenarios {
		if only == "" || s.name == only {
			chosen = append(chosen, s)
		}
	}
	if len(chosen) == 0 {
		return fmt.Errorf("no scenario is called %q: use penetration, stampede, avalanche or outage", only)
	}
	mysql, err := startShop(ctx)
	if err != nil {
		return err
	}
	defer mysql.Close()

	fmt.Println("| Scenario | Without cachesync | With cachesync | Target |\n|---|---|---|---|")
	var missed []string
	for _, s := range chosen {
		without, err := perform(ctx, mysql, s, false)
		if err != nil {
			return fmt.Errorf("%s, without cachesync: %w", s.title, err)
		}
		with, err := perform(ctx, mysql, s, true)
		if err != nil {
			return fmt.Errorf("%s, with cachesync: %w", s.title, err)
		}
		fmt.Printf("| %s | %s | %s | %s |\n", s.title, without.text, with.text, s.target)
		if !with.met {
			missed = append(missed, s.title)
		}
	}
	if len(missed) > 0 {
		return errors.New("missed the target of: " + strings.Join(missed, "; "))
	}
	return nil
}
