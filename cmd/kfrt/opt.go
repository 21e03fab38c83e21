package main

import (
	"bufio"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/hostctx"
	"github.com/kfrt/kfrt/passes"
	"github.com/kfrt/kfrt/tensor"
)

// standardOutput is what --dot means with no file.
const standardOutput = "-"

type optFlags struct {
	modelFlags
	feeds, outputs        []string
	passes, save, dot     string
	print, printAfterEach bool
}

func optCommand() *cobra.Command {
	var f optFlags
	cmd := &cobra.Command{
		Use:   "opt MODEL",
		Short: "Apply passes to a model, and write, print or draw the graph",
		Example: `  kfrt opt model -o frozen.pb
  kfrt opt graph.pb --passes inline,fold-constants --print-after-each
  kfrt opt model --dot | dot -Tsvg > model.svg`,
		Args: oneModel,
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) },
	}
	f.register(cmd)
	flags := cmd.Flags()
	flags.StringVar(&f.passes, "passes", "optimize", "the `PIPELINE` to apply; kfrt passes lists what it can hold")
	flags.StringArrayVar(&f.feeds, "feed", nil, "an input's `NAME`; repeat for more (default: all)")
	flags.StringArrayVar(&f.outputs, "output", nil, "an output's `NAME`; repeat for more (default: all)")
	flags.StringVarP(&f.save, "save", "o", "", "write a GraphDef to `FILE`, as text if that ends in .pbtxt")
	flags.BoolVar(&f.print, "print", false, "print the graph (the default when nothing else is asked for)")
	flags.BoolVar(&f.printAfterEach, "print-after-each", false, "print the graph after each pass")
	flags.StringVar(&f.dot, "dot", "", "draw the graph in Graphviz's language, to standard output or to --dot=`FILE`")
	flags.Lookup("dot").NoOptDefVal = standardOutput
	return cmd
}

func (f *optFlags) run(cmd *cobra.Command, path string) error {
	out := bufio.NewWriter(cmd.OutOrStdout())
	defer out.Flush() // What was printed before an error helps to explain it.
	function, err := f.rewrite(cmd, path, out)
	if err != nil {
		return err
	}
	if f.print || f.save == "" && f.dot == "" && !f.printAfterEach {
		if err := printFunctions(out, function); err != nil {
			return err
		}
	}
	switch f.dot {
	case "":
	case standardOutput:
		err = function.WriteDOT(out)
	default:
		err = writeFile(f.dot, function.WriteDOT)
	}
	if err == nil && f.save != "" {
		err = f.export(cmd.ErrOrStderr(), path, function)
	}
	if err != nil {
		return err
	}
	return out.Flush()
}

func (f *optFlags) rewrite(cmd *cobra.Command, path string, out io.Writer) (*graph.Function, error) {
	defer showProgress(cmd.ErrOrStderr(), "rewriting", 0)()
	pipeline, err := passes.Default().Parse(f.passes)
	if err != nil {
		return nil, err
	}
	options, err := f.options()
	if err != nil {
		return nil, err
	}
	function, err := kfrt.Extract(path, f.signature, f.feeds, f.outputs, options...)
	if err != nil {
		return nil, err
	}
	host, err := hostctx.New(hostctx.Options{})
	if err != nil {
		return nil, err
	}
	defer host.Close()
	config := passes.Config{Environment: &fallback.Environment{Host: host}, Verify: true}
	if config.ArgShapes, err = f.argumentShapes(path, function, options); err != nil {
		return nil, err
	}
	if f.printAfterEach {
		config.AfterPass = func(pass string, function *graph.Function) { fmt.Fprintf(out, "// after %s\n%v\n", pass, function) }
	}
	return function, pipeline.Run(cmd.Context(), function, config)
}

// argumentShapes returns the shapes to which a call's inputs are held, on which the passes rely as at load.
func (f *optFlags) argumentShapes(path string, function *graph.Function, options []kfrt.Option) ([]tensor.PartialShape, error) {
	description, err := kfrt.Inspect(path, options...)
	if err != nil {
		return nil, err
	}
	shapes := make([]tensor.PartialShape, len(function.Args))
	for _, signature := range description.Signatures {
		for i, input := range signature.Inputs {
			switch {
			case signature.Name == "": // Only a GraphDef's placeholders have shapes that count.
				i = slices.IndexFunc(function.Args, func(arg *graph.Node) bool { return arg.Name() == strings.TrimSuffix(input.Name, ":0") })
			case signature.Name != function.Name:
				continue
			}
			if i >= 0 {
				shapes[i] = input.Shape
			}
		}
	}
	return shapes, nil
}

// printFunctions prints a function and all that it can call.
func printFunctions(w io.Writer, main *graph.Function) error {
	seen := map[string]bool{}
	for queue := []*graph.Function{main}; len(queue) > 0; queue = queue[1:] {
		fmt.Fprintln(w, queue[0])
		for _, node := range queue[0].Nodes() {
			for _, reference := range node.Functions() {
				if seen[reference.Name] || !main.Library().Has(reference.Name) {
					continue
				}
				seen[reference.Name] = true
				callee, err := main.Library().Function(reference.Name)
				if err != nil {
					return err
				}
				queue = append(queue, callee)
			}
		}
	}
	return nil
}
