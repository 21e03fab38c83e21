package imageops

import (
	"cmp"
	"math"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	const (
		boxType       = "T: {half, float} = DT_FLOAT"
		thresholdType = "T_threshold: {half, float} = DT_FLOAT"
		padding       = "pad_to_max_output_size: bool = false"
	)
	typed := func(name string) *opmeta.Builder {
		fallback.RegisterKernel(name, newSuppression, kernelkit.For[float32]())
		fallback.RegisterKernel(name, kernelkit.ViaFloat32, kernelkit.For[tensor.F16]())
		return opmeta.Op(name).Input("boxes: T", "scores: T", "max_output_size: int32").Output("selected_indices: int32").Attr(boxType)
	}
	opmeta.Register(typed("NonMaxSuppressionV2").Input("iou_threshold: T_threshold").Attr(thresholdType))
	opmeta.Register(typed("NonMaxSuppressionV3").Input("iou_threshold: T_threshold", "score_threshold: T_threshold").Attr(thresholdType))
	opmeta.Register(typed("NonMaxSuppressionV4").Input("iou_threshold: T_threshold", "score_threshold: T_threshold").
		Output("valid_outputs: int32").Attr(thresholdType, padding))
	opmeta.Register(typed("NonMaxSuppressionV5").Input("iou_threshold: T", "score_threshold: T", "soft_nms_sigma: T").
		Output("selected_scores: T", "valid_outputs: int32").Attr(padding))

	opmeta.Register(opmeta.Op("NonMaxSuppression").Input("boxes: float", "scores: float", "max_output_size: int32").
		Output("selected_indices: int32").Attr("iou_threshold: float = 0.5"))
	fallback.RegisterKernel("NonMaxSuppression", newSuppression)

	opmeta.Register(opmeta.Op("NonMaxSuppressionWithOverlaps").
		Input("overlaps: float", "scores: float", "max_output_size: int32", "overlap_threshold: float", "score_threshold: float").
		Output("selected_indices: int32"))
	fallback.RegisterKernel("NonMaxSuppressionWithOverlaps", fallback.FactoryOf((&suppression{takesOverlaps: true}).Compute))
}

// suppression serves every version of NonMaxSuppression. Each adds inputs and outputs to the one before.
type suppression struct {
	maxOverlap          float32
	pads, takesOverlaps bool
}

func newSuppression(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	k := new(suppression)
	switch {
	case c.HasAttr("iou_threshold"):
		return k, c.GetAttr("iou_threshold", &k.maxOverlap)
	case c.HasAttr("pad_to_max_output_size"):
		return k, c.GetAttr("pad_to_max_output_size", &k.pads)
	}
	return k, nil
}

func (k *suppression) Compute(ctx *fallback.OpKernelContext) error {
	d, detectionsErr := k.readDetections(ctx.Input(0), ctx.Input(1))
	rule, ruleErr := k.readRule(ctx.Input(2), ctx.Inputs()[3:])
	if err := cmp.Or(detectionsErr, ruleErr); err != nil {
		return err
	}
	s := fallback.Local[selector](ctx)
	if err := s.run(ctx.Context(), &d, rule); err != nil {
		return err
	}
	size := len(s.selected)
	if k.pads {
		size = rule.most
	}
	indices, err := zeroedOutput[int32](ctx, 0, size)
	if err != nil {
		return err
	}
	for i, c := range s.selected {
		indices[i] = int32(c.index)
	}
	if ctx.NumOutputs() == 3 {
		scores, err := zeroedOutput[float32](ctx, 1, size)
		if err != nil {
			return err
		}
		for i, c := range s.selected {
			scores[i] = c.score
		}
	}
	if last := ctx.NumOutputs() - 1; last > 0 {
		return kernelkit.SetScalar(ctx, last, int32(len(s.selected)))
	}
	return nil
}

func (k *suppression) readDetections(boxes, scores *tensor.Tensor) (detections, error) {
	d := detections{count: scores.Len(), scores: tensor.Flat[float32](scores), scoreStride: 1, boxStride: len(box{})}
	if err := kernelkit.CheckRank(scores, "scores", 1); err != nil {
		return d, err
	}
	if k.takesOverlaps {
		d.overlaps = tensor.Flat[float32](boxes)
		return d, kernelkit.CheckShape(boxes, "overlaps", d.count, d.count)
	}
	d.boxes = tensor.Flat[float32](boxes)
	return d, kernelkit.CheckShape(boxes, "boxes", d.count, d.boxStride)
}

// readRule reads as many of the overlap threshold, the score threshold and sigma as the op has.
func (k *suppression) readRule(most *tensor.Tensor, thresholds []*tensor.Tensor) (rule selectionRule, err error) {
	names := [...]string{"the overlap threshold", "score_threshold", "soft_nms_sigma"}
	values := [len(names)]float32{k.maxOverlap, -math.MaxFloat32, 0}
	for i, threshold := range thresholds {
		if values[i], err = floatScalar(threshold, names[i]); err != nil {
			return rule, err
		}
	}
	rule = selectionRule{maxOverlap: values[0], minScore: values[1], sigma: values[2]}
	if rule.most, err = kernelkit.Int(most, "the most boxes to select"); err != nil {
		return rule, err
	}
	switch isRatio := rule.maxOverlap >= 0 && rule.maxOverlap <= 1; {
	case rule.most < 0:
		err = status.Errorf(status.InvalidArgument, "the most boxes to select must not be negative, got %d", rule.most)
	case !isRatio && !k.takesOverlaps:
		err = status.Errorf(status.InvalidArgument, "iou_threshold must be from 0 to 1, got %v", rule.maxOverlap)
	case rule.sigma < 0:
		err = status.Errorf(status.InvalidArgument, "soft_nms_sigma must not be negative, got %v", rule.sigma)
	}
	return rule, err
}

func zeroedOutput[T any](ctx *fallback.OpKernelContext, i int, shape ...int) ([]T, error) {
	out, err := kernelkit.Output[T](ctx, i, shape...)
	clear(out)
	return out, err
}
