package graph

import (
	"slices"
	"strconv"

	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
	"github.com/kfrt/kfrt/tfpb"
)

// feedSet maps each tensor that is fed to the argument that takes its place.
type feedSet map[Output]*Node

// standIn returns the argument that takes over the control edges of n, or nil. Only a placeholder
// has one: any other node still runs for those that wait for it.
func (s feedSet) standIn(n *Node) *Node {
	if !n.isPlaceholder() {
		return nil
	}
	return s[n.Output(0)]
}

func (n *Node) isPlaceholder() bool {
	return n.Is("Placeholder", "PlaceholderV2", "PlaceholderWithDefault")
}

// Prune copies into a function the part of the graph that computes the fetches from the feeds and
// runs the targets. Feeds and fetches are tensor names, and become arguments and results in their
// order; targets are node names, and become control results. A feed cuts off what lies upstream of
// it. Its argument keeps the [Output.DeclaredShape], and is named "node/feed_index", or just "node" if
// it is output 0 of a node that is not needed. A placeholder that is needed but not fed is
// InvalidArgument. The graph is only read.
func (g *Graph) Prune(name string, feeds, fetches, targets []string) (*Function, error) {
	p := pruner{from: g, to: NewFunction(name, g.library), fed: feedSet{}}
	p.to.fetches = slices.Clone(fetches)
	if g.source != nil {
		p.to.versions = &tfpb.VersionDef{Producer: g.source.GetVersions().GetProducer()}
	}
	for _, feed := range feeds {
		if err := p.addFeed(feed); err != nil {
			return nil, status.Annotate(err, "input %q", feed)
		}
	}
	var roots []*Node
	results := make([]Output, len(fetches))
	for i, fetch := range fetches {
		var err error
		if results[i], err = g.Tensor(fetch); err != nil {
			return nil, status.Annotate(err, "output %q", fetch)
		}
		if p.fed[results[i]] == nil {
			roots = append(roots, results[i].Node)
		}
	}
	effects := make([]*Node, len(targets))
	for i, target := range targets {
		nodeName, _, _ := ParseTensorName(target)
		effects[i] = g.byName[nodeName]
		if effects[i] == nil {
			return nil, status.Errorf(status.NotFound, "the graph has no node %q to run", target)
		}
		if p.fed.standIn(effects[i]) == nil {
			roots = append(roots, effects[i])
		}
	}
	if err := p.copyNodes(g.ancestors(roots, p.fed)); err != nil {
		return nil, err
	}
	for feed, arg := range p.fed {
		if feed.Index == 0 && p.copies[feed.Node.id] == nil {
			arg.Rename(feed.Node.name)
		}
	}
	for i, result := range results {
		p.to.AddRet("output_"+strconv.Itoa(i), p.output(result))
	}
	for i, effect := range effects {
		p.to.AddControlRet("target_"+strconv.Itoa(i), p.control(effect))
	}
	return p.to, nil
}

type pruner struct {
	from   *Graph
	to     *Function
	fed    feedSet
	copies []*Node // by ID in from
}

func (p *pruner) addFeed(name string) error {
	feed, err := p.from.Tensor(name)
	if err != nil {
		return err
	}
	if p.fed[feed] != nil {
		return status.Errorf(status.InvalidArgument, "the tensor is fed twice")
	}
	arg := p.to.AddArg(feed.Node.name+"/feed_"+strconv.Itoa(feed.Index), feedType(feed))
	if shape := feed.DeclaredShape(); shape.KnownRank {
		arg.SetAttr("_output_shapes", []tensor.PartialShape{shape})
	}
	p.fed[feed] = arg
	return nil
}

// feedType asks the users of a tensor whose own op is unknown, as a dataset iterator's is.
func feedType(feed Output) tensor.DType {
	if dtype := feed.DType(); dtype != tensor.Invalid {
		return dtype
	}
	for _, use := range feed.Uses() {
		if dtype := use.DType(); dtype != tensor.Invalid {
			return dtype
		}
	}
	return tensor.Invalid
}

func (p *pruner) copyNodes(needed []bool) error {
	p.copies = make([]*Node, len(needed))
	for id, n := range p.from.nodes {
		if !needed[id] {
			continue
		}
		if n.Is("Placeholder", "PlaceholderV2") {
			return n.errorf(status.InvalidArgument, "the placeholder needs a value of dtype %v and shape %v",
				n.Output(0).DType(), n.Output(0).DeclaredShape())
		}
		if n.isInterface() {
			return n.errorf(status.InvalidArgument, "the op belongs only in a function's interface")
		}
		p.copies[id] = p.to.addCopy(n.name, n)
	}
	for id, twin := range p.copies {
		if twin == nil {
			continue
		}
		for _, input := range p.from.nodes[id].inputs {
			twin.AddInput(p.output(input))
		}
		for _, control := range p.from.nodes[id].controlInputs {
			twin.linkControl(p.control(control))
		}
	}
	return nil
}

func (p *pruner) output(o Output) Output {
	if arg := p.fed[o]; arg != nil {
		return arg.Output(0)
	}
	return p.copies[o.Node.id].Output(o.Index)
}

func (p *pruner) control(n *Node) *Node {
	if arg := p.fed.standIn(n); arg != nil {
		return arg
	}
	return p.copies[n.id]
}
