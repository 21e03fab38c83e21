//go:build (linux || darwin) && (amd64 || arm64)

package libtensorflow_test

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/testing/conformance"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
	"github.com/kfrt/kfrt/tfpb"
)

// trial is one call of one op.
type trial struct {
	attrs     opmeta.Attrs
	inputs    []*tensor.Tensor
	tolerance conformance.Tolerance
}

func (tr trial) String() string {
	text := tr.attrs.String()
	for _, input := range tr.inputs {
		text += fmt.Sprintf("\n  %v%v %s", input.DType(), input.Shape(), input.Summarize(24))
	}
	return text
}

// recordedTrials returns, by op, the calls in the conformance suites that succeed. Few calls made from
// nothing would get past an op's checks, so these are what the random ones start from.
func recordedTrials(t *testing.T) map[string][]trial {
	trials := map[string][]trial{}
	for _, suite := range conformance.Suites(t, "ops") {
		for _, c := range conformance.Read(t, suite) {
			data, err := fs.ReadFile(c.FS, c.Model)
			require.NoError(t, err)
			def := &tfpb.GraphDef{}
			require.NoError(t, proto.Unmarshal(data, def))
			g, err := graph.Import(def, nil)
			if err != nil || c.Error != "" {
				continue
			}
			feeds := c.Inputs(t)
			for _, n := range g.Nodes() {
				var inputs []*tensor.Tensor
				for _, input := range n.Inputs() {
					inputs = append(inputs, cmp.Or(feeds[input.String()], input.Constant()))
				}
				if !slices.Contains(inputs, nil) {
					trials[n.Op()] = append(trials[n.Op()], trial{n.Attrs(), inputs, c.Tolerance})
				}
			}
		}
	}
	return trials
}

// generator makes random trials of one op.
type generator struct {
	*rand.Rand
	meta *opmeta.Meta
	env  *fallback.Environment
}

func choose[T any](g generator, options ...T) T { return options[g.IntN(len(options))] }

// acceptedFromSignature searches for a call that the kernel accepts, for an op that has no suite.
func (g generator) acceptedFromSignature() (trial, bool) {
	for range 50 {
		if tr, ok := g.fromSignature(); ok {
			if _, err := execute(g.env, g.meta.Name, tr.attrs, tr.inputs...); err == nil || errors.Is(err, status.Internal) {
				return tr, true
			}
		}
	}
	return trial{}, false
}

// fromSignature makes a trial from nothing. Its inputs share a shape, or are scalars.
func (g generator) fromSignature() (trial, bool) {
	tr := trial{attrs: opmeta.Attrs{}}
	for _, def := range g.meta.Attrs {
		if value := g.attr(def, def.Default); value != nil {
			tr.attrs[def.Name] = value
		}
	}
	dtypes, err := g.meta.InputTypes(tr.attrs)
	shape := []int{1 + g.IntN(4), 1 + g.IntN(4), 1 + g.IntN(4), 1 + g.IntN(4)}[:g.IntN(5)]
	for i, dtype := range dtypes {
		dims := shape
		if i > 0 && g.IntN(3) == 0 {
			dims = nil
		}
		input, _ := tensor.New(tensor.Float64, dims...)
		for i := range input.Len() {
			tensor.Flat[float64](input)[i] = 3 * g.Float64()
		}
		tr.inputs = append(tr.inputs, cast(g.env, input, dtype))
	}
	return tr, err == nil && !slices.Contains(tr.inputs, nil)
}

// attr returns another value for an attribute, or old if there is no telling which would be valid.
func (g generator) attr(def opmeta.AttrDef, old *tfpb.AttrValue) *tfpb.AttrValue {
	allowed := def.Allowed.GetList()
	switch {
	case def.IsList && len(old.GetList().GetI()) > 0:
		list := slices.Clone(old.GetList().GetI())
		i := g.IntN(len(list))
		list[i] = g.nudge(list[i])
		return opmeta.Value(list)
	case def.IsList:
	case def.Kind == opmeta.KindBool:
		return opmeta.Value(g.IntN(2) == 0)
	case def.Kind == opmeta.KindInt:
		return opmeta.Value(max(old.GetI(), def.Minimum) + choose[int64](g, -1, 0, 1, 2))
	case def.Kind == opmeta.KindFloat:
		return opmeta.Value(cmp.Or(old.GetF(), 1) * choose[float32](g, 0.5, 1, 1.5))
	case def.Kind == opmeta.KindString && allowed != nil:
		return opmeta.Value(string(choose(g, allowed.GetS()...)))
	case def.Kind == opmeta.KindType && allowed != nil:
		return opmeta.Value(tensor.DType(choose(g, allowed.GetType()...)))
	case def.Kind == opmeta.KindType:
		return opmeta.Value(choose(g, tensor.Float32, tensor.Float64, tensor.Float16, tensor.Int32, tensor.Int64, tensor.Uint8, tensor.Complex64))
	}
	return old
}

