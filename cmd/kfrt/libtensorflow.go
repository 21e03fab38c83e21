//go:build libtensorflow

package main

import (
	"github.com/spf13/cobra"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/libtensorflow"
)

// foreignFlags set up TensorFlow as a second runtime, for ops that have no kernel.
type foreignFlags struct {
	path        string
	permissions libtensorflow.Options
}

func (f *foreignFlags) register(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&f.path, "libtensorflow", "", "run ops that have no kernel on TensorFlow's C library at `PATH`")
	flags.StringSliceVar(&f.permissions.Allow, "allow-op", nil, "let `OPS` that touch files, the network or Python run there too")
	flags.StringArrayVar(&f.permissions.CustomOps, "op-library", nil, "load custom ops from the library at `PATH`; repeat for more")
}

func (f *foreignFlags) options() ([]kfrt.Option, error) {
	if f.path == "" {
		if len(f.permissions.Allow)+len(f.permissions.CustomOps) > 0 {
			return nil, usagef("--allow-op and --op-library need --libtensorflow")
		}
		return nil, nil
	}
	tf, err := libtensorflow.Open(f.path, f.permissions)
	if err != nil {
		return nil, err
	}
	return []kfrt.Option{kfrt.WithKernels(fallback.WithForeignRuntime(tf, nil, nil))}, nil
}
