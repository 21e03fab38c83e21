package main

import (
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/kfrt/kfrt"
)

type calibrateFlags struct {
	sampleFlags
	save     string
	maxError float64
}

func calibrateCommand() *cobra.Command {
	var f calibrateFlags
	cmd := &cobra.Command{
		Use:   "calibrate MODEL --samples PATH",
		Short: "Find the ranges with which a model stays in 8 bits from layer to layer",
		Example: "  kfrt calibrate model --samples photos -o model.calibration --max-error 0.05\n" +
			"  kfrt compare model --calibration model.calibration --samples other-photos",
		Args: oneModel,
		RunE: func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) },
	}
	f.register(cmd)
	cmd.Flags().StringVarP(&f.save, "save", "o", "kfrt.calibration", "write the calibration to `FILE`")
	cmd.Flags().Float64Var(&f.maxError, "max-error", 0, "keep the most sensitive layers in float32 until each output's relative error is within `E`")
	return cmd
}

func (f *calibrateFlags) run(cmd *cobra.Command, path string) error {
	if f.calibration != "" || f.precision != "" && f.precision != string(kfrt.Int8) || !(f.maxError >= 0) {
		return usagef("calibrate takes no --calibration, no --precision but int8, and no negative --max-error")
	}
	samples, err := f.samplesFor(cmd, path)
	if err != nil {
		return err
	}
	bar := countingBar{w: cmd.ErrOrStderr()}
	result, err := kfrt.Calibrator{
		Load:      func(options ...kfrt.Option) (*kfrt.Model, error) { return f.load(path, options...) },
		Signature: f.signature, Outputs: f.outputs, Samples: samples, MaxError: f.maxError, Progress: bar.show,
	}.Run(cmd.Context())
	bar.clear()
	if err != nil {
		return err
	}
	err = writeFile(f.save, func(w io.Writer) error {
		_, err := w.Write(result.File)
		return err
	})
	if err != nil {
		return err
	}
	out := newTable(cmd.OutOrStdout())
	out.row("samples", strconv.Itoa(len(samples)))
	out.row("error", fmt.Sprintf("%.3g of float32's outputs, on these samples", result.Error))
	for _, name := range result.Float32Layers {
		out.row("stays float32", name)
	}
	out.row("written", f.save)
	return out.Flush()
}

// samplesFor loads the model just to learn its inputs.
func (f *calibrateFlags) samplesFor(cmd *cobra.Command, path string) ([]kfrt.Inputs, error) {
	files, err := f.sampleFiles()
	if err != nil {
		return nil, err
	}
	defer showProgress(cmd.ErrOrStderr(), "loading", 0)()
	model, err := f.load(path, kfrt.WithLoadContext(cmd.Context()))
	if err != nil {
		return nil, err
	}
	defer model.Close()
	return f.readSamples(cmd.Context(), model, files)
}
