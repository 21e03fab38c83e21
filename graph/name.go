package graph

import (
	"strconv"
	"strings"

	"github.com/kfrt/kfrt/status"
)

// ParseTensorName splits "node:index" into its parts. A name with no index means output 0.
func ParseTensorName(name string) (node string, index int, err error) {
	node, digits, hasIndex := strings.Cut(name, ":")
	ok := node != "" && node[0] != '^'
	if ok && hasIndex {
		index, ok = parseIndex(digits)
	}
	if !ok {
		return "", 0, status.Errorf(status.InvalidArgument, "%q is not a tensor name such as \"node\" or \"node:1\"", name)
	}
	return node, index, nil
}

func parseIndex(digits string) (int, bool) {
	index, err := strconv.ParseUint(digits, 10, 32)
	if err != nil || index >= maxListLen {
		return 0, false
	}
	return int(index), true
}

// Tensor finds an output by its name, "node" or "node:index". A node or an output that does not
// exist is NotFound.
func (g *Graph) Tensor(name string) (Output, error) {
	nodeName, index, err := ParseTensorName(name)
	if err != nil {
		return Output{}, err
	}
	n := g.byName[nodeName]
	if n == nil {
		return Output{}, status.Errorf(status.NotFound, "the graph has no node %q", nodeName)
	}
	if count, known := n.declaredOutputs(); known && index >= count {
		return Output{}, status.Errorf(status.NotFound, "the graph has no tensor %q: the node has %d outputs", name, count)
	}
	return Output{n, index}, nil
}
