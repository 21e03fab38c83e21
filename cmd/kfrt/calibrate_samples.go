package main

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/status"
)

// sampleFlags are those of the commands that run a model on many inputs.
type sampleFlags struct {
	callFlags
	samples string
}

func (f *sampleFlags) register(cmd *cobra.Command) {
	f.callFlags.register(cmd)
	cmd.Flags().StringVar(&f.samples, "samples", "", "a `PATH` of inputs: a folder of pictures, .npy, .npz or JSON files, or one such file")
}

var sampleExtensions = []string{".npz", ".npy", ".json", ".png", ".jpg", ".jpeg", ".gif", ".bmp"}

// sampleFiles lists the files of --samples, by name.
func (f *sampleFlags) sampleFiles() ([]string, error) {
	if f.samples == "" {
		return nil, usagef("--samples is required")
	}
	info, err := os.Stat(f.samples)
	if err != nil || !info.IsDir() {
		return []string{f.samples}, status.Annotate(err, "samples")
	}
	entries, err := os.ReadDir(f.samples)
	var files []string
	for _, entry := range entries {
		if !entry.IsDir() && entry.Name()[0] != '.' && slices.Contains(sampleExtensions, strings.ToLower(filepath.Ext(entry.Name()))) {
			files = append(files, filepath.Join(f.samples, entry.Name()))
		}
	}
	if err == nil && len(files) == 0 {
		err = status.Errorf(status.InvalidArgument, "the folder %q has no file that ends in any of %s", f.samples, strings.Join(sampleExtensions, " "))
	}
	return files, err
}

// readSamples decodes the files for a model. What --input and --inputs give is part of each sample.
func (f *sampleFlags) readSamples(ctx context.Context, model *kfrt.Model, files []string) ([]kfrt.Inputs, error) {
	common, err := f.inputs.read()
	if err != nil {
		return nil, err
	}
	samples := make([]kfrt.Inputs, len(files))
	for i, file := range files {
		samples[i], err = f.readSample(ctx, model, file, common)
		if err != nil {
			return nil, status.Annotate(err, "sample %q", file)
		}
	}
	return samples, nil
}

func (f *sampleFlags) readSample(ctx context.Context, model *kfrt.Model, file string, common []givenInput) (kfrt.Inputs, error) {
	own, err := f.readSampleFile(model, file, common)
	if err != nil {
		return nil, err
	}
	given := slices.Concat(own, common)
	names, err := inputNames(given, model, f.signature)
	if err != nil {
		return nil, err
	}
	callable, err := model.BindContext(ctx, f.signature, names, f.outputs)
	if err != nil {
		return nil, err
	}
	values, err := decodeInputs(given, callable.Inputs())
	sample := kfrt.Inputs{}
	for i, value := range values {
		sample[names[i]] = value
	}
	return sample, err
}

// readSampleFile reads inputs by name, or else the one input that the command line leaves out.
func (f *sampleFlags) readSampleFile(model *kfrt.Model, file string, common []givenInput) ([]givenInput, error) {
	if extension := strings.ToLower(filepath.Ext(file)); extension == ".npz" || extension == ".json" {
		return readNamedInputs(file)
	}
	signature, err := model.Signature(f.signature)
	if err != nil {
		return nil, err
	}
	missing := slices.DeleteFunc(signature.Inputs, func(info kfrt.TensorInfo) bool {
		return slices.ContainsFunc(common, func(input givenInput) bool { return input.name == info.Name })
	})
	if len(missing) != 1 {
		return nil, status.Errorf(status.InvalidArgument, "the file holds one input, but the model needs %v: give the others with --input, or use .npz files", missing)
	}
	input, err := f.inputs.readValue(file)
	input.name = missing[0].Name
	return []givenInput{input}, err
}

// countingBar shows how far each stage has come, if it writes to a terminal.
type countingBar struct {
	w     io.Writer
	stage string
	bar   *progressbar.ProgressBar
}

func (b *countingBar) show(stage string, done, total int) {
	if file, ok := b.w.(*os.File); !ok || !term.IsTerminal(int(file.Fd())) {
		return
	}
	if stage != b.stage {
		b.clear()
		b.stage = stage
		b.bar = progressbar.NewOptions(total, progressbar.OptionSetWriter(b.w), progressbar.OptionSetDescription(stage),
			progressbar.OptionClearOnFinish(), progressbar.OptionShowCount(), progressbar.OptionThrottle(progressInterval))
	}
	_ = b.bar.Set(done) // A bar that cannot be drawn is no reason to fail.
}

func (b *countingBar) clear() {
	if b.bar != nil {
		_ = b.bar.Clear()
	}
}
