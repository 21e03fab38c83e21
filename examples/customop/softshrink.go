package main

import (
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/toolkit"
	"github.com/kfrt/kfrt/opmeta"
)

func init() {
	opmeta.Register(opmeta.Op("SoftShrink").Input("x: T").Output("y: T").
		Attr("T: {float}", "threshold: float = 0.5").Elementwise())
	fallback.RegisterKernel("SoftShrink", newSoftShrink)
}

// newSoftShrink makes a kernel that moves each element toward zero by the threshold, and no further.
func newSoftShrink(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	var threshold float32
	if err := c.GetAttr("threshold", &threshold); err != nil {
		return nil, err
	}
	vector := toolkit.NewMath(c)
	const nanosecondsPerElement = 0.2
	return toolkit.Elementwise(nanosecondsPerElement, func(b toolkit.Block[float32]) {
		vector.Clamp(b.Spare, b.In[0], -threshold, threshold)
		vector.Sub(b.Out, b.In[0], b.Spare)
	}), nil
}