// nudge moves a number a little. A positive one stays so, because it may be a stride or a size, and
// TensorFlow does not check all of those.
func (g generator) nudge(n int64) int64 {
	if moved := n + choose[int64](g, -2, -1, 1, 2); moved > 0 || n <= 0 {
		return moved
	}
	return n + 1
}

// cast returns nil if it cannot convert.
func cast(env *fallback.Environment, t *tensor.Tensor, dtype tensor.DType) *tensor.Tensor {
	if t.DType() == dtype {
		return t
	}
	converted, err := execute(env, "Cast", attrs("SrcT", t.DType(), "DstT", dtype), t)
	if err != nil {
		return nil
	}
	return converted[0]
}

// vary changes one thing about a trial: an attribute, the size of a dimension, or the values of an input.
func (g generator) vary(tr trial) trial {
	varied := trial{maps.Clone(tr.attrs), slices.Clone(tr.inputs), tr.tolerance}
	switch kind := g.IntN(3); {
	case kind == 0 && len(g.meta.Attrs) > 0:
		def := choose(g, g.meta.Attrs...)
		varied.attrs[def.Name] = g.attr(def, tr.attrs[def.Name])
		dtypes, err := g.meta.InputTypes(varied.attrs)
		if err != nil || len(dtypes) != len(tr.inputs) {
			return tr
		}
		for i, dtype := range dtypes {
			if varied.inputs[i] = cast(g.env, tr.inputs[i], dtype); varied.inputs[i] == nil {
				return tr
			}
		}
	case len(tr.inputs) == 0:
	case kind == 1:
		// Sizes that were equal stay equal, which keeps most calls valid.
		from, to := choose(g, append([]int{1}, choose(g, tr.inputs...).Shape()...)...), choose(g, 0, 1, 2, 3, 5, 8, 17, 33)
		for i, input := range tr.inputs {
			shape := slices.Clone(input.Shape())
			for axis := range shape {
				if shape[axis] == from {
					shape[axis] = to
				}
			}
			if !shape.Equal(input.Shape()) && shape.Len() < 1<<16 {
				varied.inputs[i] = g.resample(input, shape)
				if input.DType().IsFloat() { // Repeated values would make singular matrices.
					varied.inputs[i] = g.perturb(varied.inputs[i])
				}
			}
		}
	default:
		i := g.IntN(len(tr.inputs))
		varied.inputs[i] = g.perturb(tr.inputs[i])
	}
	return varied
}

// resample fills a shape with elements of t, so that the values stay in the op's domain.
func (g generator) resample(t *tensor.Tensor, shape tensor.Shape) *tensor.Tensor {
	sample, _ := tensor.New(t.DType(), shape...)
	for i := 0; i < sample.Len() && t.Len() > 0; i++ {
		tensor.Copy(sample, i, t, g.IntN(t.Len()), 1)
	}
	return sample
}

// perturb scales floats, moves one integer, which is often an axis, an index or a size, and shuffles the rest.
func (g generator) perturb(t *tensor.Tensor) *tensor.Tensor {
	switch dtype := t.DType(); {
	case dtype.IsFloat():
		wide := cast(g.env, t, tensor.Float64).Clone()
		for i := range wide.Len() {
			tensor.Flat[float64](wide)[i] *= 0.5 + g.Float64()
		}
		return cast(g.env, wide, dtype)
	case dtype.IsInteger() && t.Len() > 0:
		wide := cast(g.env, t, tensor.Int64).Clone()
		element := &tensor.Flat[int64](wide)[g.IntN(t.Len())]
		*element = g.nudge(*element)
		return cast(g.env, wide, dtype)
	}
	return g.resample(t, t.Shape())
}
