package graph

import (
	"maps"
	"slices"

	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tfpb"
)

// GraphDef converts the function to a graph that TensorFlow can run, with the functions that it can
// reach. Arguments become Placeholder nodes of the same names. A result of a function made by
// [Graph.Prune] can be fetched under the name that it had there; any other becomes an Identity with
// its name in the signature. Control results become NoOp nodes, for which the results wait.
func (f *Function) GraphDef() (*tfpb.GraphDef, error) {
	if f.IsGeneric() {
		return nil, status.Errorf(status.InvalidArgument, "function %q is generic: instantiate it first", f.Name)
	}
	f = f.Clone()
	for _, arg := range f.Args {
		arg.Rewrite("Placeholder", opmeta.Attrs{"dtype": arg.attrs["T"], "shape": opmeta.Value(arg.Output(0).DeclaredShape())})
	}
	for _, n := range f.Nodes() {
		// Rewrites do not keep these hints true, and TensorFlow refuses a graph in which they are not.
		n.DeleteAttr("_class")
		n.DeleteAttr("_output_shapes")
	}
	for i, name := range declaredNames(f.ControlRets) {
		f.ControlRets[i].Rewrite("NoOp", nil)
		f.ControlRets[i].Rename(name)
	}
	for _, ret := range f.Rets {
		ret.Rewrite("Identity", opmeta.Attrs{"T": ret.attrs["T"]}, ret.inputs...)
		ret.AddControlInputs(f.ControlRets...)
	}
	f.nameResults()
	def, err := f.Graph.export(nil)
	if err == nil && f.versions != nil {
		def.Versions = f.versions
	}
	return def, err
}

// nameResults makes each result the output that its tensor name says.
func (f *Function) nameResults() {
	names := f.fetches
	if len(names) != len(f.Rets) {
		names = declaredNames(f.Rets)
	}
	byNode := map[string]map[int]*Node{}
	for i, name := range names {
		nodeName, index, err := ParseTensorName(name)
		if err != nil {
			continue // The result stays under the name of its node.
		}
		if byNode[nodeName] == nil {
			byNode[nodeName] = map[int]*Node{}
		}
		byNode[nodeName][index] = f.Rets[i]
	}
	for _, name := range slices.Sorted(maps.Keys(byNode)) {
		f.nameOutputs(name, byNode[name])
	}
}

// nameOutputs makes the outputs of the node called name be the given results.
func (f *Function) nameOutputs(name string, rets map[int]*Node) {
	holder, isInPlace := f.byName[name], true
	for index, ret := range rets {
		isInPlace = isInPlace && ret.Input(0) == Output{holder, index} && len(ret.controlInputs) == 0
	}
	if isInPlace {
		f.Remove(slices.Collect(maps.Values(rets))...)
		return
	}
	if slices.Contains(f.Args, holder) {
		return // A feed keeps its name.
	}
	if holder != nil {
		holder.Rename(name + "/value")
	}
	last := slices.Max(slices.Collect(maps.Keys(rets)))
	if last == 0 {
		rets[0].Rename(name)
		return
	}
	// Outputs that nobody asked for only hold a place.
	outputs := slices.Repeat([]Output{rets[last].Output(0)}, last+1)
	for index, ret := range rets {
		outputs[index] = ret.Output(0)
	}
	f.Add(name, "IdentityN", nil, outputs...)
}
