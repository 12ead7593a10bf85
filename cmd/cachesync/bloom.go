package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/cachesync/cachesync/schema"
	"github.com/cachesync/cachesync/sync/cache"
	"github.com/cachesync/cachesync/sync/control"
)

const maxLineBytes = 64 << 10

func (a *app) bloomCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "bloom", Short: "Test or rebuild a cache's Bloom filter", Args: cobra.NoArgs,
		Example: "  cachesync bloom test product product:42\n  cachesync bloom rebuild product",
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(a.withJSONFlag(&cobra.Command{
		Use:   "test CACHE [KEY...]",
		Short: "Say whether keys may have a row",
		Long: "Prints `maybe KEY` or `absent KEY` for each cache key, given as arguments or one a line on standard input.\n" +
			"It reads Redis as an application would, so every key is `maybe` while no daemon vouches for the filter.",
		Example: "  cachesync bloom test product product:42 product:999999999",
		Args:    cobra.MinimumNArgs(1),
		RunE:    a.withRedis(a.bloomTest),

		ValidArgsFunction: a.completeOneCache,
	}), &cobra.Command{
		Use:     "rebuild CACHE",
		Short:   "Build the filter again from its table",
		Long:    "Builds the filter again, through the daemon if one runs. Every key passes meanwhile.",
		Example: "  cachesync bloom rebuild product",
		Args:    cobra.ExactArgs(1),
		RunE:    a.withServers(a.bloomRebuild),

		ValidArgsFunction: a.completeOneCache,
	})
	return cmd
}

func (a *app) filteredCache(name string) (*cache.Config, error) {
	c, err := a.config.Cache(name)
	if err == nil && c.Bloom == nil {
		return nil, c.Errorf("bloom", "it has no filter: add bloom: {error_rate: 0.001}")
	}
	return c, err
}

func (a *app) bloomTest(cmd *cobra.Command, args []string) error {
	c, err := a.filteredCache(args[0])
	if err != nil {
		return err
	}
	reader, out, warned := c.FilterReader(a.config.Name), &answerWriter{Writer: bufio.NewWriter(cmd.OutOrStdout()), json: a.json}, false
	test := func(keys []string) error {
		absent, err := reader.Absent(cmd.Context(), a.redis.Client, keys)
		if err != nil {
			return err
		}
		for i, key := range keys {
			if !warned && !strings.HasPrefix(key, c.Spec.Key.Prefix()) {
				warned = true
				cmd.PrintErrf("cachesync: %q is no key of this cache; give whole keys, of the form %s\n", key, c.Spec.Key)
			}
			out.add(key, filterAnswers[absent[i]])
		}
		return out.Flush()
	}
	if len(args) > 1 {
		err = test(args[1:])
	} else {
		err = eachBatchOfLines(cmd.InOrStdin(), test)
	}
	if err != nil {
		return err
	}
	return out.finish()
}

// filterAnswers spells whether a key is absent.
var filterAnswers = map[bool]string{false: "maybe", true: "absent"}

// answerWriter prints answers as they come, as lines or as one JSON array. Flush reports a failure to write.
type answerWriter struct {
	*bufio.Writer
	json, begun bool
}

func (w *answerWriter) add(key, answer string) {
	if !w.json {
		_, _ = fmt.Fprintln(w, answer, key)
		return
	}
	separator := ","
	if !w.begun {
		separator, w.begun = "[", true
	}
	_, _ = fmt.Fprintf(w, "%s\n  {\"key\": %s, \"answer\": %q}", separator, schema.AppendJSONString(nil, []byte(key)), answer)
}

func (w *answerWriter) finish() error {
	if w.begun {
		_, _ = w.WriteString("\n]\n")
	} else if w.json {
		_, _ = w.WriteString("[]\n")
	}
	return w.Flush()
}

// eachBatchOfLines calls fn with the lines that are not blank, as soon as no more are at hand.
func eachBatchOfLines(input io.Reader, fn func(lines []string) error) error {
	lines := make(chan string, cache.MaxBatchKeys)
	scanner := bufio.NewScanner(transform.NewReader(input, unicode.BOMOverride(transform.Nop)))
	scanner.Buffer(nil, maxLineBytes)
	go func() {
		defer close(lines)
		for scanner.Scan() {
			if line := strings.TrimSpace(scanner.Text()); line != "" {
				lines <- line
			}
		}
	}()
	for line := range lines {
		batch := []string{line}
		for range len(lines) {
			batch = append(batch, <-lines)
		}
		if err := fn(batch); err != nil {
			return err
		}
	}
	if err := scanner.Err(); err != nil {
		return fmt.Errorf("reading keys, one a line of at most %d bytes: %w", maxLineBytes, err)
	}
	return nil
}

func (a *app) bloomRebuild(cmd *cobra.Command, args []string) error {
	c, err := a.filteredCache(args[0])
	if err != nil {
		return err
	}
	return a.withLeader(cmd.Context(), func(ctx context.Context, leader control.Handler) error {
		reply, err := leader(ctx, request(control.Rebuild, c))
		if err == nil {
			printf(cmd, "%s: filter rebuilt with about %s\n", c.Name, counted(reply.Count, "key"))
		}
		return err
	})
}
