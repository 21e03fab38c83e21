package portable

import (
	"slices"
	"strings"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/passes/internal/rewrite"
	"github.com/kfrt/kfrt/tensor"
)

// FreezeVariables turns the reads of variables that never change into constants. Handles that go
// into branches and loops are left to OptimizeBodies, which moves them inside.
func FreezeVariables(c *rewrite.Context, f *graph.Function) error {
	dataflow := rewrite.HasDataflow(f)
	for _, n := range f.Nodes() {
		value := frozenValue(c, n)
		switch {
		case value == nil:
		case n.Is("VarHandleOp"):
			freezeResource(n, value, dataflow)
		default:
			freezeReference(n, value)
		}
		if n.Is("VarHandleOp") && n.IsUnused() {
			f.Remove(n)
		}
	}
	return nil
}

// frozenValue returns the value of n, if n is a variable that never changes.
func frozenValue(c *rewrite.Context, n *graph.Node) *tensor.Tensor {
	if c.Frozen == nil || !n.Is(variableOps...) {
		return nil
	}
	value := c.Frozen(variableName(n))
	if value == nil || !rewrite.IsData(value.DType()) || value.DType() != tensor.DType(n.Attr("dtype").GetType()) {
		return nil
	}
	return value
}

// aliasUses returns the uses of a variable's output and of the nodes that only forward it.
func aliasUses(variable *graph.Node, forwards func(graph.Use) []graph.Output) []graph.Use {
	uses := variable.Uses()
	for i := 0; i < len(uses); i++ {
		for _, alias := range forwards(uses[i]) {
			uses = append(uses, alias.Uses()...)
		}
	}
	return uses
}

func freezeResource(variable *graph.Node, value *tensor.Tensor, dataflow bool) {
	uses := aliasUses(variable, func(use graph.Use) []graph.Output {
		if use.Node.Is("IdentityN") {
			return []graph.Output{use.Node.Output(use.Input)}
		} else if use.Node.Is(forwardingOps...) {
			return use.Node.Outputs()
		}
		return nil
	})
	for _, use := range uses {
		if !use.Node.Is(readOps...) {
			continue
		}
		// The constants stand where the handle did: in its branch or frame, and after what it waited for.
		after := slices.Clone(variable.ControlInputs())
		if handle := use.Source(); handle.Node != variable {
			after = []*graph.Node{rewrite.Pivot(handle)}
		}
		freezeRead(use.Node, value, after)
		if !dataflow && !use.Node.IsStateful() {
			rewrite.ReleaseWaiters(use.Node)
		}
	}
}

// freezeRead leaves alone a read that is bound to fail.
func freezeRead(read *graph.Node, value *tensor.Tensor, after []*graph.Node) {
	constant := func(suffix string, value *tensor.Tensor) graph.Output {
		n := read.Graph().AddConst(read.Name()+suffix, value)
		n.AddControlInputs(after...)
		return n.Output(0)
	}
	batchDims := read.Attr("batch_dims").GetI()
	switch {
	case read.Is("VarIsInitializedOp"):
		read.SetConst(tensor.Scalar(true))
	case read.Is("DisableCopyOnRead"):
		read.Rewrite("NoOp", nil)
	case read.Is("VariableShape"):
		read.Rewrite("Shape", opmeta.Attrs{"out_type": read.Attr("out_type")}, constant("/value", value))
	case read.Output(0).DType() != value.DType() || batchDims < 0:
	case read.Is("ReadVariableOp"):
		read.SetConst(value)
	case read.Is("ResourceGather"):
		read.Rewrite("GatherV2", opmeta.Attrs{"batch_dims": opmeta.Value(batchDims)},
			constant("/value", value), read.Input(1), constant("/axis", tensor.Scalar(batchDims)))
	case read.Is("ResourceGatherNd"):
		read.Rewrite("GatherNd", nil, constant("/value", value), read.Input(1))
	}
	read.AddControlInputs(after...)
}

// freezeReference makes a TensorFlow 1 variable a constant, if nothing needs it to be a reference.
func freezeReference(variable *graph.Node, value *tensor.Tensor) {
	forwards := func(use graph.Use) bool { return use.IsRef() && use.Node.Is(forwardingOps...) }
	uses := aliasUses(variable, func(use graph.Use) []graph.Output {
		if forwards(use) {
			return use.Node.Outputs()
		}
		return nil
	})
	if slices.ContainsFunc(uses, func(use graph.Use) bool {
		return use.IsRef() && !forwards(use) && !use.Node.Is("IsVariableInitialized")
	}) {
		return
	}
	variable.SetConst(value)
	for _, use := range uses {
		if n := use.Node; forwards(use) {
			n.Rewrite(strings.TrimPrefix(n.Op(), "Ref"), n.Attrs(), n.Inputs()...)
		} else if n.Is("IsVariableInitialized") {
			n.AddControlInputs(rewrite.Pivot(n.Input(0)))
			n.SetConst(tensor.Scalar(true))
		}
	}
}
