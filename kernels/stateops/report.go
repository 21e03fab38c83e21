package stateops

import (
	"cmp"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// maxSummarized bounds how many elements of one tensor a message shows.
const maxSummarized = 10_000

func init() {
	kernelkit.Define(opmeta.Op("Assert").Input("condition: bool", "data: T").Attr("T: list(type) >= 1", "summarize: int = 3").
		Stateful(), newAssertion)
	kernelkit.Define(opmeta.Op("Print").Input("input: T", "data: U").Output("output: T").Stateful().
		Attr("T: type", "U: list(type) >= 0", "message: string = ''", "first_n: int = -1", "summarize: int = 3"), newPrintTensors)
	kernelkit.Define(opmeta.Op("PrintV2").Input("input: string").
		Attr("output_stream: string = 'stderr'", `end: string = "\n"`).Stateful(), newPrintText)
	kernelkit.DefineFunc(opmeta.Op("Timestamp").Output("ts: double").Stateful(), func(ctx *fallback.OpKernelContext) error {
		return kernelkit.SetScalar(ctx, 0, float64(time.Now().UnixMicro())/1e6)
	})
}

// summarize shows the first count elements of each tensor, or all if count is negative. Strings are quoted.
func summarize(tensors []*tensor.Tensor, count int) string {
	if count < 0 || count > maxSummarized {
		count = maxSummarized
	}
	parts := make([]string, len(tensors))
	for i, t := range tensors {
		if t.DType() == tensor.String && t.Rank() == 0 { // a message, which must not be cut short
			parts[i] = fmt.Sprintf("[%.*q]", maxSummarized, tensor.Flat[string](t)[0])
		} else {
			parts[i] = "[" + t.Summarize(count) + "]"
		}
	}
	return strings.Join(parts, " ")
}

type assertion struct{ summarized int }

func newAssertion(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	k := new(assertion)
	return k, c.GetAttr("summarize", &k.summarized)
}

func (k *assertion) Compute(ctx *fallback.OpKernelContext) error {
	condition := ctx.Input(0)
	if condition.Len() != 1 || condition.Rank() > 1 {
		return status.Errorf(status.InvalidArgument, "the condition must be a scalar, got shape %s", condition.Shape())
	}
	if tensor.Flat[bool](condition)[0] {
		return nil
	}
	return status.Errorf(status.InvalidArgument, "assertion failed: %s", summarize(ctx.Inputs()[1:], k.summarized))
}

// logPrinted sends a model's text to the host's logger. A library has no terminal of its own, and a model
// must not choose a file to write to.
func logPrinted(ctx *fallback.OpKernelContext, node, text string) {
	ctx.Host().Logger().InfoContext(ctx.Context(), "the model printed", "node", node, "text", text)
}

type printTensors struct {
	node, message string
	summarized    int
	// maxPrints is negative if there is no limit.
	maxPrints int64
	prints    atomic.Int64
}

func newPrintTensors(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	k := &printTensors{node: c.Name()}
	return k, cmp.Or(c.GetAttr("message", &k.message), c.GetAttr("first_n", &k.maxPrints), c.GetAttr("summarize", &k.summarized))
}

func (k *printTensors) Compute(ctx *fallback.OpKernelContext) error {
	if k.maxPrints < 0 || k.prints.Add(1) <= k.maxPrints {
		logPrinted(ctx, k.node, k.message+summarize(ctx.Inputs()[1:], k.summarized))
	}
	return passFirstInput(ctx)
}

func newPrintText(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	var end string
	node, err := c.Name(), c.GetAttr("end", &end)
	end = strings.TrimSuffix(end, "\n") // a record is a line already
	return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) error {
		text, err := kernelkit.Scalar[string](ctx.Input(0), "input")
		if err == nil {
			logPrinted(ctx, node, text+end)
		}
		return err
	}), err
}
