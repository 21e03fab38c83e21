package imageops

import (
	"cmp"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	opmeta.Register(opmeta.Op("CombinedNonMaxSuppression").
		Input("boxes: float", "scores: float", "max_output_size_per_class: int32", "max_total_size: int32",
			"iou_threshold: float", "score_threshold: float").
		Output("nmsed_boxes: float", "nmsed_scores: float", "nmsed_classes: float", "valid_detections: int32").
		Attr("pad_per_class: bool = false", "clip_boxes: bool = true"))
	fallback.RegisterKernel("CombinedNonMaxSuppression", func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		k := new(combinedSuppression)
		return k, cmp.Or(c.GetAttr("pad_per_class", &k.padsPerClass), c.GetAttr("clip_boxes", &k.clips))
	})
}

// combinedSuppression suppresses within each class, and keeps the best of all classes in each image.
type combinedSuppression struct{ padsPerClass, clips bool }

// classDetections is a batch of images, each with count boxes that have a score per class.
type classDetections struct {
	batch, count, classes int
	// variants is 1 if the classes share their boxes, and otherwise the number of classes.
	variants      int
	boxes, scores []float32
}

func readClassDetections(boxes, scores *tensor.Tensor) (classDetections, error) {
	if err := cmp.Or(kernelkit.CheckRank(boxes, "boxes", 4), kernelkit.CheckRank(scores, "scores", 3)); err != nil {
		return classDetections{}, err
	}
	d := classDetections{scores.Dim(0), scores.Dim(1), scores.Dim(2), 1, tensor.Flat[float32](boxes), tensor.Flat[float32](scores)}
	if boxes.Dim(2) != 1 {
		d.variants = d.classes
	}
	return d, kernelkit.CheckShape(boxes, "boxes", d.batch, d.count, d.variants, len(box{}))
}

func (d *classDetections) of(index, class int) detections {
	return detections{
		count:  d.count,
		scores: d.scores[index*d.count*d.classes+class:], scoreStride: d.classes,
		boxes: d.boxes[(index*d.count*d.variants+class%d.variants)*len(box{}):], boxStride: d.variants * len(box{}),
	}
}

type detection struct {
	box   box
	score float32
	class int
}

func (k *combinedSuppression) Compute(ctx *fallback.OpKernelContext) error {
	all, detectionsErr := readClassDetections(ctx.Input(0), ctx.Input(1))
	rule, ruleErr := new(suppression).readRule(ctx.Input(2), ctx.Inputs()[4:])
	size, sizeErr := kernelkit.Int(ctx.Input(3), "max_total_size")
	if err := cmp.Or(detectionsErr, ruleErr, sizeErr); err != nil {
		return err
	}
	if rule.most == 0 || size <= 0 {
		return status.Errorf(status.InvalidArgument, "max_output_size_per_class and max_total_size must be positive, got %d and %d", rule.most, size)
	}
	if k.padsPerClass && all.classes <= size/rule.most {
		size = rule.most * all.classes
	}
	boxes, boxesErr := zeroedOutput[float32](ctx, 0, all.batch, size, len(box{}))
	scores, scoresErr := zeroedOutput[float32](ctx, 1, all.batch, size)
	classes, classesErr := zeroedOutput[float32](ctx, 2, all.batch, size)
	counts, countsErr := zeroedOutput[int32](ctx, 3, all.batch)
	if err := cmp.Or(boxesErr, scoresErr, classesErr, countsErr); err != nil || len(all.scores) == 0 {
		return err
	}
	rule.most = min(rule.most, size)
	byClass, err := selectByClass(ctx, all, rule)
	if err != nil {
		return err
	}
	for index := range all.batch {
		best := slices.Concat(byClass[index*all.classes:][:all.classes]...)
		slices.SortStableFunc(best, func(a, b detection) int { return cmp.Compare(b.score, a.score) })
		counts[index] = int32(min(len(best), size))
		for i, found := range best[:counts[index]] {
			at := index*size + i
			scores[at] = found.score
			classes[at] = float32(found.class)
			for j, edge := range found.box {
				if k.clips {
					edge = clamp(edge, 0, 1)
				}
				boxes[at*len(box{})+j] = edge
			}
		}
	}
	return nil
}

// selectByClass returns the survivors of each class of each image.
func selectByClass(ctx *fallback.OpKernelContext, all classDetections, rule selectionRule) ([][]detection, error) {
	call := ctx.Context()
	byClass := make([][]detection, all.batch*all.classes)
	err := ctx.ParallelFor(len(byClass), 5*float64(all.count), func(lo, hi int) {
		var s selector
		for i := lo; i < hi; i++ {
			class := i % all.classes
			d := all.of(i/all.classes, class)
			if s.run(call, &d, rule) != nil {
				return
			}
			byClass[i] = make([]detection, len(s.selected))
			for j, c := range s.selected {
				byClass[i][j] = detection{*d.box(c.index), c.score, class}
			}
		}
	})
	return byClass, cmp.Or(err, call.Err())
}
