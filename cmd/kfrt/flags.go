package main

import (
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/kfrt/kfrt"
)

// modelFlags choose what part of a model is meant.
type modelFlags struct {
	tags      []string
	signature string
	initNodes []string
	foreign   foreignFlags
}

func (f *modelFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&f.tags, "tags", nil, "the meta graph's `TAGS`, with commas (default: the only one, or serve); '' is the one with none")
	cmd.Flags().StringVar(&f.signature, "signature", "", "the signature's `NAME` (default: the only one, or serving_default)")
	cmd.Flags().StringArrayVar(&f.initNodes, "init", nil, "a `NODE` to run once after loading, such as init_all_tables; repeat for more")
	f.foreign.register(cmd)
}

func (f *modelFlags) options() ([]kfrt.Option, error) {
	options, err := f.foreign.options()
	if f.signature != "" {
		options = append(options, kfrt.WithSignatures(f.signature))
	}
	return append(options, kfrt.WithTags(f.chosenTags()...), kfrt.WithInitNodes(f.initNodes...)), err
}

// chosenTags tells an empty --tags, which asks for the meta graph with no tags, from none.
func (f *modelFlags) chosenTags() []string {
	if f.tags != nil && len(f.tags) == 0 {
		return []string{""}
	}
	return f.tags
}

// callFlags are shared by the commands that call a model.
type callFlags struct {
	modelFlags
	inputs      inputFlags
	outputs     []string
	threads     uint16
	isa, passes string
	noOptimize  bool
	exactMath   bool
	precision   string
	calibration string
	followLinks bool
	files       string
}

func (f *callFlags) register(cmd *cobra.Command) {
	f.modelFlags.register(cmd)
	f.inputs.register(cmd)
	flags := cmd.Flags()
	flags.StringArrayVar(&f.outputs, "output", nil, "an output's `NAME`; repeat for more (default: all)")
	flags.Uint16Var(&f.threads, "threads", 0, "compute each call on `N` threads (default: one per core)")
	flags.StringVar(&f.isa, "isa", "", "the instruction set's `NAME`: avx512, avx2, neon or scalar (default: the best)")
	flags.StringVar(&f.passes, "passes", "", "a `PIPELINE` to apply before the default optimisations")
	flags.BoolVar(&f.noOptimize, "no-optimize", false, "leave out the default optimisations")
	flags.BoolVar(&f.exactMath, "exact-math", false, "give up fast algorithms that spread the error of an outlier to its neighbours")
	flags.StringVar(&f.precision, "precision", "", "the arithmetic's `NAME`: float32 or int8 (default: float32)")
	flags.StringVar(&f.calibration, "calibration", "", "run in int8 with the ranges in `FILE`, from kfrt calibrate")
	flags.BoolVar(&f.followLinks, "follow-links", false, "follow symbolic links that lead out of the model's folder")
	flags.StringVar(&f.files, "allow-files", "", "let the model read the files in `FOLDER`, beside its own")
}

func (f *callFlags) load(path string, extra ...kfrt.Option) (*kfrt.Model, error) {
	options, err := f.options()
	if err != nil {
		return nil, err
	}
	options = append(options, kfrt.WithThreads(int(f.threads)), kfrt.WithISA(f.isa), kfrt.WithPasses(f.passes))
	options = append(options, kfrt.WithPrecision(kfrt.Precision(f.precision)), kfrt.WithCalibration(f.calibration))
	if f.noOptimize {
		options = append(options, kfrt.WithoutOptimization())
	}
	if f.exactMath {
		options = append(options, kfrt.WithExactMath())
	}
	if f.files != "" {
		options = append(options, kfrt.WithFiles(os.DirFS(f.files)))
	}
	options = append(options, extra...)
	if !f.followLinks {
		return kfrt.Load(path, options...)
	}
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	return kfrt.LoadFS(os.DirFS(filepath.Dir(absolute)), filepath.Base(absolute), options...)
}
