package mathops

import (
	"math"
	"strings"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	for _, op := range []string{"CheckNumerics", "CheckNumericsV2"} {
		opmeta.Register(opmeta.Op(op).Input("tensor: T").Output("output: T").Attr(typeAttr(floatTypes), "message: string").Stateful().
			SameShapeAs(0))
		register[float32](op, newCheckNumerics[float32])
		register[float64](op, newCheckNumerics[float64])
	}
}

func newCheckNumerics[T tensor.Float](c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	var message string
	err := c.GetAttr("message", &message)
	sum := newSum[T](c)
	return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) error {
		values := tensor.Flat[T](ctx.Input(0))
		total := fallback.Local[[1]T](ctx)
		// A finite sum clears every term, and is much quicker to find than a culprit.
		sum.Rows(total[:], values, len(values))
		if total[0]*0 != 0 {
			if found := describeNonFinite(values); found != "" {
				return status.Errorf(status.InvalidArgument, "%q: the tensor had %s values", message, found)
			}
		}
		ctx.SetOutput(0, ctx.Input(0))
		return nil
	}), err
}

func describeNonFinite[T tensor.Float](values []T) string {
	var found [3]bool
	for _, v := range values {
		found[0] = found[0] || math.IsInf(float64(v), -1)
		found[1] = found[1] || math.IsInf(float64(v), 1)
		found[2] = found[2] || math.IsNaN(float64(v))
	}
	var kinds []string
	for i, kind := range [...]string{"-Inf", "+Inf", "NaN"} {
		if found[i] {
			kinds = append(kinds, kind)
		}
	}
	return strings.Join(kinds, " and ")
}
