package kfrt

import "github.com/kfrt/kfrt/engine"

// Precision is the arithmetic in which a model's products and convolutions run.
type Precision = engine.Precision

const (
	// Float32 computes what the model says. It is the default.
	Float32 = engine.Float32
	// Int8 rounds weights and activations to 8 bits in the layers that become faster by it.
	Int8 = engine.Int8
)

// WithPrecision trades accuracy for speed and memory. A model that was saved quantised needs no option.
func WithPrecision(precision Precision) Option { return engine.WithPrecision(precision) }

// WithCalibration names a file of `kfrt calibrate`, with whose ranges activations stay in 8 bits from layer to
// layer. It implies [Int8]. A file that was made for another model is refused.
func WithCalibration(path string) Option { return engine.WithCalibration(path) }

// Calibrator makes the file for [WithCalibration], by running a model on samples of its real inputs.
type Calibrator = engine.Calibrator

// Calibration is what a [Calibrator] has found.
type Calibration = engine.Calibration
