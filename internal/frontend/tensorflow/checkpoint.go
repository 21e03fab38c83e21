package tensorflow

import (
	"cmp"
	"context"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/frontend"
	"github.com/kfrt/kfrt/savedmodel"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func resourceName(n *graph.Node) fallback.ResourceName {
	return fallback.ResourceNameOf(n.Name(), n.Attrs())
}

func (m *savedModel) Weights(ctx context.Context, users []*graph.Function) ([]frontend.Weight, error) {
	isUsed := m.resourcesOf(users)
	restored, err := m.files.Restore(ctx, func(node string) bool { return isUsed[resourceName(m.graph.Node(node))] })
	if err != nil {
		return nil, err
	}
	weights := make([]frontend.Weight, len(restored))
	for i, r := range restored {
		weight := &weights[i]
		weight.Name = r.Node
		if holder := m.graph.Node(r.Node); holder.Is("VarHandleOp", "VariableV2", "Variable") && r.Values[0].DType() != tensor.Variant {
			// The saver's op would copy the value.
			weight.Variable = resourceName(holder)
			weight.Value = r.Values[0]
			err = checkDeclaration(holder, weight.Value)
		} else {
			weight.Store, err = m.storingFunction(r)
		}
		if err != nil {
			return nil, status.Annotate(err, "restoring %q", r.Node)
		}
	}
	return weights, nil
}

// resourcesOf returns the names of all the resources that some functions may reach.
func (m *savedModel) resourcesOf(users []*graph.Function) map[fallback.ResourceName]bool {
	isUsed := map[fallback.ResourceName]bool{}
	for _, f := range users {
		for _, n := range f.Nodes() {
			isUsed[resourceName(n)] = true
		}
	}
	// A function can reach a resource by its name, as well as through an argument.
	for _, function := range m.files.Graph.GetLibrary().GetFunction() {
		for _, n := range function.GetNodeDef() {
			if n.GetAttr()["shared_name"] != nil {
				isUsed[fallback.ResourceNameOf(n.GetName(), n.GetAttr())] = true
			}
		}
	}
	return isUsed
}

func checkDeclaration(variable *graph.Node, value *tensor.Tensor) error {
	var dtype tensor.DType
	var shape tensor.PartialShape
	if err := cmp.Or(variable.Attrs().Get("dtype", &dtype), variable.Attrs().Get("shape", &shape)); err != nil {
		return err
	}
	// Old graphs write an unknown shape as that of a scalar.
	if value.DType() != dtype || len(shape.Dims) > 0 && !shape.Accepts(value.Shape()) {
		return status.Errorf(status.InvalidArgument, "the checkpoint holds %s%s, but the graph declares %s%s",
			value.DType(), value.Shape(), dtype, shape)
	}
	return nil
}

// storingFunction returns a function that stores values as the saver would.
func (m *savedModel) storingFunction(r savedmodel.Restored) (*graph.Function, error) {
	f, err := m.graph.Prune("restore", nil, nil, []string{r.Node})
	if err != nil {
		return nil, err
	}
	inputs := []graph.Output{f.Node(r.Node).Output(0)}
	for _, value := range r.Values {
		inputs = append(inputs, addRestored(f, value))
	}
	f.AddControlRet("restore", f.Add("restore", r.Op, nil, inputs...))
	return f, nil
}
