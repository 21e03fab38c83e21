package parseops

import (
	"compress/gzip"
	"compress/zlib"
	"io"
	"strings"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/textkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	kernelkit.Define(opmeta.Op("DecodeCompressed").Input("bytes: string").Output("output: string").Attr("compression_type: string = ''"), newDecompressor)
}

// decompressor opens a stream. It is nil for strings that are not compressed.
type decompressor func(io.Reader) (io.ReadCloser, error)

func newDecompressor(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	var name string
	switch err := c.GetAttr("compression_type", &name); name {
	case "":
		return decompressor(nil), err
	case "ZLIB":
		return decompressor(zlib.NewReader), nil
	case "GZIP":
		return decompressor(func(r io.Reader) (io.ReadCloser, error) { return gzip.NewReader(r) }), nil
	}
	return nil, status.Errorf(status.InvalidArgument, "compression_type must be empty, ZLIB or GZIP, got %q", name)
}

func (open decompressor) Compute(ctx *fallback.OpKernelContext) error {
	if open == nil {
		ctx.SetOutput(0, ctx.Input(0))
		return nil
	}
	out, err := kernelkit.Output[string](ctx, 0, ctx.Input(0).Shape()...)
	if err != nil {
		return err
	}
	used := 0
	for i, compressed := range tensor.Flat[string](ctx.Input(0)) {
		if compressed == "" {
			continue
		}
		stream, err := open(strings.NewReader(compressed))
		if err == nil {
			out[i], err = textkit.ReadAll(ctx, stream, used)
		}
		if status.CodeOf(err) == status.Unknown {
			err = status.Errorf(status.DataLoss, "%w", err)
		}
		if err != nil {
			return status.Annotate(err, "element %d", i)
		}
		used += len(out[i])
	}
	return nil
}
