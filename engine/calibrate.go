package engine

import (
	"cmp"
	"context"
	"math"
	"math/bits"
	"slices"

	"github.com/kfrt/kfrt/internal/calibration"
	"github.com/kfrt/kfrt/interop"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// Calibrator makes the file for [WithCalibration], by running a model on samples of its real inputs.
type Calibrator struct {
	// Load loads the model with some options after the host's own. It is called once for each trial.
	Load func(options ...Option) (*Model, error)
	// Signature and Outputs are as in [Model.RunSignature].
	Signature string
	Outputs   []string
	Samples   []Inputs
	// MaxError, unless 0, keeps the most sensitive layers in float32 until [Calibration.Error] is within it.
	// That takes a trial of each layer.
	MaxError float64
	// Progress, unless nil, is told after each call how many of a stage's calls are done.
	Progress func(stage string, done, total int)
}

// Calibration is what a [Calibrator] has found.
type Calibration struct {
	// File is the contents of the file.
	File []byte
	// Error is the largest, over the outputs, of the norm of the difference from float32 over the norm of the latter.
	Error float64
	// Float32Layers names the layers that MaxError has kept in float32, the most sensitive first.
	Float32Layers []string
}

// Run calibrates the model.
func (c Calibrator) Run(ctx context.Context) (*Calibration, error) {
	switch {
	case c.Load == nil || len(c.Samples) == 0:
		return nil, status.Errorf(status.InvalidArgument, "a calibration needs a function that loads the model, and at least one sample")
	case !(c.MaxError >= 0):
		return nil, status.Errorf(status.InvalidArgument, "the largest error must not be negative, but is %v", c.MaxError)
	}
	t := &trials{Calibrator: c}
	if err := t.observe(ctx); err != nil {
		return nil, err
	}
	t.begin("checking", 1)
	result := new(Calibration)
	var kept []int
	var err error
	result.Error, err = t.errorWithout(ctx, nil)
	if err == nil && c.MaxError > 0 && !(result.Error <= c.MaxError) {
		kept, result.Error, err = t.search(ctx)
	}
	if err != nil {
		return nil, err
	}
	for _, i := range kept {
		t.file.Layers[i].StaysFloat32 = true
		result.Float32Layers = append(result.Float32Layers, t.file.Layers[i].Name)
	}
	result.File, err = t.file.Encode()
	return result, err
}

// trials runs the samples under one plan after another.
type trials struct {
	Calibrator
	file calibration.File
	// want holds the float32 outputs of each sample.
	want        []Outputs
	stage       string
	done, total int
}

func (t *trials) begin(stage string, runs int) {
	t.stage = stage
	t.done = 0
	t.total = runs * len(t.Samples)
}

// run loads the model with a plan, calls it on each sample, and returns it closed.
func (t *trials) run(ctx context.Context, plan *calibration.Plan, visit func(sample int, outputs Outputs)) (*Model, error) {
	m, err := t.Load(func(c *config) { c.plan = plan }, WithPrecision(Int8), WithLoadContext(ctx))
	if err != nil {
		return nil, err
	}
	defer m.Close()
	for i, sample := range t.Samples {
		outputs, err := m.RunSignature(ctx, t.Signature, sample, t.Outputs...)
		if err != nil {
			return nil, status.Annotate(err, "sample %d of %d", i+1, len(t.Samples))
		}
		for name, output := range outputs {
			outputs[name] = output.Clone()
			output.Release()
		}
		visit(i, outputs)
		t.done++
		if t.Progress != nil {
			t.Progress(t.stage, t.done, t.total)
		}
	}
	return m, nil
}

// observe finds the layers, the ranges and the float32 outputs.
func (t *trials) observe(ctx context.Context) error {
	t.begin("observing", 1)
	recorder := new(calibration.Recorder)
	m, err := t.run(ctx, &calibration.Plan{Recorder: recorder}, func(_ int, outputs Outputs) { t.want = append(t.want, outputs) })
	if err != nil {
		return err
	}
	t.file.Layers = recorder.Layers()
	if len(t.file.Layers) == 0 {
		return status.Errorf(status.FailedPrecondition, "model %q has no float32 dense layer or convolution with constant weights", m.location.Name)
	}
	for _, layer := range t.file.Layers {
		if layer.Input != nil && !layer.Input.IsValid() {
			return status.Errorf(status.InvalidArgument, "the samples give layer %q an input that is not finite", layer.Name)
		}
	}
	t.file.Model, err = fingerprint(m.location)
	return err
}

// errorWithout measures the model with some layers in float32.
func (t *trials) errorWithout(ctx context.Context, kept []int) (float64, error) {
	layers := slices.Clone(t.file.Layers)
	for _, i := range kept {
		layers[i].StaysFloat32 = true
	}
	differences := map[string]*difference{}
	_, err := t.run(ctx, calibration.NewPlan(layers), func(sample int, outputs Outputs) {
		for name, got := range outputs {
			differences[name] = cmp.Or(differences[name], new(difference))
			differences[name].add(got, t.want[sample][name])
		}
	})
	worst := 0.0
	for _, d := range differences {
		worst = max(worst, d.relative())
	}
	return worst, err
}

// search ranks the layers by the error of each alone, and finds by bisection how many must stay in float32.
func (t *trials) search(ctx context.Context) (kept []int, worst float64, err error) {
	count := len(t.file.Layers)
	ranked := make([]int, count)
	for i := range ranked {
		ranked[i] = i
	}
	t.begin("trying each layer", count)
	alone := make([]float64, count)
	for i := range alone {
		alone[i], err = t.errorWithout(ctx, slices.Concat(ranked[:i], ranked[i+1:]))
		if err != nil {
			return nil, 0, err
		}
	}
	slices.SortStableFunc(ranked, func(a, b int) int { return cmp.Compare(alone[b], alone[a]) })
	t.begin("choosing layers", bits.Len(uint(count))+1)
	tooFew, enough := 0, count+1
	for tooFew+1 < enough {
		middle := (tooFew + enough) / 2
		found, err := t.errorWithout(ctx, ranked[:middle])
		switch {
		case err != nil:
			return nil, 0, err
		case found <= t.MaxError:
			enough, worst = middle, found
		case middle == count:
			return nil, 0, status.Errorf(status.FailedPrecondition, "even in float32, two runs of the model differ by %.3g, which is more than %v", found, t.MaxError)
		default:
			tooFew = middle
		}
	}
	return ranked[:enough], worst, nil
}

// difference sums the squares of an output's errors and of its values.
type difference struct{ errors, values float64 }

func (d *difference) add(got, want *tensor.Tensor) {
	gotFloats, gotErr := interop.Convert(got, tensor.Float64)
	wantFloats, wantErr := interop.Convert(want, tensor.Float64)
	switch {
	case !got.Shape().Equal(want.Shape()):
		d.errors = math.Inf(1)
	case gotErr == nil && wantErr == nil:
		values := tensor.Flat[float64](wantFloats)
		for i, x := range tensor.Flat[float64](gotFloats) {
			// A mask of infinities in both is no error.
			if y := values[i]; math.Abs(y) <= math.MaxFloat64 {
				d.errors += (x - y) * (x - y)
				d.values += y * y
			}
		}
	}
}

func (d *difference) relative() float64 {
	switch {
	case math.IsNaN(d.errors):
		return math.Inf(1)
	case d.errors == 0:
		return 0
	}
	return math.Sqrt(d.errors / d.values)
}
