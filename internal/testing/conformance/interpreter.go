package conformance

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/invoke"
	"github.com/kfrt/kfrt/tensor"
	"github.com/kfrt/kfrt/tfpb"
)

// interpreter runs a GraphDef with no control flow in the plainest way, one kernel after another.
// Between kernels it keeps plain copies, so that one's mistake cannot show up as another's.
type interpreter struct {
	t       *testing.T
	nodes   map[string]*tfpb.NodeDef
	env     *fallback.Environment
	memory  tensor.Allocator
	invoker *invoke.Invoker
	feeds   Tensors
	results map[string][]*tensor.Tensor

	// sharesInputs makes every input read-only and constant. Otherwise a kernel owns all but Const nodes' outputs.
	sharesInputs bool
	// keepsState is set once a handle has been seen, through which buffers may stay in use.
	keepsState bool
	// calls lists the kernels that have run.
	calls []Call
	// unlinked names an op that was needed, but that the test binary lacks.
	unlinked string
}

func newInterpreter(t *testing.T, graph *tfpb.GraphDef, env *fallback.Environment, memory tensor.Allocator, feeds Tensors) *interpreter {
	in := &interpreter{
		t: t, env: env, memory: memory, invoker: invoke.New(env.Host, env, env.Limits.WithDefaults().TensorBytes, memory), feeds: feeds,
		nodes: map[string]*tfpb.NodeDef{}, results: map[string][]*tensor.Tensor{},
	}
	for _, node := range graph.GetNode() {
		in.nodes[node.GetName()] = node
	}
	return in
}

func (in *interpreter) fetch(names []string) (Tensors, error) {
	outputs := make(Tensors)
	for _, name := range names {
		var err error
		if outputs[name], _, err = in.value(name); err != nil {
			return nil, err
		}
	}
	return outputs, nil
}

// value returns the tensor of that name, or nil for a control input.
func (in *interpreter) value(name string) (_ *tensor.Tensor, isConst bool, err error) {
	nodeName, port, _ := strings.Cut(strings.TrimPrefix(name, "^"), ":")
	index, _ := strconv.Atoi(port) // No port means the first.
	if fed := in.feeds[nodeName+":"+strconv.Itoa(index)]; fed != nil && name[0] != '^' {
		return fed, false, nil
	}
	node := in.nodes[nodeName]
	require.NotNil(in.t, node, "node %q", nodeName)
	outputs, done := in.results[nodeName]
	if !done {
		if outputs, err = in.run(node); err != nil {
			return nil, false, err
		}
		in.results[nodeName] = outputs
	}
	if name[0] == '^' {
		return nil, false, nil
	}
	return outputs[index], node.GetOp() == "Const", nil
}

func (in *interpreter) run(node *tfpb.NodeDef) ([]*tensor.Tensor, error) {
	var inputs, constants []*tensor.Tensor
	for _, name := range node.GetInput() {
		input, isConst, err := in.value(name)
		if err != nil {
			return nil, err
		}
		if input == nil {
			continue
		}
		inputs = append(inputs, input)
		if isHandle(input) || !isConst && !in.sharesInputs {
			input = nil
		}
		constants = append(constants, input)
	}
	switch node.GetOp() {
	case "Const":
		value, err := tensor.FromProto(node.GetAttr()["value"].GetTensor())
		return []*tensor.Tensor{value}, err
	case "NoOp", "Placeholder":
		return nil, nil
	case "Identity", "PlaceholderWithDefault":
		if len(fallback.Default().Kernels(node.GetOp())) == 0 {
			return inputs, nil
		}
	}
	kernel, err := in.env.NewKernel(fallback.Node{Name: node.GetName(), Op: node.GetOp(), Attrs: node.GetAttr(), Constants: constants})
	if isUnlinked(err, node.GetOp()) {
		in.unlinked = node.GetOp()
	}
	if err != nil {
		return nil, err
	}
	in.calls = append(in.calls, Call{node.GetOp(), node.GetAttr(), inputs})
	return in.invoke(kernel, inputs, constants)
}

func isHandle(t *tensor.Tensor) bool {
	return t.DType() == tensor.Resource || t.DType() == tensor.Variant
}

func (in *interpreter) invoke(kernel *fallback.Kernel, inputs, constants []*tensor.Tensor) ([]*tensor.Tensor, error) {
	require.False(in.t, kernel.IsAsync(), "op %s is asynchronous", kernel.Op())
	require.Len(in.t, inputs, kernel.NumInputs())
	arguments := slices.Clone(inputs)
	for i, input := range inputs {
		switch {
		case !kernel.NeedsInput(i):
			arguments[i] = nil
		case constants[i] == nil && !isHandle(input):
			owned, err := in.invoker.Pool().New(in.memory, input.DType(), input.Shape())
			require.NoError(in.t, err)
			tensor.Copy(owned, 0, input, 0, input.Len())
			arguments[i] = owned
		}
	}
	outputs := make([]*tensor.Tensor, kernel.NumOutputs())
	if err := in.invoker.Invoke((*invoke.Kernel)(kernel), arguments, outputs, 0); err != nil {
		return nil, err
	}
	for i, output := range outputs {
		if isHandle(output) {
			in.keepsState = true
			outputs[i], _ = output.Reshape(output.Shape()...) // Its own shape always fits.
			continue
		}
		outputs[i] = output.Clone()
		soilIfOwned(output)
		in.invoker.Pool().Release(output)
	}
	return outputs, nil
}

// soilIfOwned soils a tensor that is about to be recycled. Small ones never reach the allocator.
func soilIfOwned(t *tensor.Tensor) {
	if t.IsExclusive() {
		Soil(t.Bytes())
	}
}
