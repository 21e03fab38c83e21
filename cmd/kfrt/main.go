// Command kfrt inspects, runs, times and rewrites TensorFlow models. See docs/command.md.
package main

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/kfrt/kfrt/status"
)

const (
	exitFailure = 1
	exitUsage   = 2
)

func main() { os.Exit(execute(commandLine(os.Args), os.Stdout, os.Stderr)) }

// usageError is a mistake on the command line.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// execute runs one command line, and returns the exit status.
func execute(args []string, stdout, stderr io.Writer) int {
	root := &cobra.Command{
		Use:           "kfrt",
		Short:         "Run TensorFlow models in pure Go",
		Long:          "Run TensorFlow and ONNX models in pure Go.\n\nMODEL is a SavedModel folder, an ONNX file, a folder of numbered versions, or a GraphDef file.",
		SilenceErrors: true,
		SilenceUsage:  true,
		Version:       version(),
	}
	root.AddCommand(showCommand(), runCommand(), benchCommand(), profileCommand(), optCommand(), serveCommand(), passesCommand(), opsCommand(), versionCommand())
	root.AddCommand(calibrateCommand(), compareCommand())
	root.SetArgs(append([]string{}, args...)) // Given nil, cobra would read os.Args.
	root.SetOut(stdout)
	root.SetErr(stderr)
	if len(args) == 0 {
		fmt.Fprint(stderr, root.UsageString())
		return exitUsage
	}
	// Whatever goes wrong before a command has started is cobra's complaint about the command line.
	started := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := cmd.ValidateFlagGroups()
		started = err == nil
		return err
	}
	cmd, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	if _, isUsage := errors.AsType[usageError](err); isUsage || !started {
		fmt.Fprintf(stderr, "kfrt: %v\nRun '%s --help' for usage.\n", err, cmd.CommandPath())
		return exitUsage
	}
	fmt.Fprintf(stderr, "kfrt: %s\n", escapeControls(status.From(err).Error()))
	return exitFailure
}

// oneModel is the arguments of a command that takes a model.
func oneModel(_ *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("expected one MODEL, got %q", args)
	}
	return nil
}
