package tensorflow

import (
	"fmt"
	"slices"

	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/frontend"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

// TensorFlow asks for no input as such: a call fails only if it reaches a placeholder that nobody fed. So an input
// is optional here if the graph has a value for it, or if no output reads it.

// maxDefaultBytes is shared out among a model's inputs, for defaults that the file does not hold element by element.
const maxDefaultBytes = 64 << 20

// impliedDefault returns what stands in for an input that is left out, or nil if it is required. The feed is the
// tensor in the whole graph, and arg takes its place in the function.
func impliedDefault(input frontend.TensorInfo, feed graph.Output, arg *graph.Node, maxBytes int) *tensor.Tensor {
	value := constantValue(feed, maxBytes)
	if value == nil && arg.IsUnused() {
		value = smallest(input, maxBytes)
	}
	if value == nil || value.DType() != input.DType || !input.Shape.Accepts(value.Shape()) {
		return nil
	}
	return value
}

// constantValue looks through identities and defaults for a constant, or for the Fill that tf.zeros and tf.ones write.
func constantValue(o graph.Output, maxBytes int) *tensor.Tensor {
	const longestChain = 16
	for range longestChain {
		if !o.Is("Identity", "PlaceholderWithDefault") || o.Node.NumInputs() != 1 {
			break
		}
		o = o.Node.Input(0)
	}
	if !o.Is("Fill") || o.Node.NumInputs() != 2 {
		return o.Constant()
	}
	dims, areKnown := opmeta.IntsOf(o.Node.Input(0).Constant())
	element := o.Node.Input(1).Constant()
	if !areKnown || element == nil || element.Rank() > 0 {
		return nil
	}
	filled := zeros(element.DType(), dims, maxBytes)
	for i := 0; filled != nil && i < filled.Len(); i++ {
		tensor.Copy(filled, i, element, 0, 1)
	}
	return filled
}

// smallest returns the least tensor that an input accepts, or nil.
func smallest(input frontend.TensorInfo, maxBytes int) *tensor.Tensor {
	dims := slices.Clone(input.Shape.Dims)
	for i, size := range dims {
		dims[i] = max(size, 0)
	}
	return zeros(input.DType, dims, maxBytes)
}

// zeros returns nil for a tensor that cannot be made, or is too large.
func zeros(dtype tensor.DType, shape tensor.Shape, maxBytes int) *tensor.Tensor {
	if length, err := shape.CheckedLen(); err != nil || length > maxBytes/max(dtype.Size(), 1) {
		return nil
	}
	value, _ := tensor.New(dtype, shape...) // It fails only for a dtype that no tensor holds.
	return value
}

// absentRank marks the empty tensor that stands in for a key which the caller has left out.
const absentRank = 32

// shareArgument lets several inputs of an entry, by position, feed the one tensor that the first has fed so far. A
// call may give any of them, and the last that it gives counts. Each then takes any shape, because the mark of absence
// is a shape, and the function checks the one that it picks.
func shareArgument(entry *frontend.Entry, inputs []int) {
	f := entry.Function
	first := f.Args[inputs[0]].Output(0)
	declared := entry.Inputs[inputs[0]]
	uses := first.Uses()
	b := nodeWriter{f, first.Node.Name() + "/key"}

	value := first
	isAnyGiven := b.constant(tensor.Scalar(declared.IsOptional))
	if declared.IsOptional {
		value = b.constant(entry.Defaults[inputs[0]])
	}
	var keys []string
	for _, i := range inputs {
		arg := f.Args[i].Output(0)
		isGiven := b.add("NotEqual", b.add("Rank", arg), b.constant(tensor.Scalar[int32](absentRank)))
		isAnyGiven = b.add("LogicalOr", isAnyGiven, isGiven)
		value = b.choose(isGiven, arg, value)

		keys = append(keys, entry.Inputs[i].Name)
		arg.Node.DeleteAttr("_output_shapes")
		entry.Inputs[i].Shape = tensor.PartialShape{}
		entry.Inputs[i].IsOptional = true
		entry.Defaults[i] = zeros(declared.DType, make(tensor.Shape, absentRank), 0)
	}
	complaint := b.constant(tensor.Scalar(fmt.Sprintf("an input is missing: give one of %q", keys)))
	checked := f.Add(b.name, "EnsureShape", opmeta.Attrs{"shape": opmeta.Value(declared.Shape)}, value)
	checked.AddControlInputs(b.add("Assert", isAnyGiven, complaint).Node)
	for _, use := range uses {
		use.Node.SetInput(use.Input, checked.Output(0))
	}
}

// nodeWriter adds nodes to a function, under variations of one name.
type nodeWriter struct {
	function *graph.Function
	name     string
}

func (w nodeWriter) add(op string, inputs ...graph.Output) graph.Output {
	return w.function.Add(w.name, op, nil, inputs...).Output(0)
}

func (w nodeWriter) constant(value *tensor.Tensor) graph.Output {
	return w.function.AddConst(w.name, value).Output(0)
}

// choose picks one of two tensors, whose shapes may differ.
func (w nodeWriter) choose(condition, then, otherwise graph.Output) graph.Output {
	if then == otherwise {
		return then
	}
	return w.add("Merge", w.add("Switch", otherwise, condition), w.add("Switch", then, condition).Node.Output(1))
}

// pruneByKeys is [graph.Graph.Prune], except that several feeds may name one tensor. It also returns the positions of
// the feeds of each tensor. Only the argument of the first is read.
func pruneByKeys(g *graph.Graph, name string, feeds, fetches []string) (*graph.Function, [][]int, error) {
	var distinct []string
	var groups [][]int
	groupOf := map[graph.Output]int{}
	for i, feed := range feeds {
		fed, err := g.Tensor(feed)
		group, isRepeated := groupOf[fed]
		if err == nil && isRepeated {
			groups[group] = append(groups[group], i)
			continue
		}
		groupOf[fed] = len(groups)
		groups = append(groups, []int{i})
		distinct = append(distinct, feed)
	}
	f, err := g.Prune(name, distinct, fetches, nil)
	if err != nil {
		return nil, nil, err
	}
	args := make([]*graph.Node, len(feeds))
	for group, positions := range groups {
		first := f.Args[group]
		args[positions[0]] = first
		for _, i := range positions[1:] {
			args[i] = f.AddArg(first.Name(), first.Output(0).DType())
		}
	}
	for i, arg := range args {
		arg.SetAttr("index", i)
	}
	f.Args = args
	return f, groups, nil
}
