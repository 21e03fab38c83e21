package savedmodel

import (
	"context"
	"slices"

	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// Restored is what the checkpoint holds for one node of the graph.
type Restored struct {
	// Node names the variable or table.
	Node string
	// Op is how the saver stores the values: AssignVariableOp for a resource variable, Assign for a
	// reference variable, LookupTableImportV2 for a table.
	Op string
	// Values are that op's inputs after the first: a variable's value, or a table's keys and values.
	// They are plain tensors, and two nodes may share one. A variant holds a [*List] or an [*Optional].
	Values []*tensor.Tensor
}

// request is a region of a variable that the saver asks for, and where its tensor goes.
type request struct {
	whole       *entry
	region      region
	parts       []part
	conversions []conversion
	result      **tensor.Tensor
}

// Restore reads the checkpoint, in parallel. It verifies all of it, and returns the values of the
// nodes that wanted accepts, or of all if that is nil. Damage is DataLoss, and names the variable.
// In a model that has no saver, a variable's key is the name of its node.
func (m *Model) Restore(ctx context.Context, wanted func(node string) bool) ([]Restored, error) {
	if !m.IsSavedModel {
		return nil, nil
	}
	restored, err := m.restore(ctx, wanted)
	return restored, status.Annotate(err, "restoring the checkpoint")
}

func (m *Model) restore(ctx context.Context, wanted func(node string) bool) ([]Restored, error) {
	assignments, err := m.assignments()
	if err != nil {
		return nil, err
	}
	assignments = slices.DeleteFunc(assignments, func(a assignment) bool { return wanted != nil && !wanted(a.node) })
	if len(assignments) == 0 && (m.restoreOp == "" || !exists(m.FS, indexFile)) {
		return nil, nil // A graph that was frozen may keep its saver, or its checkpoint.
	}
	c, err := openCheckpoint(m.FS)
	if err != nil {
		return nil, err
	}
	defer c.close()
	restored, requests, err := c.plan(assignments)
	if err != nil {
		return nil, err
	}
	if err := c.readValues(ctx); err != nil {
		return nil, err
	}
	for _, r := range requests {
		if *r.result, err = r.value(); err != nil {
			return nil, status.Annotate(err, "variable %q", r.whole.name)
		}
	}
	return restored, nil
}

func (m *Model) assignments() ([]assignment, error) {
	switch {
	case m.restoreOp != "":
		return traceSaver(m.Graph, m.restoreOp)
	case exists(m.FS, indexFile):
		return impliedSaver(m.Graph, m.globals), nil
	default:
		return nil, nil // The init op may fill the variables.
	}
}

// value makes the tensor, once its parts have been read.
func (r request) value() (*tensor.Tensor, error) {
	value, err := assemble(r.whole.dtype, r.region, r.parts)
	for _, step := range r.conversions {
		if err == nil {
			value, err = step(value)
		}
	}
	return value, err
}

// plan marks the entries that the assignments need. The requests point into the results.
func (c *checkpoint) plan(assignments []assignment) ([]Restored, []request, error) {
	// A small graph could ask many times over for one large variable, or for one of very many slices.
	// An element takes a byte or more of the files.
	const maxRepeats, maxSliceComparisons = 8, 1 << 24
	var elementsLeft, comparisons int64
	for _, s := range c.shards {
		elementsLeft += maxRepeats * s.size
	}
	var restored []Restored
	var requests []request
	for _, a := range assignments {
		if a.sources == nil {
			return nil, nil, status.Errorf(status.Unimplemented, "the saver computes the value of %q, where it should only read it", a.node)
		}
		if a.isOptional && c.entries[a.sources[0].key] == nil {
			continue
		}
		values := make([]*tensor.Tensor, len(a.sources))
		for i, from := range a.sources {
			r, err := c.request(from)
			if err != nil {
				return nil, nil, status.WithNode(err, a.node, a.op)
			}
			elementsLeft -= int64(r.region.shape.Len())
			if elementsLeft < 0 {
				return nil, nil, status.Errorf(status.ResourceExhausted, "the saver restores more than %d times what the checkpoint holds", maxRepeats)
			}
			comparisons += int64(len(r.whole.parts))
			if comparisons > maxSliceComparisons {
				return nil, nil, status.Errorf(status.ResourceExhausted, "variable %q has too many slices", from.key)
			}
			r.result = &values[i]
			requests = append(requests, r)
		}
		restored = append(restored, Restored{Node: a.node, Op: a.op, Values: values})
	}
	return restored, requests, nil
}

func (c *checkpoint) request(from source) (r request, err error) {
	r.conversions = from.conversions
	r.whole = c.entries[from.key]
	if r.whole == nil {
		return r, status.Errorf(status.NotFound, "variable %q is not in the checkpoint", from.key)
	}
	if r.region, err = r.whole.parseRegion(from.slice); err != nil {
		return r, err
	}
	r.parts, err = r.whole.partsWithin(r.region)
	for _, p := range r.parts {
		p.entry.wanted = true
	}
	return r, err
}
