package conformance

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/opmeta"
)

var snapshots atomic.Int64

func init() {
	opmeta.Register(opmeta.Op("Snapshot").Input("input: T").Output("output: T").Attr("T: type"))
	fallback.RegisterKernel("Snapshot", fallback.FactoryOf(func(ctx *fallback.OpKernelContext) error {
		snapshots.Add(1)
		ctx.SetOutput(0, ctx.Input(0))
		return nil
	}))
}

func TestOpsRunsTheLinkedOps(t *testing.T) {
	t.Run("suites", func(t *testing.T) { Ops(t) })
	assert.Positive(t, snapshots.Load())
}
