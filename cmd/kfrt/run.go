package main

import (
	"context"
	"io"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

type runFlags struct {
	callFlags
	top     uint32
	json    bool
	save    string
	timeout time.Duration
}

// result is one output of a call.
type result struct {
	name  string
	value *tensor.Tensor
}

func runCommand() *cobra.Command {
	var f runFlags
	cmd := &cobra.Command{
		Use:   "run MODEL",
		Short: "Call a model once, and print or save its outputs",
		Example: `  kfrt run examples/digits/model --input image=examples/digits/seven.png --top 3
  kfrt run graph.pb --input 'x=[[1, 2], [3, 4]]' --output y:0 --json
  kfrt run model --inputs in.npz --save out.npz`,
		Args: oneModel,
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) },
	}
	f.register(cmd)
	cmd.Flags().Uint32Var(&f.top, "top", 0, "print only the `K` largest scores of each row, with their indices")
	cmd.Flags().BoolVar(&f.json, "json", false, "print one JSON object, with every value")
	cmd.Flags().StringVar(&f.save, "save", "", "write the outputs to a .npz `FILE`, or a single one to a .npy file")
	cmd.Flags().DurationVar(&f.timeout, "timeout", 0, "give up on loading and calling after this `TIME`, such as 10s")
	return cmd
}

func (f *runFlags) run(cmd *cobra.Command, path string) error {
	if f.timeout > 0 {
		ctx, cancel := context.WithTimeout(cmd.Context(), f.timeout)
		defer cancel()
		cmd.SetContext(ctx)
	}
	c, err := f.prepare(cmd, path, nil)
	if err != nil {
		return err
	}
	defer c.model.Close()
	results, err := f.call(cmd, c)
	if err != nil {
		return err
	}
	if f.save != "" {
		if err := writeFile(f.save, func(w io.Writer) error { return saveResults(w, f.save, results) }); err != nil {
			return err
		}
	}
	switch {
	case f.json:
		return printJSON(cmd.OutOrStdout(), results, int(f.top))
	case f.save == "" || f.top > 0:
		return printResults(cmd.OutOrStdout(), results, int(f.top))
	}
	return nil
}

func (f *runFlags) call(cmd *cobra.Command, c *call) ([]result, error) {
	defer showProgress(cmd.ErrOrStderr(), "running", 0)()
	outputs, err := c.callable.Call(cmd.Context(), c.inputs...)
	if err != nil {
		return nil, err
	}
	results := make([]result, len(outputs))
	for i, info := range c.callable.Outputs() {
		results[i] = result{info.Name, outputs[i]}
		if f.outputs != nil { // as they were spelled
			results[i].name = f.outputs[i]
		}
	}
	return results, nil
}

func saveResults(w io.Writer, path string, results []result) error {
	if filepath.Ext(path) == ".npy" {
		if len(results) != 1 {
			return status.Errorf(status.InvalidArgument, "a .npy file holds one array, not %d: choose one with --output, or save a .npz", len(results))
		}
		return tensor.WriteNPY(w, results[0].value)
	}
	arrays := make(map[string]*tensor.Tensor, len(results))
	for _, r := range results {
		arrays[r.name] = r.value
	}
	return tensor.WriteNPZ(w, arrays)
}
