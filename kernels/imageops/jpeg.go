package imageops

import (
	"image"
	"image/color"
	"image/jpeg"
	"math"
	"slices"
	"strings"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
)

func init() {
	opmeta.Register(opmeta.Op("ExtractJpegShape").Input("contents: string").Output("image_shape: output_type").
		Attr("output_type: {int32, int64} = DT_INT32"))
	fallback.RegisterKernel("ExtractJpegShape", fallback.FactoryOf(extractJPEGShape))
}

func extractJPEGShape(ctx *fallback.OpKernelContext) error {
	contents, err := kernelkit.Scalar[string](ctx.Input(0), "contents")
	if err != nil {
		return err
	}
	config, err := jpeg.DecodeConfig(strings.NewReader(contents))
	if err != nil {
		return badImage(formatJPEG, err)
	}
	return kernelkit.SetInts(ctx, 0, []int{config.Height, config.Width, jpegComponents(config)}, 3)
}

func jpegComponents(config image.Config) int {
	switch config.ColorModel {
	case color.GrayModel:
		return 1
	case color.CMYKModel:
		return 4
	}
	return 3
}

type jpegOptions struct {
	ratio                   int
	smoothsChroma, recovers bool
	// dctMethod is a hint, and there is only the accurate method to give.
	dctMethod string
}

func (o jpegOptions) validate() error {
	if !slices.Contains([]int{1, 2, 4, 8}, o.ratio) {
		return status.Errorf(status.InvalidArgument, "ratio must be 1, 2, 4 or 8, got %d", o.ratio)
	}
	if !slices.Contains([]string{"", "INTEGER_FAST", "INTEGER_ACCURATE"}, o.dctMethod) {
		return status.Errorf(status.InvalidArgument, "dct_method must be empty, INTEGER_FAST or INTEGER_ACCURATE, got %q", o.dctMethod)
	}
	return nil
}

func (o jpegOptions) open(src source, wantsGrey bool) (imageFile, error) {
	config, err := jpeg.DecodeConfig(src.reader())
	if err != nil {
		return imageFile{}, err
	}
	return imageFile{
		frames: 1, height: divideUp(config.Height, o.ratio), width: divideUp(config.Width, o.ratio),
		channels: min(jpegComponents(config), 3), storedPixels: float64(config.Height) * float64(config.Width),
		decode: func(emit func(rowReader)) error {
			decoded, err := jpeg.Decode(src.reader())
			switch {
			case err == nil:
				emit(shrunkRows(o.rows(decoded, wantsGrey), config.Height, config.Width, o.ratio))
			case o.recovers:
				return status.Errorf(status.Unimplemented, "try_recover_truncated is not supported, and the JPEG image is damaged: %v", err)
			}
			return err
		},
	}, nil
}

func divideUp(n, by int) int { return (n + by - 1) / by }

func (o jpegOptions) rows(decoded image.Image, wantsGrey bool) rowReader {
	m, ok := decoded.(*image.YCbCr)
	switch {
	case !ok:
		return rowsOf(decoded)
	case wantsGrey:
		return greyRows(m.Y, m.YStride)
	}
	chroma := newChromaUpsampler(m, o.smoothsChroma)
	blueRow, redRow := make([]uint8, chroma.width*chroma.across), make([]uint8, chroma.width*chroma.across)
	return func(dst []pixel, x, y int) {
		chroma.row(blueRow, m.Cb, y)
		chroma.row(redRow, m.Cr, y)
		blue, red := blueRow[x:][:len(dst)], redRow[x:][:len(dst)]
		for i, luma := range m.Y[y*m.YStride+x:][:len(dst)] {
			dst[i] = pixelOfYCbCr(luma, blue[i], red[i])
		}
	}
}

// pixelOfYCbCr applies JFIF's matrix in fixed point, and rounds to 8 bits.
func pixelOfYCbCr(luma, blue, red uint8) pixel {
	y, cb, cr := int32(luma)<<16+1<<15, int32(blue)-128, int32(red)-128
	level := func(x int32) uint16 { return uint16(min(max(x>>16, 0), math.MaxUint8)) * byteToWord }
	return pixel{level(y + 91881*cr), level(y - 22554*cb - 46802*cr), level(y + 116130*cb), opaque}
}

// chromaUpsampler enlarges a plane of chroma to the size of the image.
type chromaUpsampler struct {
	height, width, stride int
	down, across          int
	// smooths mixes each sample three to one with its nearest neighbour. Otherwise samples are repeated.
	smooths bool
}

func newChromaUpsampler(m *image.YCbCr, smooths bool) chromaUpsampler {
	factors := map[image.YCbCrSubsampleRatio][2]int{
		image.YCbCrSubsampleRatio444: {1, 1}, image.YCbCrSubsampleRatio422: {1, 2}, image.YCbCrSubsampleRatio411: {1, 4},
		image.YCbCrSubsampleRatio440: {2, 1}, image.YCbCrSubsampleRatio420: {2, 2}, image.YCbCrSubsampleRatio410: {2, 4},
	}[m.SubsampleRatio]
	down, across := factors[0], factors[1]
	return chromaUpsampler{divideUp(m.Rect.Dy(), down), divideUp(m.Rect.Dx(), across), m.CStride, down, across, smooths && across <= 2}
}

func (u chromaUpsampler) row(dst, plane []uint8, y int) {
	near := plane[y/u.down*u.stride:][:u.width]
	far := near
	if u.smooths && u.down == 2 {
		far = plane[clamp(y/2+y%2*2-1, 0, u.height-1)*u.stride:][:u.width]
	}
	mixed := func(x int) int { return 3*int(near[x]) + int(far[x]) }
	if u.smooths && u.across == 2 {
		left, centre := mixed(0), mixed(0)
		for x := range near {
			right := mixed(min(x+1, u.width-1))
			dst[2*x], dst[2*x+1] = uint8((3*centre+left+8)>>4), uint8((3*centre+right+7)>>4)
			left, centre = centre, right
		}
		return
	}
	for x := range near {
		kernelkit.Fill(dst[x*u.across:][:u.across], uint8((mixed(x)+2)>>2))
	}
}

// shrunkRows averages squares of ratio by ratio pixels.
func shrunkRows(read rowReader, height, width, ratio int) rowReader {
	if ratio == 1 {
		return read
	}
	full, sums := make([]pixel, width), make([][3]int, divideUp(width, ratio))
	return func(dst []pixel, x, y int) {
		clear(sums)
		for row := range ratio {
			read(full, 0, min(y*ratio+row, height-1))
			for column := range len(sums) * ratio {
				sum, p := &sums[column/ratio], &full[min(column, width-1)]
				sum[0], sum[1], sum[2] = sum[0]+int(p[0]), sum[1]+int(p[1]), sum[2]+int(p[2])
			}
		}
		area := ratio * ratio
		for i, sum := range sums[x:][:len(dst)] {
			dst[i] = pixel{uint16(sum[0] / area), uint16(sum[1] / area), uint16(sum[2] / area), opaque}
		}
	}
}
