package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/cachesync/cachesync/internal/config"
)

// completeCaches offers the config's cache names that are not on the command line yet.
func (a *app) completeCaches(_ *cobra.Command, given []string, typed string) ([]string, cobra.ShellCompDirective) {
	return slices.DeleteFunc(config.CacheNames(a.configPath), func(name string) bool {
		return slices.Contains(given, name) || !strings.HasPrefix(name, typed)
	}), cobra.ShellCompDirectiveNoFileComp
}

// completeOneCache is completeCaches for a first argument only.
func (a *app) completeOneCache(cmd *cobra.Command, given []string, typed string) ([]string, cobra.ShellCompDirective) {
	if len(given) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return a.completeCaches(cmd, given, typed)
}

// setUpCompletion has shells offer files only for the flags that take one.
func setUpCompletion(root *cobra.Command) {
	root.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	_ = root.MarkPersistentFlagFilename("config", "yaml", "yml") // it fails only for an unknown flag
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.Example = "  source <(cachesync completion bash)\n  cachesync completion fish > ~/.config/fish/completions/cachesync.fish"
	}
}
