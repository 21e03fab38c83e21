// Package codec holds what the picture decoders in its folders share.
//
// Each of them opens a file by reading its size, and then decodes it into rows of interleaved samples that the
// caller has allocated. They take the files that TensorFlow takes, damaged ones too, and give its pixels, which
// the decoders of the standard library do not. They never write to the file's bytes. An error that has no status
// code says what is wrong with the file.
package codec

import (
	"context"
	"errors"
)

// Call is what a decoder gets from its caller.
type Call struct {
	// Context is checked every few rows.
	Context context.Context
	// Scratch returns unspecified bytes, aligned to 8, that last until the decoder returns. All the memory that
	// grows with the picture comes from it.
	Scratch func(size int) ([]byte, error)
}

// ErrTruncated is the error of a file that ends too early.
var ErrTruncated = errors.New("the file is cut short")
