package executor

import (
	"maps"
	"math/big"
	"slices"
)

// A cut says which parts share a stream: those with the same number. Streams must not wait for each other in a cycle.
type cut []int

// dependencies returns each part's predecessors. Where state is written, those that touch it keep the serial order.
func (b *blueprint) dependencies() [][]int32 {
	all := make([][]int32, len(b.parts))
	var writer, readers []int32
	for i, p := range b.parts {
		all[i] = p.predecessors
		switch {
		case p.kind != partWork:
		case p.conduct&writesState != 0:
			all[i] = slices.Concat(all[i], writer, readers)
			writer = []int32{int32(i)}
			readers = nil
		case p.conduct&readsState != 0:
			all[i] = slices.Concat(all[i], writer)
			readers = append(readers, int32(i))
		}
	}
	return all
}

func finestCut(parts int) cut {
	c := make(cut, parts)
	for i := range c {
		c[i] = i
	}
	return c
}

// cluster is a stream in the making.
type cluster struct {
	// position is a topological order, and mergedInto is set once the cluster is part of another.
	position                 int
	mergedInto               *cluster
	nanoseconds              float64
	predecessors, successors map[*cluster]bool
	// leftover gathers the cheap clusters whose only successor is this one.
	leftover *cluster
}

func (c *cluster) isCheap() bool { return c.nanoseconds < handOffCost }

func (c *cluster) find() *cluster {
	root := c
	for root.mergedInto != nil {
		root = root.mergedInto
	}
	for c != root {
		c, c.mergedInto = c.mergedInto, root
	}
	return root
}

func (c *cluster) absorb(other *cluster) {
	other.mergedInto = c
	c.nanoseconds += other.nanoseconds
	for source := range other.predecessors {
		delete(source.successors, other)
		link(source, c)
	}
	for user := range other.successors {
		delete(user.predecessors, other)
		link(c, user)
	}
}

func link(from, to *cluster) {
	if from != to {
		from.successors[to] = true
		to.predecessors[from] = true
	}
}

// only returns the sole member of a set, or nil.
func only(set map[*cluster]bool) *cluster {
	if len(set) == 1 {
		for c := range set {
			return c
		}
	}
	return nil
}

// cutByCost leaves apart only what can overlap and is worth a hand-off. Going forward, a part continues the stream of
// its only predecessor if nothing else does; cheap siblings merge until they are worth a hand-off; and what is still
// cheap joins its only neighbour on one side. No such merge can make a cycle.
func (b *blueprint) cutByCost(dependencies [][]int32) cut {
	// The first and the last cluster are the start and the end of the call.
	clusters := make([]*cluster, len(b.parts)+2)
	for i := range clusters {
		clusters[i] = &cluster{position: i, predecessors: map[*cluster]bool{}, successors: map[*cluster]bool{}}
	}
	start, ofPart, end := clusters[0], clusters[1:], clusters[len(clusters)-1]
	for i, p := range b.parts {
		ofPart[i].nanoseconds = p.nanoseconds
		for _, source := range dependencies[i] {
			link(ofPart[source], ofPart[i])
		}
	}
	for i, p := range b.parts {
		if len(ofPart[i].predecessors) == 0 {
			link(start, ofPart[i])
		}
		if len(ofPart[i].successors) == 0 {
			link(ofPart[i], end)
		}
		if p.kind == partArgument {
			start.absorb(ofPart[i])
		}
	}
	for _, c := range clusters[1:] {
		if c.mergedInto == nil {
			c.settle()
		}
	}
	result := make(cut, len(b.parts))
	for i := range result {
		result[i] = ofPart[i].find().position
	}
	return result
}

