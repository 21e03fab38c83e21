package matrixops

import (
	"math"
	"slices"
	"strings"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/einsum"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/strided"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	opmeta.Register(opmeta.Op("Einsum").Input("inputs: N * T").Output("output: T").Attr("equation: string", "N: int >= 1", "T: type").
		Shape(einsumShape).Cost(einsumCost))
	fallback.RegisterKernel("Einsum", newEinsum, fallback.TypeConstraint("T", productTypes...))
	fallback.RegisterKernel("Einsum", kernelkit.ViaFloat32, fallback.TypeConstraint("T", kernelkit.Halves...))
}

func einsumShape(c *opmeta.ShapeContext) opmeta.Fact {
	labels, ok := einsum.LabelsOf(c.Attrs, c.Inputs...)
	if !ok {
		return opmeta.Fact{}
	}
	output := opmeta.OfRank(len(labels.Output))
	for i, size := range output.Dims {
		label := labels.Output[i]
		for input, term := range labels.Inputs {
			axis := strings.IndexByte(term, label)
			switch {
			case axis < 0:
			case size != opmeta.Unknown && strings.IndexByte(labels.Broadcasting, label) >= 0:
				size = c.BroadcastDims(size, c.Input(input).Dim(axis))
			default:
				size = size.Or(c.Input(input).Dim(axis))
			}
		}
		output.Dims[i] = size
	}
	return output
}

// einsumCost counts a multiply-add for each combination of the labels. Each label of a contraction is in two
// of the three tensors, or in all of them, so this root is exact unless there is a batch.
func einsumCost(c *opmeta.CostContext) opmeta.Cost {
	volume := c.Outputs[0].Len()
	for _, input := range c.Inputs {
		volume *= input.Len()
	}
	return opmeta.Cost{Operations: 2 * math.Sqrt(volume), Bytes: c.Traffic()}
}

// einsumKernel sorts the labels into a batch, rows, columns and a depth, which makes the equation a contraction.
// An operand is copied only if the labels of one kind do not step through its memory as one.
type einsumKernel struct {
	equation *einsum.Equation
	multiply multiplier
	// one is a scalar 1. A sum over an operand's own labels is a product with it.
	one *tensor.Tensor
}

func newEinsum(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	var text string
	err := c.GetAttr("equation", &text)
	if err != nil {
		return nil, err
	}
	k := &einsumKernel{multiply: newMultiplier(c, c.OutputDType(0))}
	if k.equation, err = einsum.Parse(text, c.NumInputs()); err != nil {
		return nil, err
	}
	k.one = kernelkit.One(c.OutputDType(0))
	return k, nil
}

// summation is one run of an einsum.
type summation struct {
	*einsumKernel
	ctx  *fallback.OpKernelContext
	size sizes
}

func (k *einsumKernel) Compute(ctx *fallback.OpKernelContext) error {
	s := summation{einsumKernel: k, ctx: ctx}
	var inputs [2]view
	ellipsisDims, err := bindLabels(k.equation, ctx.Inputs(), &inputs, &s.size)
	if err != nil {
		return err
	}
	labels := k.equation.Expand(make([]int, 0, 8), k.equation.Output, ellipsisDims)
	result, err := ctx.AllocateOutput(0, s.appendShape(make(tensor.Shape, 0, 8), labels))
	if err != nil {
		return err
	}
	out := denseView(result, labels)
	isEmpty := result.Len() == 0 || slices.ContainsFunc(ctx.Inputs(), func(t *tensor.Tensor) bool { return t.Len() == 0 })
	if isEmpty || s.count(out.labels) < result.Len() { // or the result is a diagonal
		clear(result.Bytes())
	}
	if isEmpty {
		return nil
	}
	for i := range ctx.NumInputs() {
		if err := s.sumOwnLabels(&inputs[i], out.labels|inputs[1-i].labels); err != nil {
			return err
		}
	}
	if ctx.NumInputs() == 1 {
		return s.copy(&out, &inputs[0])
	}
	return s.contract(&out, &inputs[0], &inputs[1])
}

func (s *summation) appendShape(shape tensor.Shape, labels []int) tensor.Shape {
	for _, label := range labels {
		shape = append(shape, s.size[label])
	}
	return shape
}

func (s *summation) count(labels labelSet) int {
	return s.appendShape(make(tensor.Shape, 0, 8), labels.appendTo(make([]int, 0, 8))).Len()
}

