package indexops

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

const policyAttr = "bad_indices_policy: string = ''"

// indexPolicy says what becomes of coordinates that lie outside a tensor.
type indexPolicy struct{ ignoresBad bool }

func readIndexPolicy(c *fallback.OpKernelConstruction) (indexPolicy, error) {
	switch name := string(c.Attrs()["bad_indices_policy"].GetS()); name {
	case "", "DEFAULT", "ERROR":
		return indexPolicy{}, nil
	case "IGNORE":
		return indexPolicy{ignoresBad: true}, nil
	default:
		return indexPolicy{}, status.Errorf(status.InvalidArgument, "bad_indices_policy must be DEFAULT, ERROR or IGNORE, got %q", name)
	}
}

// splitIndexShape reads indices as an array, of shape outer, of coordinates along the first depth axes of target.
func splitIndexShape(indices *tensor.Tensor, target tensor.Shape) (outer tensor.Shape, depth int, err error) {
	if err := kernelkit.CheckMinRank(indices, "indices", 1); err != nil {
		return nil, 0, err
	}
	depth = indices.Dim(-1)
	if depth > len(target) {
		return nil, 0, status.Errorf(status.InvalidArgument, "indices of shape %s have more coordinates than shape %s has axes",
			indices.Shape(), target)
	}
	return indices.Shape()[:indices.Rank()-1], depth, nil
}

// flatten turns count coordinates within dims into row-major positions, with -1 for those that are ignored.
func (p indexPolicy) flatten(ctx *fallback.OpKernelContext, indices *tensor.Tensor, count int, dims tensor.Shape) ([]int, error) {
	coordinates, err := kernelkit.ScratchInts(ctx, indices)
	if err != nil {
		return nil, err
	}
	positions, err := fallback.Scratch[int](ctx, count)
	if err != nil {
		return nil, err
	}
	for i := range positions {
		point := coordinates[i*len(dims):][:len(dims)]
		positions[i] = kernelkit.Position(point, dims)
		if positions[i] < 0 && !p.ignoresBad {
			return nil, status.Errorf(status.InvalidArgument, "indices[%d] = %s is outside the sizes %s", i, tensor.Shape(point), dims)
		}
	}
	return positions, nil
}
