package quantops_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/tensor"
)

// The answers here are TensorFlow's.

func TestMinFirstStopsAtTheLastFloatInAnInt32(t *testing.T) {
	call := kerneltest.Op("QuantizeV2", tensor.Vector[float32](1.75, 2, -1.5), tensor.Scalar[float32](-1.5), tensor.Scalar[float32](1.75))
	levels := call.Attr("T", tensor.QInt32).Attr("mode", "MIN_FIRST").Run(t)[0]
	assert.Equal(t, []int32{2147483520, 2147483520, -2147483648}, tensor.Flat[int32](levels))
}

func TestTheRangeOfOneChannelIsScalar(t *testing.T) {
	call := kerneltest.Op("QuantizeV2", kerneltest.Zeros(tensor.Float32, 4, 1), tensor.Vector[float32](0), tensor.Vector[float32](4))
	outputs := call.Attr("T", tensor.QInt8).Attr("mode", "SCALED").Attr("axis", 1).Run(t)
	assert.Zero(t, outputs[1].Rank())
	assert.Zero(t, outputs[2].Rank())
}
