package engine

import (
	"github.com/kfrt/kfrt/internal/calibration"
	"github.com/kfrt/kfrt/internal/frontend"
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
	case c.isUnoptimized && (c.precision == Int8 || c.calibrationPath != ""):
		return status.Errorf(status.InvalidArgument, "the precision %s needs the default optimisations", Int8)
	}
	return c.readPlan()
}

// readPlan sets what the quantising passes are told, unless a calibration that is being made has done so.
func (c *config) readPlan() error {
	switch {
	case c.plan != nil:
		c.calibrationPath = ""
	case c.calibrationPath != "":
		file, err := calibration.ReadFile(c.calibrationPath)
		if err != nil {
			return err
		}
		c.plan = calibration.NewPlan(file.Layers)
		c.calibratedModel = file.Model
	case c.precision == Int8:
		c.plan = new(calibration.Plan)
	}
	return nil
}

// checkCalibration refuses a calibration of another model.
func (c *config) checkCalibration(location frontend.Location) error {
	if c.calibrationPath == "" {
		return nil
	}
	actual, err := fingerprint(location)
	if err == nil && actual != c.calibratedModel {
		err = status.Errorf(status.FailedPrecondition, "calibration %q was made for another model than %q; run kfrt calibrate again", c.calibrationPath, location.Name)
	}
	return err
}
