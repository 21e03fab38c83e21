package onnxops

import (
	"cmp"
	"math"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

const (
	// Positions gives where each element is among some keys, or their count if it is not. Of equal keys the last
	// is found, and NaN finds NaN.
	Positions = "_KfrtPositions"
	// CountNGrams counts, in each row of tokens, the n-grams of a pool. That lists the 1-grams, the 2-grams and
	// so on from their starts, and columns says where each is counted. The tokens of one may be evenly spaced
	// with up to skips others between.
	CountNGrams = "_KfrtCountNGrams"
)

func init() {
	kernelkit.Define(opmeta.Op(Positions).Input("x: T").Output("positions: int64").
		Attr("T: {string, int16, int32, int64, float, double}", "keys: tensor").SameShapeAs(0).CostPerElement(kernelkit.StringOperations), newPositions)
	kernelkit.Define(opmeta.Op(CountNGrams).Input("tokens: T").Output("counts: float").
		Attr("T: {string, int64}", "pool: tensor", "starts: list(int)", "columns: list(int)", "shortest: int >= 1", "longest: int >= 1", "skips: int >= 0").
		Shape(func(c *opmeta.ShapeContext) opmeta.Fact {
			return opmeta.Shaped(c.Input(0).Dim(0), opmeta.Known(columnCount(c.IntsAttr("columns"))))
		}), newNGramCounter)
}

// key is an element of any of the dtypes.
type key struct {
	text string
	bits uint64
}

func keyAt(t *tensor.Tensor, i int) key {
	var number float64
	switch t.DType() {
	case tensor.String:
		return key{text: tensor.Flat[string](t)[i]}
	case tensor.Int64:
		return key{bits: uint64(tensor.Flat[int64](t)[i])}
	case tensor.Int32:
		number = float64(tensor.Flat[int32](t)[i])
	case tensor.Int16:
		number = float64(tensor.Flat[int16](t)[i])
	case tensor.Float32:
		number = float64(tensor.Flat[float32](t)[i])
	default:
		number = tensor.Flat[float64](t)[i]
	}
	switch {
	case math.IsNaN(number):
		return key{text: "NaN"}
	case number == 0: // Of either sign.
		return key{}
	}
	return key{bits: math.Float64bits(number)}
}

// readKeys reads an attribute whose elements are compared with those of the input.
func readKeys(c *fallback.OpKernelConstruction, name string) (keys *tensor.Tensor, err error) {
	if err = c.GetAttr(name, &keys); err == nil && keys.DType() != c.InputDType(0) {
		err = invalid("the input is %s, but attribute %q holds %s", c.InputDType(0), name, keys.DType())
	}
	return keys, err
}

func newPositions(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	keys, err := readKeys(c, "keys")
	if err != nil {
		return nil, err
	}
	count := keys.Len()
	fromEnd := make(map[key]int, count) // So that a missing key gives 0.
	for i := range count {
		fromEnd[keyAt(keys, i)] = count - i
	}
	return fallback.ComputeFunc(func(ctx *fallback.OpKernelContext) error {
		positions, err := kernelkit.Output[int64](ctx, 0, ctx.Input(0).Shape()...)
		for i := range positions {
			positions[i] = int64(count - fromEnd[keyAt(ctx.Input(0), i)])
		}
		return err
	}), nil
}

func columnCount(columns []int) int {
	if len(columns) == 0 {
		return 0
	}
	return kernelkit.AddSizes(max(slices.Max(columns), 0), 1)
}

// nGramCounter holds the pool as a trie, whose root is 0.
type nGramCounter struct {
	children map[trieEdge]int
	// columnOf holds the column of each node of the trie at which an n-gram ends.
	columnOf                        map[int]int
	width, shortest, longest, skips int
}

type trieEdge struct {
	parent int
	token  key
}

func newNGramCounter(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	g := &nGramCounter{children: map[trieEdge]int{}, columnOf: map[int]int{}}
	var starts, columns []int
	pool, err := readKeys(c, "pool")
	err = cmp.Or(err, readAttrs(c, map[string]any{"starts": &starts, "columns": &columns, "shortest": &g.shortest, "longest": &g.longest, "skips": &g.skips}))
	if err != nil {
		return nil, err
	}
	g.width = columnCount(columns)
	starts = append(starts, pool.Len())
	if starts[0] < 0 || !slices.IsSorted(starts) {
		return nil, invalid("the starts of the n-grams, %v, must ascend within the pool", starts)
	}
	for length := 1; length < len(starts); length++ {
		for at := starts[length-1]; at+length <= starts[length]; at += length {
			if len(columns) == 0 || columns[0] < 0 {
				return nil, invalid("an n-gram has no column")
			}
			node := 0
			for i := range length {
				edge := trieEdge{node, keyAt(pool, at+i)}
				node = cmp.Or(g.children[edge], len(g.children)+1)
				g.children[edge] = node
			}
			g.columnOf[node] = columns[0]
			columns = columns[1:]
		}
	}
	return g, nil
}

func (g *nGramCounter) Compute(ctx *fallback.OpKernelContext) error {
	tokens := ctx.Input(0)
	if err := kernelkit.CheckRank(tokens, "the tokens", 2); err != nil {
		return err
	}
	counts, err := kernelkit.Output[float32](ctx, 0, tokens.Dim(0), g.width)
	if err != nil {
		return err
	}
	clear(counts)
	length := tokens.Dim(1)
	for start := range tokens.Len() {
		if err := ctx.Context().Err(); err != nil {
			return status.From(err)
		}
		row := start / length
		for step := 1; step <= min(g.skips, length)+1; step++ {
			node := 0
			for n, at := 1, start; n <= g.longest && at < (row+1)*length; n, at = n+1, at+step {
				if node = g.children[trieEdge{node, keyAt(tokens, at)}]; node == 0 {
					break
				}
				if column, ends := g.columnOf[node]; ends && n >= g.shortest && (n > 1 || step == 1) {
					counts[row*g.width+column]++
				}
			}
		}
	}
	return nil
}
