package savedmodel

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt/tfpb"
)

// assignOps holds, for each op that makes a variable, the op that stores its value.
var assignOps = map[string]string{"VarHandleOp": "AssignVariableOp", "VariableV2": "Assign", "Variable": "Assign"}

// variablesIn reads one of TF1's collections of variables, and passes over entries that are malformed.
func variablesIn(meta *tfpb.MetaGraphDef, collection string) []*tfpb.VariableDef {
	var variables []*tfpb.VariableDef
	for _, packed := range meta.GetCollectionDef()[collection].GetBytesList().GetValue() {
		if variable := new(tfpb.VariableDef); proto.Unmarshal(packed, variable) == nil {
			variables = append(variables, variable)
		}
	}
	return variables
}

// impliedSaver returns what the default saver would do, for a graph that has none: it keys each variable by the
// name of its node, or a partition by that of its whole. The variables that globals lists must be in the checkpoint.
func impliedSaver(graph *tfpb.GraphDef, globals []*tfpb.VariableDef) []assignment {
	listed := make(map[string]*tfpb.VariableDef, len(globals))
	for _, variable := range globals {
		listed[nodeName(variable.GetVariableName())] = variable
	}
	var assignments []assignment
	for _, node := range graph.GetNode() {
		op, isVariable := assignOps[node.GetOp()]
		if !isVariable {
			continue
		}
		variable := listed[node.GetName()]
		from := source{key: node.GetName()}
		if partition := variable.GetSaveSliceInfoDef(); partition != nil {
			from = source{key: partition.GetFullName(), slice: sliceSpec(partition)}
		}
		assignments = append(assignments, assignment{node: node.GetName(), op: op, sources: []source{from}, isOptional: variable == nil})
	}
	return assignments
}

// sliceSpec writes what [entry.parseRegion] reads.
func sliceSpec(partition *tfpb.SaveSliceInfoDef) string {
	starts := partition.GetVarOffset()
	lengths := partition.GetVarShape()
	ranges := make([]string, min(len(starts), len(lengths)))
	for axis := range ranges {
		ranges[axis] = fmt.Sprintf("%d,%d", starts[axis], lengths[axis])
	}
	return strings.Trim(fmt.Sprint(partition.GetFullShape()), "[]") + " " + strings.Join(ranges, ":")
}

// localInitOps lists what TensorFlow runs for a model that names no init op.
func localInitOps(meta *tfpb.MetaGraphDef) []string {
	var names []string
	for _, variable := range variablesIn(meta, "local_variables") {
		names = append(names, variable.GetInitializerName())
	}
	names = slices.Concat(names, meta.GetCollectionDef()["table_initializer"].GetNodeList().GetValue())
	for i, name := range names {
		names[i] = nodeName(name)
	}
	return names
}
