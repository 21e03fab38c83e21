package matrixops

import (
	"cmp"
	"math/cmplx"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/fused"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	opmeta.Register(opmeta.Op("MatMul").Input("a: T", "b: T").Output("product: T").
		Attr("transpose_a: bool = false", "transpose_b: bool = false").
		Attr("T: {bfloat16, half, float, double, int32, int64, uint8, uint16, uint32, uint64, complex64, complex128}").
		Attr("grad_a: bool = false", "grad_b: bool = false").Shape(matMulShape).Cost(matMulCost))
	flags := []string{"adj_x: bool = false", "adj_y: bool = false", "grad_x: bool = false", "grad_y: bool = false"}
	opmeta.Register(opmeta.Op("BatchMatMul").Input("x: T", "y: T").Output("output: T").
		Attr("T: {bfloat16, half, float, double, int32, int64, complex64, complex128}").Attr(flags...).
		Shape(batchMatMulShape).Cost(matMulCost))
	opmeta.Register(opmeta.Op("BatchMatMulV2").Input("x: T", "y: T").Output("output: T").
		Attr("T: {bfloat16, half, float, double, int16, int32, int64, uint8, uint16, uint32, uint64, complex64, complex128}").Attr(flags...).
		Shape(batchMatMulShape).Cost(matMulCost))
	const operand = ": {bfloat16, half, float, double, uint8, int8, int16, int32, int64, complex64, complex128}"
	opmeta.Register(opmeta.Op("BatchMatMulV3").Input("x: Ta", "y: Tb").Output("output: Tout").
		Attr("Ta"+operand, "Tb"+operand, "Tout: {bfloat16, half, float, double, int16, int32, int64, complex64, complex128}").Attr(flags...).
		Shape(batchMatMulShape).Cost(matMulCost))

	for op, form := range map[string]matMulForm{"MatMul": {}, "BatchMatMul": {isBatched: true}, "BatchMatMulV2": broadcastingForm} {
		fallback.RegisterKernel(op, form.newKernel, fallback.TypeConstraint("T", productTypes...))
		fallback.RegisterKernel(op, kernelkit.ViaFloat32, fallback.TypeConstraint("T", kernelkit.Halves...))
	}
	registerV3 := func(factory fallback.Factory, operands []tensor.DType, results ...tensor.DType) {
		fallback.RegisterKernel("BatchMatMulV3", factory,
			fallback.TypeConstraint("Ta", operands...), fallback.TypeConstraint("Tb", operands...), fallback.TypeConstraint("Tout", results...))
	}
	for _, dtype := range productTypes {
		registerV3(broadcastingForm.newKernel, []tensor.DType{dtype}, dtype)
	}
	registerV3(broadcastingForm.newKernel, []tensor.DType{tensor.Int8, tensor.Uint8}, tensor.Int32)
	registerV3(kernelkit.ViaFloat32, kernelkit.Halves, tensor.Float16, tensor.BFloat16, tensor.Float32)
}

// matrixSides returns the rows and columns of the product of a's and b's last two dimensions.
func matrixSides(a, b opmeta.Fact, transposeA, transposeB bool) []opmeta.Dim {
	rows := a.Dim(-2)
	if transposeA {
		rows = a.Dim(-1)
	}
	columns := b.Dim(-1)
	if transposeB {
		columns = b.Dim(-2)
	}
	return []opmeta.Dim{rows, columns}
}

func matMulShape(c *opmeta.ShapeContext) opmeta.Fact {
	return opmeta.Shaped(matrixSides(c.Input(0), c.Input(1), c.BoolAttr("transpose_a"), c.BoolAttr("transpose_b"))...)
}

func batchMatMulShape(c *opmeta.ShapeContext) opmeta.Fact {
	a, b := c.Input(0), c.Input(1)
	batch := c.Broadcast(a.Splice(-2, 2), b.Splice(-2, 2))
	return batch.Splice(-1, 0, matrixSides(a, b, c.BoolAttr("adj_x"), c.BoolAttr("adj_y"))...)
}

func matMulCost(c *opmeta.CostContext) opmeta.Cost {
	depth := c.Inputs[0].Dim(-1)
	if c.Attrs["transpose_a"].GetB() || c.Attrs["adj_x"].GetB() {
		depth = c.Inputs[0].Dim(-2)
	}
	return opmeta.Cost{Operations: 2 * depth * c.Outputs[0].Len(), Bytes: c.Traffic()}
}

// matMulForm tells MatMul and the BatchMatMul ops apart.
type matMulForm struct {
	// isBatched allows more than two dimensions, and makes a transposition conjugate too.
	isBatched, broadcasts bool
}

var broadcastingForm = matMulForm{isBatched: true, broadcasts: true}

type matMul struct {
	matMulForm
	multiply   multiplier
	transposed [2]bool
}