func (s *summation) temporary(labels []int) (view, error) {
	t, err := s.ctx.AllocateTemp(s.one.DType(), s.appendShape(make(tensor.Shape, 0, 8), labels))
	if err != nil {
		return view{}, err
	}
	return denseView(t, labels), nil
}

// sumOwnLabels replaces v by its sum over the labels that are not needed.
func (s *summation) sumOwnLabels(v *view, needed labelSet) error {
	if v.labels&^needed == 0 {
		return nil
	}
	sums, err := s.temporary(v.ordered(make([]int, 0, 8), v.labels&needed))
	if err == nil {
		err = s.contract(&sums, v, &view{tensor: s.one, labels: v.labels &^ needed})
	}
	*v = sums
	return err
}

func (s *summation) copy(dst, src *view) error {
	axes := strided.NewAxes()
	for _, label := range dst.ordered(make([]int, 0, 8), dst.labels) {
		axes = append(axes, strided.Axis{Size: s.size[label], DstStep: dst.strides[label], SrcStep: src.strides[label]})
	}
	return strided.Copy(s.ctx, dst.tensor, 0, src.tensor, 0, axes...)
}

// ordered appends some of v's labels, outermost first.
func (v *view) ordered(dst []int, labels labelSet) []int {
	all := labels.appendTo(dst)
	slices.SortStableFunc(all[len(dst):], func(a, b int) int { return v.strides[b] - v.strides[a] })
	return all
}

// merged returns the stride of labels seen as one dimension, and whether they can be.
func (s *summation) merged(v *view, labels []int) (stride int, ok bool) {
	stride = 1
	for i, label := range labels {
		stride = v.strides[label]
		if i > 0 && v.strides[labels[i-1]] != stride*s.size[label] {
			return 0, false
		}
	}
	return stride, true
}

// asMatrices returns the strides of v's rows and columns, after replacing v by a copy if it has none.
func (s *summation) asMatrices(v *view, batch, rows, cols []int) (strides [2]int, err error) {
	_, hasRows := s.merged(v, rows)
	if _, hasCols := s.merged(v, cols); !hasRows || !hasCols {
		dense, err := s.temporary(append(append(append(make([]int, 0, 8), batch...), rows...), cols...))
		if err != nil {
			return strides, err
		}
		if err := s.copy(&dense, v); err != nil {
			return strides, err
		}
		*v = dense
	}
	strides[0], _ = s.merged(v, rows)
	strides[1], _ = s.merged(v, cols)
	return strides, nil
}

func (s *summation) contract(out, a, b *view) (err error) {
	if all := out.ordered(make([]int, 0, 8), out.labels); len(all) > 0 && b.labels>>all[len(all)-1]&1 == 0 {
		a, b = b, a // so that the output's innermost label is among the columns
	}
	var memory [4][8]int
	batch := out.ordered(memory[0][:0], a.labels&b.labels&out.labels)
	rows := out.ordered(memory[1][:0], a.labels&^b.labels)
	cols := out.ordered(memory[2][:0], b.labels&^a.labels)
	depth := a.ordered(memory[3][:0], a.labels&^out.labels)

	c := *out
	_, hasRows := s.merged(&c, rows)
	if stride, hasCols := s.merged(&c, cols); !hasRows || !hasCols || stride != 1 {
		if c, err = s.temporary(append(append(append(make([]int, 0, 8), batch...), rows...), cols...)); err != nil {
			return err
		}
	}
	p := newContraction(s.ctx)
	p.rows = s.count(a.labels &^ b.labels)
	p.cols = s.count(b.labels &^ a.labels)
	p.depth = s.count(a.labels &^ out.labels)
	p.cStride, _ = s.merged(&c, rows)
	if p.aStrides, err = s.asMatrices(a, batch, rows, depth); err != nil {
		return err
	}
	if p.bStrides, err = s.asMatrices(b, batch, depth, cols); err != nil {
		return err
	}
	p.a, p.b, p.c = a.tensor, b.tensor, c.tensor
	for _, label := range batch {
		p.batch = append(p.batch, batchAxis{s.size[label], a.strides[label], b.strides[label], c.strides[label]})
	}
	if err := s.multiply(s.ctx, p); err != nil || c.tensor == out.tensor {
		return err
	}
	return s.copy(out, &c)
}
