package matrixops

import (
	"cmp"
	"math/cmplx"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	opmeta.Register(opmeta.Op("MatMul").Input("a: T", "b: T").Output("product: T").
		Attr("transpose_a: bool = false", "transpose_b: bool = false").
		Attr("T: {bfloat16, half, float, double, int32, int64, uint8, uint16, uint32, uint64, complex64, complex128}").
		Attr("grad_a: bool = false", "grad_b: bool = false"))
	flags := []string{"adj_x: bool = false", "adj_y: bool = false", "grad_x: bool = false", "grad_y: bool = false"}
	opmeta.Register(opmeta.Op("BatchMatMul").Input("x: T", "y: T").Output("output: T").
		Attr("T: {bfloat16, half, float, double, int32, int64, complex64, complex128}").Attr(flags...))
	opmeta.Register(opmeta.Op("BatchMatMulV2").Input("x: T", "y: T").Output("output: T").
		Attr("T: {bfloat16, half, float, double, int16, int32, int64, uint8, uint16, uint32, uint64, complex64, complex128}").Attr(flags...))
	const operand = ": {bfloat16, half, float, double, uint8, int8, int16, int32, int64, complex64, complex128}"
	opmeta.Register(opmeta.Op("BatchMatMulV3").Input("x: Ta", "y: Tb").Output("output: Tout").
		Attr("Ta"+operand, "Tb"+operand, "Tout: {bfloat16, half, float, double, int16, int32, int64, complex64, complex128}").Attr(flags...))

	for _, op := range []string{"MatMul", "BatchMatMul", "BatchMatMulV2"} {
		fallback.RegisterKernel(op, newMatMul, fallback.TypeConstraint("T", productTypes...))
		fallback.RegisterKernel(op, kernelkit.ViaFloat32, fallback.TypeConstraint("T", kernelkit.Halves...))
	}
	registerV3 := func(factory fallback.Factory, operands []tensor.DType, results ...tensor.DType) {
		fallback.RegisterKernel("BatchMatMulV3", factory,
			fallback.TypeConstraint("Ta", operands...), fallback.TypeConstraint("Tb", operands...), fallback.TypeConstraint("Tout", results...))
	}
	for _, dtype := range productTypes {
		registerV3(newMatMul, []tensor.DType{dtype}, dtype)
	}
	registerV3(newMatMul, []tensor.DType{tensor.Int8, tensor.Uint8}, tensor.Int32)
	registerV3(kernelkit.ViaFloat32, kernelkit.Halves, tensor.Float16, tensor.BFloat16, tensor.Float32)
}

// matMul is MatMul and the BatchMatMul ops.
type matMul struct {
	multiply   multiplier
	transposed [2]bool
	// isBatched allows more than two dimensions, and makes a transposition conjugate too.
	isBatched, broadcasts bool
}

func newMatMul(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	k := &matMul{multiply: newMultiplier(c, c.OutputDType(0)), isBatched: c.Op() != "MatMul", broadcasts: c.Op() != "BatchMatMul"}
	flags, ranks := [2]string{"transpose_a", "transpose_b"}, [2]int{2, 2}
	if k.isBatched {
		flags = [2]string{"adj_x", "adj_y"}
		if k.broadcasts {
			ranks[1] = tensor.MaxRank
		}
	}
	if err := cmp.Or(c.GetAttr(flags[0], &k.transposed[0]), c.GetAttr(flags[1], &k.transposed[1])); err != nil {
		return nil, err
	}
	if b := c.ConstantInput(weightsInput); b != nil && b.Rank() == 2 && b.DType() == tensor.Float32 && !k.transposed[0] {
		weighted := &dense{transposeB: k.transposed[1], contractDims: 1, ranks: ranks}
		return weighted, weighted.prepare(c)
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
	aStride, bStride, cStride := p.rows*p.depth, p.depth*p.cols, p.rows*p.cols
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