// settle merges a cluster, all of whose predecessors have been settled, with its neighbours.
func (c *cluster) settle() {
	if leftover := c.leftover; leftover != nil && leftover.mergedInto == nil && leftover.isCheap() && only(leftover.successors) == c {
		c.absorb(leftover)
	}
	// Taking in a cheap diamond's sides leaves its top with one successor.
	for hasMerged := true; hasMerged; {
		hasMerged = false
		for _, source := range slices.SortedFunc(maps.Keys(c.predecessors), func(a, b *cluster) int { return b.position - a.position }) {
			if only(source.successors) == c && (source.isCheap() || len(c.predecessors) == 1) {
				c.absorb(source)
				hasMerged = true
			}
		}
	}
	user, source := only(c.successors), only(c.predecessors)
	switch {
	case !c.isCheap():
	case user != nil:
		if leftover := user.leftover; leftover != nil && leftover.mergedInto == nil && leftover.isCheap() && only(leftover.successors) == user {
			c.absorb(leftover)
		}
		user.leftover = c
	case source != nil && len(source.successors) <= len(c.successors):
		// Were the source to feed many such clusters, it would do their work in turn.
		source.absorb(c)
	}
}

// isWorthwhile reports whether streams would end clearly sooner than the serial order does, in which each op has
// all the cores. Splitting ops keeps the cache warm and the memory small, so it wins a tie.
func (b *blueprint) isWorthwhile(streams []streamOutline, cores int) bool {
	const leastGain = 0.15
	var serial, work, longestPath float64
	ends := make([]float64, len(streams))
	for i, s := range streams {
		for _, source := range s.predecessors {
			ends[i] = max(ends[i], ends[source])
		}
		for _, index := range s.parts {
			latency := b.parts[index].latency(cores)
			serial += latency
			ends[i] += latency
			work += b.parts[index].nanoseconds
		}
		work += 4 * stepCost
		longestPath = max(longestPath, ends[i])
	}
	return max(longestPath, work/float64(cores))+2*handOffCost < (1-leastGain)*serial
}

// cutAtEdges refines a cut for a call whose arguments come late and whose results leave early. Parts stay together only
// if they wait for the same arguments and asynchronous kernels, and lead to the same results, effects and such
// kernels. Along any path the first set grows and the second shrinks, so there is no cycle. And an error then stops only
// what would have failed with it.
func (b *blueprint) cutAtEdges(coarse cut, dependencies [][]int32) cut {
	sets := newSetTable()
	sources := make([]int, len(b.parts))
	hasUsers := make([]bool, len(b.parts))
	for i, p := range b.parts {
		for _, source := range dependencies[i] {
			sources[i] = sets.union(sources[i], sources[source])
			hasUsers[source] = true
		}
		if p.kind == partArgument || p.kind == partLaunch {
			sources[i] = sets.union(sources[i], sets.fresh())
		}
	}
	sinks := make([]int, len(b.parts))
	for i, p := range slices.Backward(b.parts) {
		if !hasUsers[i] || p.kind == partArgument || p.kind == partLaunch {
			sinks[i] = sets.union(sinks[i], sets.fresh())
		}
		for _, source := range dependencies[i] {
			sinks[source] = sets.union(sinks[source], sinks[i])
		}
	}
	result := make(cut, len(b.parts))
	numbers := map[[3]int]int{}
	for i := range result {
		key := [3]int{sources[i], sinks[i], coarse[i]}
		if _, isKnown := numbers[key]; !isKnown {
			numbers[key] = len(numbers)
		}
		result[i] = numbers[key]
	}
	return result
}

// setTable numbers sets, so that equal ones have one number. The empty set is 0.
type setTable struct {
	sets    []*big.Int
	numbers map[string]int
	members int
}

func newSetTable() *setTable {
	return &setTable{sets: []*big.Int{new(big.Int)}, numbers: map[string]int{"": 0}}
}

// fresh returns the set of one new member.
func (t *setTable) fresh() int {
	t.members++
	return t.number(new(big.Int).SetBit(new(big.Int), t.members, 1))
}

func (t *setTable) union(a, b int) int {
	if a == 0 || b == 0 || a == b {
		return max(a, b)
	}
	return t.number(new(big.Int).Or(t.sets[a], t.sets[b]))
}

func (t *setTable) number(set *big.Int) int {
	key := string(set.Bytes())
	if _, isKnown := t.numbers[key]; !isKnown {
		t.numbers[key] = len(t.sets)
		t.sets = append(t.sets, set)
	}
	return t.numbers[key]
}
