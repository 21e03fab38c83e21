package textkit

import (
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func TestParseReadsWhatCReads(t *testing.T) {
	dst := tensor.Vector[float32](0)
	for text, want := range map[string]float32{"\t+1.5\n": 1.5, "0x10": 16, "-0x1p3": -8, "1e50": float32(math.Inf(1)), "1e-50": 0} {
		require.NoError(t, Parse(dst, 0, text))
		assert.Equal(t, want, dst.At(0), text)
	}
	for _, text := range []string{"-nan", "NaN(1)"} {
		require.NoError(t, Parse(dst, 0, text))
		assert.True(t, math.IsNaN(float64(tensor.Flat[float32](dst)[0])), text)
	}
	for _, text := range []string{"", "1_0", "0x1_0p0", "0x.", "- 5", "1e", "\u00a05"} {
		assert.ErrorIs(t, Parse(dst, 0, text), status.InvalidArgument, text)
	}
}
