package imageops_test

import (
	"bytes"
	"cmp"
	"image"
	"image/color"
	"image/gif"
	"image/jpeg"
	"image/png"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/image/bmp"

	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// files returns a picture as a JPEG, a PNG, a GIF of three frames, and a BMP.
func files(t testing.TB, height, width int) map[string]string {
	picture := image.NewPaletted(image.Rect(0, 0, width, height), color.Palette{color.White, color.RGBA{R: 200, A: 255}})
	for i := range picture.Pix {
		picture.Pix[i] = uint8(i / 7 % 2)
	}
	var asJPEG, asPNG, asGIF, asBMP bytes.Buffer
	require.NoError(t, cmp.Or(jpeg.Encode(&asJPEG, picture, nil), png.Encode(&asPNG, picture), bmp.Encode(&asBMP, picture),
		gif.EncodeAll(&asGIF, &gif.GIF{Image: []*image.Paletted{picture, picture, picture}, Delay: make([]int, 3)})))
	return map[string]string{"JPEG": asJPEG.String(), "PNG": asPNG.String(), "GIF": asGIF.String(), "BMP": asBMP.String()}
}

func decode(contents string) kerneltest.Call {
	return kerneltest.Op("DecodeImage", tensor.Scalar(contents))
}

func TestPixelLimitCountsEveryFrame(t *testing.T) {
	env := kerneltest.NewEnvironment(t)
	for format, contents := range files(t, 10, 20) {
		if env.Limits.ImagePixels = 200; format == "GIF" {
			env.Limits.ImagePixels *= 3
		}
		assert.Equal(t, 20, decode(contents).In(env).Run(t)[0].Dim(-2))
		env.Limits.ImagePixels--
		decode(contents).In(env).ExpectError(t, status.ResourceExhausted, format)
	}
}

func TestStatedSizeIsRefusedBeforeDecoding(t *testing.T) {
	// The file holds one pixel, so to decode it would be to fail in another way.
	contents := []byte(files(t, 1, 1)["JPEG"])
	copy(contents[bytes.Index(contents, []byte("\xff\xc0"))+5:], "\xff\xff\xff\xff")
	kerneltest.Op("DecodeJpeg", tensor.Scalar(string(contents))).Attr("ratio", 8).ExpectError(t, status.ResourceExhausted, "pixels")
}

func TestTruncatedFilesAreInvalid(t *testing.T) {
	env := kerneltest.NewEnvironment(t)
	for format, contents := range files(t, 3, 4) {
		if format == "GIF" { // it may end after any frame
			contents = contents[:strings.Index(contents, ",")+14]
		}
		for size := 0; size < len(contents)-2; size += 1 + size/16 {
			decode(contents[:size]).In(env).ExpectError(t, status.InvalidArgument, format)
		}
	}
}

func TestUnsupportedFormsAreNamed(t *testing.T) {
	contents := files(t, 16, 16)["JPEG"]
	const frame = "\xff\xc0\x00\x11\x08"
	decode(strings.Replace(contents, frame, "\xff\xc3\x00\x11\x08", 1)).ExpectError(t, status.InvalidArgument, "lossless")
	decode(strings.Replace(contents, frame, "\xff\xc1\x00\x11\x0c", 1)).ExpectError(t, status.InvalidArgument, "12 bits")
	kerneltest.Op("EncodeJpeg", kerneltest.Zeros(tensor.Uint8, 2, 2, 3)).Attr("progressive", true).ExpectError(t, status.Unimplemented, "progressive")
}

func TestDecodeGifGivesColourForAGreyFile(t *testing.T) {
	grey := kerneltest.Op("EncodePng", kerneltest.Tensor([]uint8{7}, 1, 1, 1)).Run(t)[0]
	kerneltest.Op("DecodeGif", grey).Expect(t, kerneltest.Tensor([]uint8{7, 7, 7}, 1, 1, 1, 3))
}

// emptyJPEG returns a grey file of 8192×8192 pixels that has no data: one scan, or a progressive one.
func emptyJPEG(isProgressive bool) *tensor.Tensor {
	frame, coefficients := "\xc0", "\x00\x3f"
	if isProgressive {
		frame, coefficients = "\xc2", "\x00\x00"
	}
	return tensor.Scalar("\xff\xd8\xff\xdb\x00\x43\x00" + strings.Repeat("\x01", 64) +
		"\xff" + frame + "\x00\x0b\x08\x20\x00\x20\x00\x01\x01\x11\x00" +
		"\xff\xda\x00\x08\x01\x01\x00" + coefficients + "\x00\xff\xd9")
}

func TestCoefficientsCountAgainstTheLimits(t *testing.T) {
	env := kerneltest.NewEnvironment(t)
	env.Limits.TensorBytes = 1 << 20
	corner := tensor.Vector[int32](0, 0, 2, 2)
	assert.Equal(t, 4, kerneltest.Op("DecodeAndCropJpeg", emptyJPEG(false), corner).In(env).Run(t)[0].Len())
	kerneltest.Op("DecodeAndCropJpeg", emptyJPEG(true), corner).In(env).ExpectError(t, status.ResourceExhausted)
}

func FuzzDecodeImage(f *testing.F) {
	for _, contents := range files(f, 3, 5) {
		f.Add(contents)
	}
	env := kerneltest.NewEnvironment(f)
	env.Limits.ImagePixels = 1 << 12
	f.Fuzz(func(t *testing.T, contents string) {
		if _, err := decode(contents).In(env).Try(t); err != nil {
			require.Contains(t, []status.Code{status.InvalidArgument, status.ResourceExhausted}, status.CodeOf(err))
		}
	})
}

func BenchmarkDecode(b *testing.B) {
	encoded := files(b, 480, 640)
	for _, format := range []string{"JPEG", "PNG"} {
		b.Run(format, decode(encoded[format]).Benchmark)
	}
}

// BenchmarkDecodeJpeg takes a megapixel of waves and noise, which compresses about as a photograph does.
func BenchmarkDecodeJpeg(b *testing.B) {
	const side = 1024
	random := rand.New(rand.NewPCG(1, 2))
	picture := image.NewRGBA(image.Rect(0, 0, side, side))
	for i := range picture.Pix {
		x, y, channel := float64(i/4%side), float64(i/4/side), float64(i%4)
		picture.Pix[i] = uint8(128 + 90*math.Sin(x*y/9000+channel) + random.NormFloat64()*4)
	}
	var file bytes.Buffer
	require.NoError(b, jpeg.Encode(&file, picture, &jpeg.Options{Quality: 90}))
	call := kerneltest.Op("DecodeJpeg", tensor.Scalar(file.String()))
	b.Run("fast", call.Benchmark)
	b.Run("accurate", call.Attr("dct_method", "INTEGER_ACCURATE").Benchmark)
	b.Run("ratio2", call.Attr("ratio", 2).Benchmark)
	b.Run("grey", call.Attr("channels", 1).Benchmark)
}

func TestEncodePngTakesABatch(t *testing.T) {
	samples := []uint8{1, 2, 3, 4, 5, 6}
	encoded := kerneltest.Op("EncodePng", kerneltest.Tensor(samples, 3, 1, 2, 1)).Run(t)[0]
	require.Equal(t, tensor.Shape{3}, encoded.Shape())
	for i, contents := range tensor.Flat[string](encoded) {
		decode(contents).Expect(t, kerneltest.Tensor(samples[2*i:][:2], 1, 2, 1))
	}
}
