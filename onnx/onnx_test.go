package onnx_test

import (
	"os/exec"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/async"
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/testing/conformance"
	"github.com/kfrt/kfrt/kernels/toolkit"
	"github.com/kfrt/kfrt/onnx"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// scaling is y = x * w, where w has an initialiser.
var scaling = input("x", "FLOAT", "batch") + input("w", "FLOAT", 1) + output("y") +
	`initializer {name: "w" data_type: FLOAT dims: 1 float_data: 2}` + node("y", "Mul", "x w", `name: "/layer.0/Mul"`)

func TestTheSignatureKeepsTheFilesNames(t *testing.T) {
	signature, err := mustLoad(t, modelFile(t, scaling)).Signature("")
	require.NoError(t, err)
	assert.Equal(t, []kfrt.TensorInfo{
		{Name: "w", DType: tensor.Float32, Shape: tensor.Partial(1), IsOptional: true},
		{Name: "x", DType: tensor.Float32, Shape: tensor.Partial(-1), SizeNames: []string{"batch"}},
	}, signature.Inputs)
	assert.Equal(t, []kfrt.TensorInfo{{Name: "y", DType: tensor.Float32, Shape: tensor.Partial(-1)}}, signature.Outputs)
}

func TestAnInputWithAnInitialiserIsOptional(t *testing.T) {
	model := mustLoad(t, modelFile(t, scaling))
	x := tensor.Vector[float32](1, 3)
	w := tensor.Vector[float32](10)
	for range 2 {
		assert.Equal(t, []float32{2, 6}, floatsOf(t, model, kfrt.Inputs{"x": x}))
		assert.Equal(t, []float32{10, 30}, floatsOf(t, model, kfrt.Inputs{"x": x, "w": w}))
	}
	bound, err := model.Bind("", []string{"x", "w"}, nil)
	require.NoError(t, err)
	late := async.New[*tensor.Tensor]()
	outputs, done := bound.Start(t.Context(), async.Ready(x), late)
	late.Set(w)
	_, err = done.Await(t.Context())
	require.NoError(t, err)
	y, err := outputs[0].Get()
	require.NoError(t, err)
	assert.Equal(t, []float32{10, 30}, tensor.Flat[float32](y))
}

func TestTracesAndErrorsGiveTheFilesNodeNames(t *testing.T) {
	var traced []string
	model := mustLoad(t, modelFile(t, scaling), kfrt.WithThreads(1), kfrt.WithTracer(func(e kfrt.TraceEvent) { traced = append(traced, e.Node) }))
	floatsOf(t, model, kfrt.Inputs{"x": tensor.Vector[float32](1, 3)})
	assert.Contains(t, traced, "/layer.0/Mul")

	lookup := input("x", "FLOAT", 2) + input("i", "INT64") + output("y") + node("y", "Gather", "x i", `name: "/embeddings/Gather"`)
	_, err := mustLoad(t, modelFile(t, lookup)).Run(t.Context(), kfrt.Inputs{"x": tensor.Vector[float32](1, 3), "i": tensor.Scalar[int64](2)})
	assert.ErrorContains(t, err, `node "/embeddings/Gather"`)
}

func TestOneErrorListsEveryMissingOp(t *testing.T) {
	graph := input("x", "FLOAT") + output("y") + node("a", "Frob", "x") + node("y", "Twiddle", "a", `domain: "com.example"`) + node("unused", "Train", "x")
	_, err := loadBytes(t, modelFile(t, graph, `opset_import {domain: "com.example" version: 3}`))
	assert.Equal(t, status.NotFound, status.CodeOf(err))
	assert.ErrorContains(t, err, "missing ops: Frob (ai.onnx, version 21), Twiddle (com.example, version 3);")
}

func TestAHostCanAddAnOpOfACustomDomain(t *testing.T) {
	ops := opmeta.NewRegistry(opmeta.Default())
	kernels := fallback.NewRegistry(fallback.Default())
	name := onnx.OpName("com.example", "Shift")
	require.NoError(t, ops.Register(opmeta.Op(name).Input("x: float").Output("y: float").Attr("by: float").SameShapeAs(0)))
	require.NoError(t, kernels.Register(name, func(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
		var by float32
		err := c.GetAttr("by", &by)
		return toolkit.Elementwise(1, func(b toolkit.Block[float32]) {
			for i, x := range b.In[0] {
				b.Out[i] = x + by
			}
		}), err
	}))
	graph := input("x", "FLOAT", 2) + output("y") + node("y", "Shift", "x", `domain: "com.example" attribute {name: "by" type: FLOAT f: 5}`)
	model := mustLoad(t, modelFile(t, graph, `opset_import {domain: "com.example" version: 1}`), kfrt.WithKernels(ops, kernels))
	assert.Equal(t, []float32{6, 7}, floatsOf(t, model, kfrt.Inputs{"x": tensor.Vector[float32](1, 2)}))
}

func TestHalvesAreComputedAsFloat32(t *testing.T) {
	// x*x overflows a float16, but is never rounded to one.
	graph := input("x", "FLOAT16") + output("y") + node("square", "Mul", "x x") + node("y", "Sqrt", "square")
	outputs, err := mustLoad(t, modelFile(t, graph)).Run(t.Context(), kfrt.Inputs{"x": tensor.Scalar(tensor.F16From(1000))})
	require.NoError(t, err)
	assert.Equal(t, []tensor.F16{tensor.F16From(1000)}, tensor.Flat[tensor.F16](outputs["y"]))
}

func TestFourBitWeightsAreUnpacked(t *testing.T) {
	graph := output("y") + `initializer {name: "w" data_type: INT4 dims: 3 raw_data: "\xf1\x08"} initializer {name: "s" data_type: FLOAT float_data: 0.5}` +
		node("y", "DequantizeLinear", "w s")
	assert.Equal(t, []float32{0.5, -0.5, -4}, floatsOf(t, mustLoad(t, modelFile(t, graph)), nil))
}

func TestLayersReachTheFusedOps(t *testing.T) {
	files := conformance.Read(t, smallSuite)[0].FS
	for file, op := range map[string]string{
		"Conv_0": "_KfrtConv2D", "ConvTranspose_0": "_KfrtConv2D", "Conv_1": "_KfrtDepthwiseConv2D", "LSTM_0": "_KfrtLSTMCell", "GRU_1": "_KfrtGRUCell",
		"Attention_2": "_KfrtAttention", "MultiHeadAttention_0": "_KfrtAttention", "GroupQueryAttention_1": "_KfrtAttention",
		"SkipLayerNormalization_0": "_KfrtLayerNorm", "Gelu_0": "_KfrtActivation", "FastGelu_0": "_KfrtScaleShift", "HardSigmoid_0": "_KfrtActivation",
	} {
		t.Run(file, func(t *testing.T) {
			var traced []string
			model, err := kfrt.LoadFS(files, file+".onnx", kfrt.WithThreads(1), kfrt.WithTracer(func(e kfrt.TraceEvent) { traced = append(traced, e.Op) }))
			require.NoError(t, err)
			defer model.Close()
			cases := conformance.Read(t, smallSuite)
			_, err = model.Run(t.Context(), cases[slices.IndexFunc(cases, func(c conformance.Case) bool { return c.Name == file })].Inputs(t))
			require.NoError(t, err)
			assert.Contains(t, traced, op)
		})
	}
}

func TestTheEngineAloneDoesNotLinkTheFrontEnd(t *testing.T) {
	imports, err := exec.Command("go", "list", "-deps", "../engine").Output()
	require.NoError(t, err)
	assert.Contains(t, string(imports), "kfrt/internal/frontend")
	assert.NotContains(t, string(imports), "onnx")
}
