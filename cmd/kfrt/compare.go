package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/status"
)

type compareFlags struct {
	sampleFlags
	duration time.Duration
	json     bool
}

// comparison is what compare prints. Scripts read its JSON form.
type comparison struct {
	Samples      int                   `json:"samples"`
	Outputs      map[string]*agreement `json:"outputs"`
	Float32Ms    float64               `json:"float32_ms"`
	Ms           float64               `json:"ms"`
	SpeedUp      float64               `json:"speed_up"`
	Float32Bytes int64                 `json:"float32_weight_bytes"`
	Bytes        int64                 `json:"weight_bytes"`
}

func compareCommand() *cobra.Command {
	var f compareFlags
	cmd := &cobra.Command{
		Use:   "compare MODEL --samples PATH",
		Short: "Show what a precision, by default int8, costs in accuracy and gains in time and memory",
		Args:  oneModel,
		RunE:  func(cmd *cobra.Command, args []string) error { return f.run(cmd, args[0]) },
	}
	f.register(cmd)
	cmd.Flags().Lookup("precision").Usage = "the arithmetic's `NAME` to compare with float32 (default: int8)"
	cmd.Flags().DurationVar(&f.duration, "duration", time.Second, "the `TIME` to measure speed for")
	cmd.Flags().BoolVar(&f.json, "json", false, "print one JSON object")
	return cmd
}

func (f *compareFlags) run(cmd *cobra.Command, path string) error {
	files, err := f.sampleFiles()
	if err != nil {
		return err
	}
	f.precision = cmp.Or(f.precision, string(kfrt.Int8))
	stop := showProgress(cmd.ErrOrStderr(), "comparing", 0)
	c, err := f.compare(cmd.Context(), path, files)
	stop()
	switch {
	case err != nil:
		return err
	case f.json:
		return writeJSON(cmd.OutOrStdout(), c)
	}
	return c.print(cmd.OutOrStdout(), f.precision)
}

func (f *compareFlags) compare(ctx context.Context, path string, files []string) (*comparison, error) {
	narrow, err := f.load(path, kfrt.WithLoadContext(ctx))
	if err != nil {
		return nil, err
	}
	defer narrow.Close()
	exact, err := f.load(path, kfrt.WithLoadContext(ctx), kfrt.WithPrecision(kfrt.Float32), kfrt.WithCalibration(""))
	if err != nil {
		return nil, err
	}
	defer exact.Close()
	samples, err := f.readSamples(ctx, exact, files)
	if err != nil {
		return nil, err
	}
	c := &comparison{Samples: len(samples), Outputs: map[string]*agreement{}}
	for i, sample := range samples {
		want, wantErr := exact.RunSignature(ctx, f.signature, sample, f.outputs...)
		got, gotErr := narrow.RunSignature(ctx, f.signature, sample, f.outputs...)
		if err := cmp.Or(wantErr, gotErr); err != nil {
			return nil, status.Annotate(err, "sample %q", files[i])
		}
		for name := range want {
			c.Outputs[name] = cmp.Or(c.Outputs[name], newAgreement())
			c.Outputs[name].add(got[name], want[name])
		}
	}
	c.Float32Bytes = exact.Stats().ConstantBytes
	c.Bytes = narrow.Stats().ConstantBytes
	medians, err := f.time(ctx, samples[0], exact, narrow)
	if err != nil {
		return nil, err
	}
	c.Float32Ms = milliseconds(medians[0])
	c.Ms = milliseconds(medians[1])
	c.SpeedUp = c.Float32Ms / c.Ms
	return c, nil
}

// time returns the median latency of each model. They take turns, so that a busy machine slows them alike.
func (f *compareFlags) time(ctx context.Context, sample kfrt.Inputs, models ...*kfrt.Model) ([]time.Duration, error) {
	const rounds = 5
	latencies := make([][]time.Duration, len(models))
	for turn := range rounds * len(models) {
		i := turn % len(models)
		_, err := repeatFor(f.duration/time.Duration(rounds*len(models)), func() error {
			start := time.Now()
			outputs, err := models[i].RunSignature(ctx, f.signature, sample, f.outputs...)
			latencies[i] = append(latencies[i], max(time.Since(start), 1))
			for _, output := range outputs {
				output.Release()
			}
			return err
		})
		if err != nil {
			return nil, err
		}
	}
	var medians []time.Duration
	for _, each := range latencies {
		slices.Sort(each)
		medians = append(medians, each[len(each)/2])
	}
	return medians, nil
}

func (c *comparison) print(w io.Writer, precision string) error {
	out := newTable(w)
	out.row("output", "relative error", "largest error", "mean cosine", "lowest cosine", "top-1 agreement")
	for _, name := range slices.Sorted(maps.Keys(c.Outputs)) {
		out.row(append([]any{name}, c.Outputs[name].cells()...)...)
	}
	if err := out.Flush(); err != nil {
		return err
	}
	const mebibyte = 1 << 20
	fmt.Fprintln(w)
	out = newTable(w)
	out.row("samples", strconv.Itoa(c.Samples))
	out.row("speed-up", fmt.Sprintf("%.2f: %.4g ms in float32, %.4g ms in %s", c.SpeedUp, c.Float32Ms, c.Ms, precision))
	out.row("memory saved", fmt.Sprintf("%.1f MiB: weights of %.1f MiB in float32, %.1f MiB in %s",
		float64(c.Float32Bytes-c.Bytes)/mebibyte, float64(c.Float32Bytes)/mebibyte, float64(c.Bytes)/mebibyte, precision))
	return out.Flush()
}
