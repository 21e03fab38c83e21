package imageops

import (
	"cmp"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	opmeta.Register(opmeta.Op("CropAndResize").
		Input("image: T", "boxes: float", "box_ind: int32", "crop_size: int32").Output("crops: float").
		Attr("T: {uint8, uint16, int8, int16, int32, int64, half, float, double}",
			"method: {'bilinear', 'nearest'} = 'bilinear'", "extrapolation_value: float = 0"))
	fallback.RegisterKernel("CropAndResize", func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		var method string
		k := &cropAndResize{table: kernelkit.Table(c)}
		err := cmp.Or(c.GetAttr("method", &method), c.GetAttr("extrapolation_value", &k.outside))
		k.isNearest = method == "nearest"
		return k, err
	})
}

type cropAndResize struct {
	table     *simd.Table
	isNearest bool
	outside   float32
}

func (k *cropAndResize) Compute(ctx *fallback.OpKernelContext) error {
	r, err := readResizing(ctx.Input(0), ctx.Input(3))
	if err != nil {
		return err
	}
	if err := checkCrops(ctx.Input(1), ctx.Input(2), r.batch); err != nil {
		return err
	}
	job := cropJob{cropAndResize: k, resizing: r, boxes: tensor.Flat[float32](ctx.Input(1)), sources: tensor.Flat[int32](ctx.Input(2))}
	crops := len(job.sources)
	job.out, err = kernelkit.Output[float32](ctx, 0, crops, r.outHeight, r.outWidth, r.channels)
	if err != nil || crops == 0 {
		return err
	}
	if job.images, err = allFloats(ctx, k.table, ctx.Input(0)); err != nil {
		return err
	}
	if job.rows, err = newWorkerRows(ctx, r.outRow()); err != nil {
		return err
	}
	if job.columns, err = newBlends(ctx, ctx.Host().Cores()*r.outWidth); err != nil {
		return err
	}
	return fallback.Parallel(ctx, crops*r.outHeight, 0.3*float64(r.outRow())+4*float64(r.outWidth), job)
}

func checkCrops(boxes, sources *tensor.Tensor, batch int) error {
	if boxes.Len() == 0 && sources.Len() == 0 {
		return nil
	}
	if err := cmp.Or(kernelkit.CheckRank(sources, "box_ind", 1), kernelkit.CheckShape(boxes, "boxes", sources.Len(), 4)); err != nil {
		return err
	}
	for i, source := range tensor.Flat[int32](sources) {
		if source < 0 || int(source) >= batch {
			return status.Errorf(status.OutOfRange, "box_ind[%d] is %d, outside [0, %d)", i, source, batch)
		}
	}
	for i, edge := range tensor.Flat[float32](boxes) {
		if !isFinite(edge) {
			return status.Errorf(status.InvalidArgument, "box %d is not finite", i/4)
		}
	}
	return nil
}

// cropAxis places the samples of a crop on one axis of its image.
type cropAxis struct {
	// start is a fraction of the axis, and step is in pixels.
	start, step float32
	size        int
	isNearest   bool
}

func (k *cropAndResize) axis(from, to float32, size, samples int) cropAxis {
	if samples == 1 {
		return cropAxis{0.5 * (from + to), 0, size, k.isNearest}
	}
	return cropAxis{from, (to - from) * float32(size-1) / float32(samples-1), size, k.isNearest}
}

func (a cropAxis) sample(i int) (point blend, isInside bool) {
	last := float32(a.size - 1)
	position := mulAdd(a.start, last, float32(i)*a.step)
	isInside = position >= 0 && position <= last
	if a.isNearest {
		position = round(position)
	}
	return blendAt(position, a.size), isInside
}

// cropJob computes rows of the crops.
type cropJob struct {
	*cropAndResize
	resizing
	images, boxes, out []float32
	sources            []int32
	// columns has one row of blends per worker.
	columns blends
	rows    workerRows
}

func (j cropJob) Run(worker, lo, hi int) {
	for lo < hi {
		crop := lo / j.outHeight
		end := min(hi, (crop+1)*j.outHeight)
		j.cropRows(worker, crop, lo, end)
		lo = end
	}
}

func (j *cropJob) cropRows(worker, crop, lo, hi int) {
	box := j.boxes[4*crop:]
	inRow := j.inRow()
	outRow := j.outRow()
	columns, skipped := j.insideColumns(worker, j.axis(box[1], box[3], j.inWidth, j.outWidth))
	from, to := skipped*j.channels, (skipped+len(columns.low))*j.channels
	vertical := j.axis(box[0], box[2], j.inHeight, j.outHeight)
	pixels := j.images[int(j.sources[crop])*j.inHeight*inRow:]
	below := j.rows.of(worker)[:to-from]
	for row := lo; row < hi; row++ {
		dst := j.out[row*outRow:][:outRow]
		y, isInside := vertical.sample(row % j.outHeight)
		if !isInside {
			kernelkit.Fill(dst, j.outside)
			continue
		}
		kernelkit.Fill(dst[:from], j.outside)
		kernelkit.Fill(dst[to:], j.outside)
		dst = dst[from:to]
		if j.isNearest {
			gatherPixels(dst, pixels[y.low*inRow:], columns.low, j.channels)
			continue
		}
		columns.interpolate(j.table, dst, pixels[y.low*inRow:], j.channels)
		columns.interpolate(j.table, below, pixels[y.high*inRow:], j.channels)
		j.table.Lerp(dst, dst, below, y.fraction)
	}
}

// insideColumns returns the samples that fall on the image, which are consecutive, and how many come before.
func (j *cropJob) insideColumns(worker int, horizontal cropAxis) (inside blends, skipped int) {
	columns := j.columns.slice(worker*j.outWidth, (worker+1)*j.outWidth)
	count := 0
	for x := range j.outWidth {
		if point, isInside := horizontal.sample(x); isInside {
			columns.set(count, point, j.channels)
			count++
		} else if count == 0 {
			skipped++
		}
	}
	return columns.slice(0, count), skipped
}
