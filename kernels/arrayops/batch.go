package arrayops

import (
	"cmp"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/strided"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	const index = ": {int32, int64} = DT_INT32"
	kernelkit.Define(opmeta.Op("SpaceToBatch").Input("input: T", "paddings: Tpaddings").Output("output: T").
		Attr("T: type", "Tpaddings"+index, "block_size: int >= 2").Shape(kernelkit.RankShape(4)), batchShuffle{toBatch: true}.construct)
	kernelkit.Define(opmeta.Op("BatchToSpace").Input("input: T", "crops: Tidx").Output("output: T").
		Attr("T: type", "block_size: int >= 2", "Tidx"+index).Shape(kernelkit.RankShape(4)), batchShuffle{}.construct)
	kernelkit.Define(opmeta.Op("SpaceToBatchND").Input("input: T", "block_shape: Tblock_shape", "paddings: Tpaddings").Output("output: T").
		Attr("T: type", "Tblock_shape"+index, "Tpaddings"+index).Shape(spaceToBatchShape), batchShuffle{toBatch: true}.construct)
	kernelkit.Define(opmeta.Op("BatchToSpaceND").Input("input: T", "block_shape: Tblock_shape", "crops: Tcrops").Output("output: T").
		Attr("T: type", "Tblock_shape"+index, "Tcrops"+index).Shape(batchToSpaceShape), batchShuffle{}.construct)
}

func spaceToBatchShape(c *opmeta.ShapeContext) opmeta.Fact {
	batch := c.Product(c.Input(0).Dim(0), c.Product(c.Input(1).Values...))
	return blockedShape(c, batch, func(size, block, margins opmeta.Dim) opmeta.Dim { return c.Quotient(c.Sum(size, margins), block) })
}

func batchToSpaceShape(c *opmeta.ShapeContext) opmeta.Fact {
	batch := c.Quotient(c.Input(0).Dim(0), c.Product(c.Input(1).Values...))
	return blockedShape(c, batch, func(size, block, margins opmeta.Dim) opmeta.Dim { return c.Difference(c.Product(size, block), margins) })
}

// blockedShape applies change to each spatial size, with its block and its margins.
func blockedShape(c *opmeta.ShapeContext, batch opmeta.Dim, change func(size, block, margins opmeta.Dim) opmeta.Dim) opmeta.Fact {
	x := c.Input(0)
	block := c.Input(1).Values
	if block == nil || x.Rank() <= len(block) {
		return opmeta.Fact{}
	}
	output := x.Splice(0, 1, batch)
	for i, margins := range marginTotals(c, 2, len(block)) {
		output.Dims[i+1] = change(x.Dims[i+1], block[i], margins)
	}
	return output
}

// batchShuffle gives each position within a block its own batch entries, or undoes that. Edges are added to
// the space on the way there, and cut off on the way back.
type batchShuffle struct {
	toBatch bool
	// squareBlock is the block shape of the ops that have it as an attribute.
	squareBlock *tensor.Tensor
}

func (k batchShuffle) construct(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	if c.NumInputs() == 2 {
		var size int64
		if err := c.GetAttr("block_size", &size); err != nil {
			return nil, err
		}
		k.squareBlock = tensor.Vector(size, size)
	}
	return k, nil
}

func (k batchShuffle) Compute(ctx *fallback.OpKernelContext) error {
	input := ctx.Input(0)
	blockTensor := cmp.Or(k.squareBlock, ctx.Input(1))
	edgeTensor := ctx.Input(ctx.NumInputs() - 1)
	err := cmp.Or(kernelkit.CheckRank(blockTensor, "block_shape", 1), kernelkit.CheckMinRank(input, "input", 1+blockTensor.Len()),
		kernelkit.CheckShape(edgeTensor, "the paddings or crops", blockTensor.Len(), 2))
	if err == nil && k.squareBlock != nil {
		err = kernelkit.CheckRank(input, "input", 4)
	}
	if err != nil {
		return err
	}
	block := kernelkit.SmallInts(blockTensor)
	edges := kernelkit.SmallInts(edgeTensor)
	shape := kernelkit.CopyShape(input.Shape()...)
	if !k.resize(shape, block, edges) {
		return status.Errorf(status.InvalidArgument, "shape %s does not divide into blocks of %s with the edges %s",
			input.Shape(), blockTensor, edgeTensor)
	}
	out, err := ctx.AllocateOutput(0, shape)
	if err != nil || out.Len() == 0 {
		return err
	}
	if out.Len() > input.Len() {
		strided.Clear(out, 0, out.Len())
	}
	if input.Len() == 0 {
		return nil
	}
	return k.shuffle(ctx, out, input, block, edges)
}

// resize turns the input's shape into the output's, and reports whether the arguments allow it.
func (k batchShuffle) resize(shape tensor.Shape, block, edges []int) bool {
	for i, size := range block {
		before, after := edges[2*i], edges[2*i+1]
		if size < 1 || before < 0 || after < 0 {
			return false
		}
		var remainder int
		margin := kernelkit.AddSizes(before, after)
		if k.toBatch {
			padded := kernelkit.AddSizes(shape[1+i], margin)
			shape[0], shape[1+i], remainder = kernelkit.MultiplySizes(shape[0], size), padded/size, padded%size
		} else {
			shape[0], shape[1+i], remainder = shape[0]/size, kernelkit.MultiplySizes(shape[1+i], size)-margin, shape[0]%size
		}
		if remainder != 0 || shape[1+i] < 0 {
			return false
		}
	}
	return true
}

// shuffle makes one copy for each position within a block.
func (k batchShuffle) shuffle(ctx *fallback.OpKernelContext, out, input *tensor.Tensor, block, edges []int) error {
	space, batched := out.Shape(), input.Shape()
	if k.toBatch {
		space, batched = batched, space
	}
	whole := strided.AppendAxes(strided.NewAxes(), batched, space)
	for position := range batched[0] / space[0] {
		axes := append(strided.NewAxes(), whole...)
		to := position * space[0] * whole[0].DstStep
		from := 0
		rest := position
		for i := len(block) - 1; i >= 0; i-- {
			axis, size := &axes[1+i], block[i]
			start := rest%size - edges[2*i] // in the space, of the first block's element
			skipped := max(0, (size-1-start)/size)
			start, rest = start+skipped*size, rest/size
			to, from = to+skipped*axis.DstStep, from+start*axis.SrcStep
			axis.Size = max(0, (axis.Size-start+size-1)/size)
			axis.SrcStep *= size
		}
		if !k.toBatch {
			strided.Invert(axes)
			to, from = from, to
		}
		if err := strided.Copy(ctx, out, to, input, from, axes...); err != nil {
			return err
		}
	}
	return nil
}
