package graph

import (
	"strconv"

	"github.com/kfrt/kfrt/status"
)

// frame is a loop of Enter and Exit nodes. The top level is nil.
type frame struct {
	parent *frame
	name   string
}

func (f *frame) String() string {
	if f == nil {
		return "the top level"
	}
	return "frame " + strconv.Quote(f.name)
}

func (n *Node) isEnter() bool { return n.Is("Enter", "RefEnter") }

// verifyFrames checks that each node's inputs lie in one frame, and that only an Exit leaves one.
func (g *Graph) verifyFrames(order []*Node) error {
	frames := map[frame]*frame{}
	outputFrame := make([]*frame, len(g.nodes))
	for _, n := range order {
		current, err := n.inputFrame(outputFrame)
		switch {
		case err != nil:
			return err
		case n.isEnter():
			entered := frame{current, string(n.attrs["frame_name"].GetS())}
			if frames[entered] == nil {
				frames[entered] = &entered
			}
			current = frames[entered]
		case n.Is("Exit", "RefExit") && current == nil:
			return n.errorf(status.InvalidArgument, "the node is in no frame, so it has none to leave")
		case n.Is("Exit", "RefExit"):
			current = current.parent
		case n.isInterface() && current != nil:
			return n.errorf(status.InvalidArgument, "a result cannot come from inside %v", current)
		}
		outputFrame[n.id] = current
	}
	for _, n := range order {
		for _, input := range n.inputs {
			if from, to := outputFrame[input.Node.id], outputFrame[n.id]; isBackEdge(input.Node, n) && (from != to || to == nil) {
				return n.errorf(status.InvalidArgument, "the node is in %v, where %q in %v cannot close a loop", to, input, from)
			}
		}
	}
	return nil
}

func (n *Node) inputFrame(outputFrame []*frame) (*frame, error) {
	var first *Node
	for i := 0; n.predecessor(i) != nil; i++ {
		switch source := n.predecessor(i); {
		case isBackEdge(source, n):
		case first == nil:
			first = source
		case outputFrame[source.id] != outputFrame[first.id]:
			return nil, n.errorf(status.InvalidArgument, "the node has inputs from different frames: %q is in %v and %q in %v",
				first.name, outputFrame[first.id], source.name, outputFrame[source.id])
		}
	}
	if first == nil {
		return nil, nil
	}
	return outputFrame[first.id], nil
}
