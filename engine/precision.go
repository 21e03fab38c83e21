package engine

import (
	"github.com/kfrt/kfrt/status"
)

// Precision is the arithmetic in which a model's products and convolutions run.
type Precision string

const (
	// Float32 computes what the model says. It is the default.
	Float32 Precision = "float32"
	// Int8 rounds weights and activations to 8 bits in the layers that become faster by it.
	Int8 Precision = "int8"
)

// WithPrecision trades accuracy for speed and memory. A model that was saved quantised needs no option.
func WithPrecision(precision Precision) Option { return func(c *config) { c.precision = precision } }

// WithCalibration names a file of `kfrt calibrate`, with whose ranges activations stay in 8 bits from layer to
// layer. It implies [Int8]. A file that was made for another model is refused.
func WithCalibration(path string) Option { return func(c *config) { c.calibrationPath = path } }

func (c *config) checkPrecision() error {
	switch {
	case c.precision != "" && c.precision != Float32 && c.precision != Int8:
		return status.Errorf(status.InvalidArgument, "the precision must be %s or %s, not %q", Float32, Int8, c.precision)
	case c.precision == Float32 && c.calibrationPath != "":
		return status.Errorf(status.InvalidArgument, "a calibration is for the precision %s, not %s", Int8, Float32)
	}
	return nil
}
