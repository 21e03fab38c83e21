//go:build !libtensorflow

package main

import (
	"github.com/spf13/cobra"

	"github.com/kfrt/kfrt"
)

// foreignFlags set up a second runtime for ops that have no kernel. This build has none.
type foreignFlags struct{}

func (*foreignFlags) register(*cobra.Command) {}

func (*foreignFlags) options() ([]kfrt.Option, error) { return nil, nil }
