package passes

import "github.com/kfrt/kfrt/graph"

// The ops that fusion makes. Their signatures are registered with their kernels, and a pass uses one
// only if the environment can run it.
const (
	opConv          = "_KfrtConv2D"
	opPlacedConv    = "_KfrtPlacedConv2D"
	opPlace         = "_KfrtPlace"
	opDepthwise     = "_KfrtDepthwiseConv2D"
	opBottleneck    = "_KfrtExpandDepthwise"
	opMatMul        = "_KfrtMatMul"
	opAttention     = "_KfrtAttention"
	opSqueezeExcite = "_KfrtSqueezeExcite"
	opLayerNorm     = "_KfrtLayerNorm"
	opLSTMCell      = "_KfrtLSTMCell"
	opGRUCell       = "_KfrtGRUCell"
	opActivation    = "_KfrtActivation"
	opScaleShift    = "_KfrtScaleShift"
	opDenseStack    = "_KfrtDenseStack"
	opJoin          = "_KfrtJoin"
	opElementwise   = "_KfrtElementwise"
)

var activationOps = []string{"Relu", "Relu6", "LeakyRelu", "Elu", "Sigmoid", "Tanh", opActivation}

// fuseBodies runs the fusion pipeline on the functions of each conditional and loop.
func fuseBodies(c *Context, f *graph.Function) error {
	return atEachNest(func(s *nest) error { return s.runInside("fuse", s.argumentFacts()) })(c, f)
}
