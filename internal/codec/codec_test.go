package codec_test

import (
	"bytes"
	"context"
	"image"
	"io/fs"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt/internal/codec"
	"github.com/kfrt/kfrt/internal/codec/bmp"
	"github.com/kfrt/kfrt/internal/codec/gif"
	"github.com/kfrt/kfrt/internal/codec/jpeg"
	"github.com/kfrt/kfrt/internal/codec/png"
	"github.com/kfrt/kfrt/internal/simd"
	"github.com/kfrt/kfrt/internal/testing/conformance"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tfpb"
)

// The conformance suites compare the pixels with TensorFlow's. These tests borrow their files.

func drawnFiles(t testing.TB, format string) [][]byte {
	var files [][]byte
	for _, c := range conformance.Read(t, filepath.Join("..", "..", "testdata", "cases", "faults", "drawn_"+format+".zip")) {
		data, err := fs.ReadFile(c.FS, c.Model)
		require.NoError(t, err)
		var graph tfpb.GraphDef
		require.NoError(t, proto.Unmarshal(data, &graph))
		files = append(files, graph.GetNode()[0].GetAttr()["value"].GetTensor().GetStringVal()[0])
	}
	return files
}

// trial is a call of a decoder, whose memory starts out full of junk.
type trial struct {
	codec.Call
	junk byte
	isa  *simd.Table
	// choices is used up by the options that a decoder picks.
	choices uint64
}

func newTrial(ctx context.Context, junk byte, isa *simd.Table, choices uint64) *trial {
	t := &trial{junk: junk, isa: isa, choices: choices}
	t.Call = codec.Call{Context: ctx, Scratch: func(size int) ([]byte, error) { return bytes.Repeat([]byte{junk}, size), nil }}
	return t
}

func (t *trial) below(n int) int {
	choice := t.choices % uint64(n)
	t.choices /= uint64(n)
	return int(choice)
}

var errTooLarge = status.Errorf(status.ResourceExhausted, "the picture is too large for a test")

func (t *trial) output(height, width, pixelBytes int) ([]byte, error) {
	if int64(height)*int64(width) > 1<<14 {
		return nil, errTooLarge
	}
	return t.Scratch(height * width * pixelBytes)
}

func (t *trial) jpeg(data []byte) ([]byte, error) {
	f, err := jpeg.Open(data)
	if err != nil {
		return nil, err
	}
	o := jpeg.Options{
		Channels: 1 + 2*t.below(2), Ratio: 1 << t.below(4), AccurateDCT: t.below(2) == 1, SmoothChroma: t.below(2) == 1,
		Recover: t.below(2) == 0, AcceptableFraction: float32(t.below(3)) / 2, ISA: t.isa,
	}
	size := f.Size(o.Ratio)
	o.Window.Min = image.Pt(t.below(size.X), t.below(size.Y))
	o.Window.Max = size.Sub(image.Pt(t.below(size.X-o.Window.Min.X), t.below(size.Y-o.Window.Min.Y)))
	dst, err := t.output(f.Height, f.Width, o.Channels)
	if err != nil {
		return nil, err
	}
	dst = dst[:o.Window.Dx()*o.Window.Dy()*o.Channels]
	return dst, f.Decode(t.Call, dst, o)
}

func (t *trial) png(data []byte) ([]byte, error) {
	f, err := png.Open(data)
	if err != nil {
		return nil, err
	}
	channels := []int{f.Channels, 1, 3, 4}[t.below(4)]
	sampleBytes := 1 + t.below(1+f.Depth/16)
	dst, err := t.output(f.Height, f.Width, channels*sampleBytes)
	if err != nil {
		return nil, err
	}
	return dst, f.Decode(t.Call, dst, channels, sampleBytes)
}

func (t *trial) gif(data []byte) ([]byte, error) {
	f, err := gif.Open(data)
	if err != nil {
		return nil, err
	}
	if err := f.DropDamaged(t.Call); err != nil {
		return nil, err
	}
	dst, err := t.output(f.Frames*f.Height, f.Width, 3)
	if err != nil {
		return nil, err
	}
	return dst, f.Decode(t.Call, dst)
}

func (t *trial) bmp(data []byte) ([]byte, error) {
	f, err := bmp.Open(data)
	if err != nil {
		return nil, err
	}
	channels := []int{f.Channels, 3, 4}[t.below(3)]
	dst, err := t.output(f.Height, f.Width, channels)
	if err != nil {
		return nil, err
	}
	return dst, f.Decode(t.Call, dst, channels)
}

var decoders = map[string]func(*trial, []byte) ([]byte, error){
	"jpeg": (*trial).jpeg, "png": (*trial).png, "gif": (*trial).gif, "bmp": (*trial).bmp,
}

// fuzz requires that the file stays as it is, and that the answer depends on neither old memory nor the instruction set.
func fuzz(f *testing.F, format string) {
	for i, file := range drawnFiles(f, format) {
		f.Add(file, uint64(i)*0x9e3779b97f4a7c15>>(i%64))
	}
	decode := decoders[format]
	f.Fuzz(func(t *testing.T, file []byte, choices uint64) {
		before := bytes.Clone(file)
		want, wantErr := decode(newTrial(t.Context(), 0, simd.For(simd.Scalar), choices), file)
		got, err := decode(newTrial(t.Context(), 0xa5, simd.Best(), choices), file)
		require.True(t, bytes.Equal(before, file), "the file was written to")
		require.Equal(t, wantErr, err)
		if err == nil {
			require.Equal(t, want, got)
		}
	})
}

func FuzzJPEG(f *testing.F) { fuzz(f, "jpeg") }
func FuzzPNG(f *testing.F)  { fuzz(f, "png") }
func FuzzGIF(f *testing.F)  { fuzz(f, "gif") }
func FuzzBMP(f *testing.F)  { fuzz(f, "bmp") }

func TestDecodersHeedTheirCall(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for format, decode := range decoders {
		for _, file := range drawnFiles(t, format) {
			_, err := decode(newTrial(ended, 0, simd.Best(), 0), file)
			require.ErrorIs(t, err, context.Canceled, format)
		}
	}
}
