package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"

	"github.com/klauspost/cpuid/v2"
	"github.com/spf13/cobra"

	"github.com/kfrt/kfrt/hostctx"
)

func version() string {
	if build, ok := debug.ReadBuildInfo(); ok && build.Main.Version != "" {
		return build.Main.Version
	}
	return "(devel)"
}

func versionCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Name the version, the CPU and the instruction set in use",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			host, err := hostctx.New(hostctx.Options{})
			if err != nil {
				return err
			}
			defer host.Close()
			out := newTable(cmd.OutOrStdout())
			out.row("kfrt", version())
			out.row("go", fmt.Sprintf("%s %s/%s", runtime.Version(), runtime.GOOS, runtime.GOARCH))
			out.row("cpu", cmp.Or(cpuid.CPU.BrandName, "unknown"))
			out.row("threads", host.Threads())
			out.row("isa", fmt.Sprintf("%s (available: %s)", host.ISA(), strings.Join(hostctx.ISAs(), ", ")))
			return out.Flush()
		},
	}
}
