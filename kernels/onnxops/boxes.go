package onnxops

import (
	"cmp"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// SuppressBoxes is ONNX's NonMaxSuppression, of boxes that are given by two opposite corners. It gives a row of
// image, class and box for each that it keeps.
const SuppressBoxes = "_KfrtSuppressBoxes"

func init() {
	kernelkit.DefineFunc(opmeta.Op(SuppressBoxes).
		Input("boxes: float", "scores: float", "max_per_class: int64", "iou_threshold: float", "score_threshold: float").Output("kept: int64").
		Shape(func(*opmeta.ShapeContext) opmeta.Fact { return opmeta.Shaped(opmeta.Unknown, opmeta.Known(3)) }), suppressBoxes)
}

func suppressBoxes(ctx *fallback.OpKernelContext) error {
	boxes, scores := ctx.Input(0), ctx.Input(1)
	limit, limitErr := kernelkit.Int(ctx.Input(2), "max_output_boxes_per_class")
	maxOverlap, overlapErr := kernelkit.Scalar[float32](ctx.Input(3), "iou_threshold")
	minScore, scoreErr := kernelkit.Scalar[float32](ctx.Input(4), "score_threshold")
	if err := cmp.Or(limitErr, overlapErr, scoreErr, kernelkit.CheckRank(scores, "scores", 3)); err != nil {
		return err
	}
	classes, count := scores.Dim(1), scores.Dim(2)
	if err := kernelkit.CheckShape(boxes, "boxes", scores.Dim(0), count, 4); err != nil {
		return err
	}
	var rows, candidates, kept []int
	for list := range scores.Len() / max(count, 1) {
		corners := tensor.Flat[float32](boxes)[list/classes*count*4:]
		own := tensor.Flat[float32](scores)[list*count:][:count]
		candidates, kept = candidates[:0], kept[:0]
		for i, score := range own {
			if score > minScore {
				candidates = append(candidates, i)
			}
		}
		slices.SortStableFunc(candidates, func(a, b int) int { return cmp.Compare(own[b], own[a]) })
		for _, i := range candidates {
			if len(kept) >= limit {
				break
			}
			if err := ctx.Context().Err(); err != nil {
				return status.From(err)
			}
			if !slices.ContainsFunc(kept, func(j int) bool { return overlap(corners[4*i:], corners[4*j:]) > maxOverlap }) {
				kept = append(kept, i)
				rows = append(rows, list/classes, list%classes, i)
			}
		}
	}
	return kernelkit.SetInts(ctx, 0, rows, len(rows)/3, 3)
}

// overlap returns the intersection of two boxes over their union, which is NaN if both are empty.
func overlap(a, b []float32) float32 {
	var areaA, areaB, shared float32 = 1, 1, 1
	for axis := range 2 {
		loA, hiA := min(a[axis], a[axis+2]), max(a[axis], a[axis+2])
		loB, hiB := min(b[axis], b[axis+2]), max(b[axis], b[axis+2])
		areaA *= hiA - loA
		areaB *= hiB - loB
		shared *= max(min(hiA, hiB)-max(loA, loB), 0)
	}
	return shared / (areaA + areaB - shared)
}
