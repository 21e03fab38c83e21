package textkit

import (
	"context"
	"io"
	"math"
	"strings"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/status"
)

// CheckSize fails with ResourceExhausted if that many bytes are too much text for one tensor.
func CheckSize(ctx *fallback.OpKernelContext, size int) error {
	if limit := ctx.Limits().TensorBytes; size > limit {
		return status.Errorf(status.ResourceExhausted, "the text exceeds the limit of %d bytes per tensor", limit)
	}
	return nil
}

// Size returns the total length of texts. It saturates.
func Size(texts []string) int {
	var size uint64
	for _, text := range texts {
		size += uint64(len(text))
	}
	return int(min(size, math.MaxInt))
}

// Cost estimates the nanoseconds that one of texts takes, for a parallel loop.
func Cost(texts []string, perText, perByte float64) float64 {
	return perText + perByte*float64(Size(texts))/float64(max(len(texts), 1))
}

// ReadAll is [io.ReadAll] for a string that goes into a tensor, beside others that take used bytes.
func ReadAll(ctx *fallback.OpKernelContext, r io.Reader, used int) (string, error) {
	var text strings.Builder
	if _, err := io.Copy(&text, io.LimitReader(Cancellable(ctx.Context(), r), int64(ctx.Limits().TensorBytes-used)+1)); err != nil {
		return "", err
	}
	return text.String(), CheckSize(ctx, used+text.Len())
}

// ReadFile returns the contents of a file that the model names. It blocks.
func ReadFile(ctx *fallback.OpKernelContext, name string) (string, error) {
	file, err := ctx.Open(name)
	if err != nil {
		return "", err
	}
	defer file.Close()
	text, err := ReadAll(ctx, file, 0)
	return text, status.Annotate(err, "file %q", name)
}

// Cancellable returns a reader that fails once the call has ended, which stops a long decoding.
func Cancellable(call context.Context, r io.Reader) io.Reader { return cancellable{call, r} }

type cancellable struct {
	call   context.Context
	reader io.Reader
}

func (c cancellable) Read(p []byte) (int, error) {
	if err := c.call.Err(); err != nil {
		return 0, err
	}
	return c.reader.Read(p)
}
