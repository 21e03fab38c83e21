package passes

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestTheOrderIsChecked(t *testing.T) {
	r := NewRegistry(Default())
	require.NoError(t, r.RegisterPipeline("backward", "", "fuse-epilogues,fuse-products"))
	assert.ErrorContains(t, checkOrder(fusionPasses, r.find("backward")), `runs "fuse-epilogues" before "fuse-products"`)
	assert.ErrorContains(t, checkOrder([]builtin{{name: "inline", after: []string{"typo"}}}, r.find("fuse")), "does not exist")
}
