package executor

import (
	"cmp"
	"container/heap"
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

// Scheduling orders the nodes of one scope, in which each nested frame counts as one unit. The basic order
// is depth-first from the results, longest input first: a value is then made just before it is needed, and
// few are alive at once. Among the units that are ready, urgency overrides that order.

type urgency uint8

const (
	// early is for launches, and for nodes that read a large value and give a small one. With those out
	// of the way, the value's other reader is its last, and can overwrite it.
	early urgency = iota
	normal
	// late is for updates of a list, which copy it if they run before its other readers.
	late
	// last is for joins.
	last
)

// unit is a node, or a whole frame.
type unit struct {
	node  *node
	frame *scope

	predecessors, successors []*unit
	waitingFor               int
	// depth is the length of the longest path that ends here, and rank the place in the basic order.
	depth, rank int
	urgency     urgency
}

// phase is the part of a unit that a slot runs.
type phase uint8

const (
	whole phase = iota
	launching
	joining
)

// slot is one place in a schedule.
type slot struct {
	*unit
	phase phase
}

// units groups the function's nodes by scope, and links them.
func (a *analysis) units() map[*scope][]*unit {
	byScope := map[*scope][]*unit{}
	ofFrame := map[*scope]*unit{}
	ofNode := make([]*unit, len(a.byID))
	link := func(from, to *unit) {
		from.successors, to.predecessors = append(from.successors, to), append(to.predecessors, from)
		to.waitingFor++
		to.depth = max(to.depth, from.depth+1)
	}
	for _, n := range a.nodes {
		u := &unit{node: n, urgency: urgencyOf(n)}
		byScope[n.scope] = append(byScope[n.scope], u)
		ofNode[n.ID()] = u
		for _, source := range a.predecessors(n) {
			switch source.kind {
			case kindEnter, kindNextIteration: // These have run before the iteration starts.
			case kindExit:
				link(ofFrame[source.scope], u)
			default:
				link(ofNode[source.ID()], u)
			}
		}
		if n.kind == kindEnter {
			if ofFrame[n.entered] == nil {
				ofFrame[n.entered] = &unit{frame: n.entered, urgency: normal}
				byScope[n.scope] = append(byScope[n.scope], ofFrame[n.entered])
			}
			link(u, ofFrame[n.entered])
		}
	}
	return byScope
}

func urgencyOf(n *node) urgency {
	if n.kind != kindKernel {
		return normal
	}
	isLarge := func(o graph.Output) bool {
		dtype := o.DType()
		return dtype != tensor.Int32 && dtype != tensor.Int64 && dtype != tensor.Bool
	}
	readsList := slices.ContainsFunc(n.Inputs(), isVariant)
	outputs := n.Outputs()
	switch {
	case n.kernel.IsAsync():
		return early
	case readsList && slices.ContainsFunc(outputs, isVariant):
		return late
	case slices.ContainsFunc(n.Inputs(), isLarge) && !slices.ContainsFunc(outputs, isLarge):
		return early
	}
	return normal
}

// rank numbers the units in the basic order.
func rank(units []*unit) {
	type visit struct {
		unit *unit
		next int
	}
	var path []visit
	enter := func(u *unit) {
		if u.rank == 0 {
			u.rank = -1
			slices.SortStableFunc(u.predecessors, func(a, b *unit) int { return b.depth - a.depth })
			path = append(path, visit{unit: u})
		}
	}
	count := 0
	for _, sink := range units {
		if len(sink.successors) == 0 {
			enter(sink)
		}
		for len(path) > 0 {
			if top := &path[len(path)-1]; top.next < len(top.unit.predecessors) {
				top.next++
				enter(top.unit.predecessors[top.next-1])
			} else {
				count++
				top.unit.rank, path = count, path[:len(path)-1]
			}
		}
	}
}

// schedule orders the units of one scope.
func schedule(units []*unit) ([]slot, error) {
	rank(units)
	var ready readyQueue
	for _, u := range units {
		if u.waitingFor == 0 {
			heap.Push(&ready, u)
		}
	}
	slots := make([]slot, 0, len(units))
	for len(ready) > 0 {
		u, phase := heap.Pop(&ready).(*unit), whole
		isAsync := u.node != nil && u.node.kernel != nil && u.node.kernel.IsAsync()
		switch {
		case u.urgency == last:
			phase = joining
		case isAsync:
			slots = append(slots, slot{u, launching})
			u.urgency = last
			heap.Push(&ready, u)
			continue
		}
		slots = append(slots, slot{u, phase})
		for _, successor := range u.successors {
			successor.waitingFor--
			if successor.waitingFor == 0 {
				heap.Push(&ready, successor)
			}
		}
	}
	for _, u := range units {
		if u.waitingFor > 0 && u.frame != nil {
			return nil, status.Errorf(status.Unimplemented, "frame %q is entered by a value that depends on one of its exits", u.frame.name)
		}
	}
	return slots, nil
}

// readyQueue is a heap of the units whose inputs have been scheduled.
type readyQueue []*unit

func (q readyQueue) Len() int      { return len(q) }
func (q readyQueue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q readyQueue) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(q[i].urgency, q[j].urgency), cmp.Compare(q[i].rank, q[j].rank)) < 0
}
func (q *readyQueue) Push(u any) { *q = append(*q, u.(*unit)) }
func (q *readyQueue) Pop() any {
	u := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return u
}
