package imageops

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"hash/crc32"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/codec/png"
	"github.com/kfrt/kfrt/internal/rawdata"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
)

func init() {
	opmeta.Register(opmeta.Op("EncodePng").Input("image: T").Output("contents: string").
		Attr("compression: int = -1", "T: {uint8, uint16} = DT_UINT8"))
	fallback.RegisterKernel("EncodePng", func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		var k pngEncoder
		err := c.GetAttr("compression", &k.level)
		if k.level < zlib.DefaultCompression || k.level > zlib.BestCompression {
			err = status.Errorf(status.InvalidArgument, "compression must be from -1 to 9, got %d", k.level)
		}
		return k, err
	})
}

// pngColorTypes holds the colour type of an image with one to four channels.
var pngColorTypes = [...]byte{0, 4, 2, 6}

// pngEncoder does not use image/png, which cannot write grey with alpha, and drops an opaque alpha channel.
type pngEncoder struct{ level int }

func (k pngEncoder) Compute(ctx *fallback.OpKernelContext) error {
	images := ctx.Input(0)
	if err := kernelkit.CheckMinRank(images, "the image", 3); err != nil {
		return err
	}
	if images.Len() == 0 || images.Dim(-1) > len(pngColorTypes) {
		return status.Errorf(status.InvalidArgument, "the image must have pixels, of 1 to 4 channels, got shape %s", images.Shape())
	}
	files, err := kernelkit.Output[string](ctx, 0, images.Shape()[:images.Rank()-3]...)
	if err != nil {
		return err
	}
	size := len(images.Bytes()) / len(files)
	compressors := make([]*zlib.Writer, ctx.Host().Cores()) // each takes most of a megabyte
	return ctx.Host().ParallelFor(ctx.Context(), len(files), 30*float64(size), func(worker, lo, hi int) {
		if compressors[worker] == nil {
			compressors[worker], _ = zlib.NewWriterLevel(nil, k.level) // the level was checked
		}
		for i := lo; i < hi; i++ {
			files[i] = encodePNG(compressors[worker], images.Bytes()[i*size:][:size], images.Dim(-3), images.Dim(-2), images.Dim(-1))
		}
	})
}

func encodePNG(writer *zlib.Writer, samples []byte, height, width, channels int) string {
	const filterSub = 1
	rowSize := len(samples) / height
	pixelSize := rowSize / width
	var compressed bytes.Buffer
	writer.Reset(&compressed)
	line := make([]byte, 1+rowSize)
	line[0] = filterSub
	for source := range slices.Chunk(samples, rowSize) {
		row := line[1:]
		copy(row, source)
		rawdata.Reorder(row, pixelSize/channels, false, true)
		for i := rowSize - 1; i >= pixelSize; i-- {
			row[i] -= row[i-pixelSize]
		}
		_, _ = writer.Write(line) // a buffer takes every write
	}
	writer.Close()

	header := binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint32(nil, uint32(width)), uint32(height))
	header = append(header, byte(8*pixelSize/channels), pngColorTypes[channels-1], 0, 0, 0)
	file := appendPNGChunk([]byte(png.Signature), "IHDR", header)
	return string(appendPNGChunk(appendPNGChunk(file, "IDAT", compressed.Bytes()), "IEND", nil))
}

func appendPNGChunk(file []byte, name string, data []byte) []byte {
	file = binary.BigEndian.AppendUint32(file, uint32(len(data)))
	start := len(file)
	file = append(append(file, name...), data...)
	return binary.BigEndian.AppendUint32(file, crc32.ChecksumIEEE(file[start:]))
}
