package main

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"
)

// printf writes a command's result to standard output.
func printf(cmd *cobra.Command, format string, args ...any) {
	_, _ = fmt.Fprintf(cmd.OutOrStdout(), format, args...)
}

// printable quotes a key from Redis or MySQL if it could break a line or steer a terminal.
func printable(key string) string {
	if utf8.ValidString(key) && !strings.ContainsFunc(key, unicode.IsControl) {
		return key
	}
	return strconv.Quote(key)
}

// counted returns "1 key" or "2 keys".
func counted(count int, noun string) string {
	if count != 1 {
		noun += "s"
	}
	return fmt.Sprint(count, " ", noun)
}

// withJSONFlag adds --json to a command that reports through sayf and emit.
func (a *app) withJSONFlag(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&a.json, "json", false, "print one JSON document in place of text")
	return cmd
}

// sayf is printf, unless --json is given.
func (a *app) sayf(cmd *cobra.Command, format string, args ...any) {
	if !a.json {
		printf(cmd, format, args...)
	}
}

// emit prints a command's whole result, if --json is given.
func (a *app) emit(cmd *cobra.Command, result any) error {
	if !a.json {
		return nil
	}
	encoder := json.NewEncoder(cmd.OutOrStdout())
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(result)
}
