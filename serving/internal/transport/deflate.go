package transport

import (
	"compress/zlib"
	"io"

	"google.golang.org/grpc/encoding"
)

// deflate is a compression that gRPC's other implementations offer their clients, and grpc-go lacks.
type deflate struct{}

func init() {
	if encoding.GetCompressor(deflate{}.Name()) == nil {
		encoding.RegisterCompressor(deflate{})
	}
}

func (deflate) Name() string                                 { return "deflate" }
func (deflate) Compress(w io.Writer) (io.WriteCloser, error) { return zlib.NewWriter(w), nil }
func (deflate) Decompress(r io.Reader) (io.Reader, error)    { return zlib.NewReader(r) }
