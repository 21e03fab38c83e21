package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/kfrt/kfrt/passes"
)

func passesCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "passes",
		Short: "List the passes and pipelines that --passes takes",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			out := newTable(cmd.OutOrStdout())
			for _, pass := range passes.Default().List() {
				out.row(pass.Name, pass.Summary)
				for _, option := range pass.Options {
					out.row("", fmt.Sprintf("  {%s=%v} %s", option.Name, option.Default, option.Summary))
				}
				if pass.Pipeline != "" {
					out.row("", "  = "+pass.Pipeline)
				}
			}
			out.row()
			out.row("Every model gets: " + passes.Default().Scheduled().String())
			return out.Flush()
		},
	}
}