func (form matMulForm) newKernel(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	k := &matMul{matMulForm: form, multiply: newMultiplier(c, c.OutputDType(0))}
	flags := [2]string{"transpose_a", "transpose_b"}
	ranks := [2]int{2, 2}
	if k.isBatched {
		flags = [2]string{"adj_x", "adj_y"}
		if k.broadcasts {
			ranks[1] = tensor.MaxRank
		}
	}
	if err := cmp.Or(c.GetAttr(flags[0], &k.transposed[0]), c.GetAttr(flags[1], &k.transposed[1])); err != nil {
		return nil, err
	}
	if b := c.ConstantInput(fused.WeightsInput); b != nil && b.Rank() == 2 && b.DType() == tensor.Float32 && !k.transposed[0] {
		weighted := &dense{epilogue: noEpilogue(c), transposeB: k.transposed[1], contractDims: 1, ranks: ranks}
		weighted.pack(c)
		return weighted, nil
	}
	return k, nil
}

// matrices returns the rows and columns of an operand's matrices as the product sees them, and their strides.
func (k *matMul) matrices(operand int, shape tensor.Shape) (rows, cols int, strides [2]int) {
	rows, cols = shape[len(shape)-2], shape[len(shape)-1]
	if k.transposed[operand] {
		return cols, rows, [2]int{1, cols}
	}
	return rows, cols, [2]int{cols, 1}
}

func (k *matMul) Compute(ctx *fallback.OpKernelContext) (err error) {
	a, b := ctx.Input(0).Shape(), ctx.Input(1).Shape()
	rank := max(len(a), len(b))
	if min(len(a), len(b)) < 2 || !k.isBatched && rank > 2 || !k.broadcasts && !a[:len(a)-2].Equal(b[:len(b)-2]) {
		return cannotMultiply(a, b)
	}
	p := newContraction(ctx)
	var bDepth int
	p.rows, p.depth, p.aStrides = k.matrices(0, a)
	bDepth, p.cols, p.bStrides = k.matrices(1, b)
	p.cStride = p.cols
	if p.depth != bDepth || !p.broadcastBatch(a[:len(a)-2], b[:len(b)-2]) {
		return cannotMultiply(a, b)
	}
	var dims [6]int
	shape := dims[:0]
	for _, axis := range p.batch {
		shape = append(shape, axis.size)
	}
	if p.c, err = ctx.AllocateOutput(0, append(shape, p.rows, p.cols)); err != nil {
		return err
	}
	if p.c.Len() == 0 || p.depth == 0 {
		clear(p.c.Bytes())
		return nil
	}
	if p.a, err = k.operand(ctx, 0); err != nil {
		return err
	}
	if p.b, err = k.operand(ctx, 1); err != nil {
		return err
	}
	return k.multiply(ctx, p)
}

// broadcastBatch sets the batch of dense operands, and reports whether their dimensions agree.
func (p *contraction) broadcastBatch(a, b tensor.Shape) bool {
	aStride := p.rows * p.depth
	bStride := p.depth * p.cols
	cStride := p.rows * p.cols
	for back := 1; back <= max(len(a), len(b)); back++ {
		axis := batchAxis{size: 1, cStride: cStride}
		if back <= len(a) && a[len(a)-back] != 1 {
			axis.size, axis.aStride = a[len(a)-back], aStride
			aStride *= axis.size
		}
		if back <= len(b) && b[len(b)-back] != 1 {
			if axis.size != 1 && axis.size != b[len(b)-back] {
				return false
			}
			axis.size, axis.bStride = b[len(b)-back], bStride
			bStride *= axis.size
		}
		cStride *= axis.size
		p.batch = append(p.batch, axis)
	}
	slices.Reverse(p.batch)
	return true
}

// operand returns an input in the product's dtype, conjugated if it is adjoint.
func (k *matMul) operand(ctx *fallback.OpKernelContext, i int) (*tensor.Tensor, error) {
	t, dtype := ctx.Input(i), ctx.ExpectedOutputDType(0)
	if isConjugated := dtype.IsComplex() && k.isBatched && k.transposed[i]; t.DType() == dtype && !isConjugated {
		return t, nil
	}
	converted, err := ctx.AllocateTemp(dtype, t.Shape())
	if err != nil {
		return nil, err
	}
	switch t.DType() {
	case tensor.Int8:
		widen(tensor.Flat[int32](converted), tensor.Flat[int8](t))
	case tensor.Uint8:
		widen(tensor.Flat[int32](converted), tensor.Flat[uint8](t))
	case tensor.Complex64:
		conjugate(tensor.Flat[complex64](converted), tensor.Flat[complex64](t))
	default:
		conjugate(tensor.Flat[complex128](converted), tensor.Flat[complex128](t))
	}
	return converted, nil
}

func widen[T int8 | uint8](dst []int32, src []T) {
	for i, x := range src {
		dst[i] = int32(x)
	}
}

func conjugate[T tensor.Complex](dst, src []T) {
	for i, x := range src {
		dst[i] = T(cmplx.Conj(complex128(x)))
	}
}
