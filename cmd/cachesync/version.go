package main

import (
	"cmp"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// version is set by the linker in packaged builds.
var version string

func (a *app) versionCommand() *cobra.Command {
	return a.withJSONFlag(&cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  cachesync version --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			build, _ := debug.ReadBuildInfo()
			number := cmp.Or(version, build.Main.Version)
			a.sayf(cmd, "cachesync %s (%s %s/%s)\n", number, runtime.Version(), runtime.GOOS, runtime.GOARCH)
			return a.emit(cmd, map[string]string{"version": number, "go": runtime.Version(), "os": runtime.GOOS, "arch": runtime.GOARCH})
		},
	})
}
