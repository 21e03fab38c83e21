package engine

import (
	"maps"
	"sync"

	"github.com/kfrt/kfrt/executor"
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/passes"
	"github.com/kfrt/kfrt/tensor"
)

var variableOps = []string{"VarHandleOp", "VariableV2", "Variable"}

// freezer offers the passes the variables that no signature writes. Once every signature has been
// optimised, it empties those that none reads any more, so that only the programs hold their values.
type freezer struct {
	resources *fallback.Resources
	written   map[fallback.ResourceName]bool

	mu sync.Mutex
	// frozen holds the values that were offered, and stillRead the variables that passes left in place.
	frozen    map[fallback.ResourceName]*tensor.Tensor
	stillRead map[fallback.ResourceName]bool
	// pending counts the signatures that may yet ask for a value.
	pending int
}

// newFreezer takes the function of each signature, or nil for one that has none.
func newFreezer(resources *fallback.Resources, functions []*graph.Function) *freezer {
	z := &freezer{
		resources: resources, written: map[fallback.ResourceName]bool{},
		frozen: map[fallback.ResourceName]*tensor.Tensor{}, stillRead: map[fallback.ResourceName]bool{},
	}
	for _, f := range functions {
		if f != nil {
			maps.Copy(z.written, passes.WrittenVariables(f))
			z.pending++
		}
	}
	return z
}

// value is [passes.Config.Frozen].
func (z *freezer) value(name fallback.ResourceName) *tensor.Tensor {
	z.mu.Lock()
	defer z.mu.Unlock()
	if z.written[name] || z.frozen[name] != nil {
		return z.frozen[name]
	}
	variable, err := z.resources.Variable(name)
	if err != nil {
		return nil
	}
	value, err := variable.Read()
	if err != nil {
		return nil // Reading it is the call's error, if the call comes to that.
	}
	z.frozen[name], _ = value.Reshape(value.Shape()...) // makes it plain, and cannot fail
	return z.frozen[name]
}

// settle takes note of a signature that has been optimised.
func (z *freezer) settle(f *graph.Function, survey executor.Survey) {
	z.mu.Lock()
	defer z.mu.Unlock()
	inCallees := 0
	for _, op := range variableOps {
		inCallees += survey.Ops[op]
	}
	for _, n := range f.Nodes() {
		if n.Is(variableOps...) {
			z.stillRead[fallback.ResourceNameOf(n.Name(), n.Attrs())] = true
			inCallees--
		}
	}
	// A callee that names variables of its own could read any of them, so that signature stays pending.
	if inCallees == 0 {
		z.pending--
	}
	if z.pending > 0 {
		return
	}
	for name := range z.frozen {
		if variable, err := z.resources.Variable(name); err == nil && !z.stillRead[name] {
			variable.Assign(nil)
		}
	}
	clear(z.frozen)
}
