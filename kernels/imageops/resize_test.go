package imageops_test

import (
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func resize(op string, images *tensor.Tensor, height, width int32) kerneltest.Call {
	return kerneltest.Op(op, images, tensor.Vector(height, width)).Attr("half_pixel_centers", true)
}

func crop(images *tensor.Tensor, boxes ...float32) kerneltest.Call {
	count := len(boxes) / 4
	return kerneltest.Op("CropAndResize", images, kerneltest.Tensor(boxes, count, 4), kerneltest.Zeros(tensor.Int32, count), tensor.Vector[int32](24, 24))
}

// ramps returns two images whose channel c at (y, x) is 100*image + y + 2*x + c.
func ramps(height, width, channels int, positionOf func(int) float32) *tensor.Tensor {
	var values []float32
	for i := range 2 * height * width * channels {
		pixel := i / channels
		values = append(values, float32(100*(pixel/width/height)+i%channels)+positionOf(pixel/width%height)+2*positionOf(pixel%width))
	}
	return kerneltest.Tensor(values, 2, height, width, channels)
}

// The images are large enough to be cut among threads, and the channels take each inner loop.
func TestResizingARamp(t *testing.T) {
	for _, channels := range []int{1, 2, 3, 21} {
		images := ramps(15, 15, channels, func(i int) float32 { return float32(i) })
		resize("ResizeBilinear", images, 60, 60).Within(0, 1e-4).
			Expect(t, ramps(60, 60, channels, func(i int) float32 { return min(max((float32(i)+0.5)/4-0.5, 0), 14) }))
		resize("ResizeNearestNeighbor", images, 60, 60).Expect(t, ramps(60, 60, channels, func(i int) float32 { return float32(i / 4) }))
	}
}

// In both, the last sample is halfway between two pixels, and a rounded product would fall short of the second.
func TestSamplesBetweenPixelsFallAsTensorFlowsDo(t *testing.T) {
	line := make([]float32, 31)
	for i := range line {
		line[i] = float32(i)
	}
	images := kerneltest.Tensor(line, 1, 1, len(line), 1)
	kerneltest.Op("CropAndResize", images, kerneltest.Tensor([]float32{0, 0.42, 0, 0.45}, 1, 4), tensor.Vector[int32](0), tensor.Vector[int32](1, 4)).
		Attr("method", "nearest").Expect(t, kerneltest.Tensor([]float32{13, 13, 13, 14}, 1, 1, 4, 1))
	kerneltest.Op("ImageProjectiveTransformV2", images, kerneltest.Tensor([]float32{0.9, 0.8, 0, 0, 0, 0, 0, 0}, 1, 8), tensor.Vector[int32](2, 4)).
		Attr("interpolation", "NEAREST").Expect(t, kerneltest.Tensor([]float32{0, 1, 2, 3, 1, 2, 3, 4}, 1, 2, 4, 1))
}

func TestWarmKernelsDoNotAllocate(t *testing.T) {
	images := kerneltest.Random[float32](1, 1, 32, 32, 16)
	for _, op := range []string{"ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic"} {
		assert.Zero(t, resize(op, images, 64, 64).Allocations(t), op)
	}
	assert.Zero(t, crop(images, 0, 0, 1, 1).Allocations(t))
	assert.Zero(t, suppress(100).Allocations(t))
}

func TestWildCoordinatesAreSafe(t *testing.T) {
	images, nan := kerneltest.Random[float32](1, 1, 4, 4, 1), float32(math.NaN())
	crop(images, -3e38, -3e38, 3e38, 3e38).Expect(t, kerneltest.Zeros(tensor.Float32, 1, 24, 24, 1))
	crop(images, 0, 0, nan, 1).ExpectError(t, status.InvalidArgument, "finite")
	resize("ResizeBilinear", images, 1<<15, 1<<15).ExpectError(t, status.ResourceExhausted)

	size, zeros := tensor.Vector[int32](2, 2), kerneltest.Zeros(tensor.Float32, 1, 2, 2, 1)
	kerneltest.Op("ScaleAndTranslate", images, size, tensor.Vector[float32](1e-30, 1), tensor.Vector(nan, 0)).Expect(t, zeros)
	kerneltest.Op("ImageProjectiveTransformV2", images, kerneltest.Tensor([]float32{nan, 0, 0, 0, 3e38, 0, 0, 0}, 1, 8), size).
		Attr("interpolation", "BILINEAR").Attr("fill_mode", "WRAP").Expect(t, zeros)
}

func suppress(boxes int) kerneltest.Call {
	return kerneltest.Op("NonMaxSuppressionV3", kerneltest.Random[float32](1, boxes, 4), kerneltest.Random[float32](2, boxes),
		tensor.Scalar[int32](100), tensor.Scalar[float32](0.5), tensor.Scalar[float32](0))
}

func BenchmarkResize(b *testing.B) {
	for _, op := range []string{"ResizeBilinear", "ResizeNearestNeighbor", "ResizeBicubic"} {
		b.Run(op+"/features", resize(op, kerneltest.Random[float32](1, 1, 64, 64, 64), 128, 128).Benchmark)
		b.Run(op+"/classes", resize(op, kerneltest.Random[float32](1, 1, 65, 65, 21), 513, 513).Benchmark)
		b.Run(op+"/photo", resize(op, kerneltest.Zeros(tensor.Uint8, 1, 480, 640, 3), 224, 224).Benchmark)
	}
}

func BenchmarkDetection(b *testing.B) {
	b.Run("CropAndResize", crop(kerneltest.Random[float32](1, 1, 240, 320, 3), slices.Repeat([]float32{0.1, 0.2, 0.6, 0.7}, 100)...).Benchmark)
	b.Run("NonMaxSuppression", suppress(2000).Benchmark)
}
