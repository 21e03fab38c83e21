package stringops

import (
	"cmp"
	"math"
	"slices"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/strided"
	"github.com/kfrt/kfrt/kernels/internal/textkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func init() {
	kernelkit.Define(opmeta.Op("StringNGrams").Input("data: string", "data_splits: Tsplits").Output("ngrams: string", "ngrams_splits: Tsplits").
		Attr("separator: string", "ngram_widths: list(int) >= 0", "left_pad: string", "right_pad: string", "pad_width: int",
			"preserve_short_sequences: bool", "Tsplits: {int32, int64} = DT_INT64"), newNGrams)
}

type nGrams struct {
	separator, leftPad, rightPad string
	widths                       []int
	// padWidth is negative for as much padding as each width can use.
	padWidth   int
	keepsShort bool
}

func newNGrams(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	k := new(nGrams)
	if err := cmp.Or(c.GetAttr("separator", &k.separator), c.GetAttr("left_pad", &k.leftPad), c.GetAttr("right_pad", &k.rightPad),
		c.GetAttr("ngram_widths", &k.widths), c.GetAttr("pad_width", &k.padWidth), c.GetAttr("preserve_short_sequences", &k.keepsShort)); err != nil {
		return nil, err
	}
	const widest = math.MaxInt32 / 4 // so that no sum of widths and padding overflows
	if k.padWidth > widest || slices.ContainsFunc(k.widths, func(width int) bool { return width <= 0 || width > widest }) {
		return nil, status.Errorf(status.InvalidArgument, "ngram_widths must be from 1 to %d, and pad_width no more, got %v and %d", widest, k.widths, k.padWidth)
	}
	return k, nil
}

// gramRun is the n-grams of one width in one row.
type gramRun struct {
	tokens         []string
	width, padding int
}

func (r gramRun) count() int { return max(len(r.tokens)+2*r.padding-r.width+1, 0) }

// appendRuns appends the runs of a row that are not empty.
func (k *nGrams) appendRuns(runs []gramRun, row []string) []gramRun {
	before := len(runs)
	for _, width := range k.widths {
		run := gramRun{row, width, width - 1}
		if k.padWidth >= 0 {
			run.padding = min(run.padding, k.padWidth)
		}
		if run.count() > 0 {
			runs = append(runs, run)
		}
	}
	if len(runs) == before && k.keepsShort && len(row) > 0 {
		padding := max(k.padWidth, 0)
		runs = append(runs, gramRun{row, len(row) + 2*padding, padding})
	}
	return runs
}

func (k *nGrams) Compute(ctx *fallback.OpKernelContext) error {
	data := tensor.Flat[string](ctx.Input(0))
	splitsShape := ctx.Input(1).Shape()
	if err := kernelkit.CheckRank(ctx.Input(0), "data", 1); err != nil {
		return err
	}
	if len(data) == 0 || splitsShape.Len() == 0 {
		_, gramsErr := ctx.AllocateOutput(0, tensor.Shape{0})
		_, splitsErr := strided.Zeros(ctx, 1, splitsShape)
		return cmp.Or(gramsErr, splitsErr)
	}
	splits, splitsErr := readSplits(ctx, ctx.Input(1), len(data))
	outSplits, outErr := fallback.Scratch[int](ctx, len(splits))
	if err := cmp.Or(splitsErr, outErr); err != nil {
		return err
	}
	runs := make([]gramRun, 0, 8)
	count := 0
	size := 0
	for row := range len(splits) - 1 {
		outSplits[row] = count
		runs = k.appendRuns(runs[:0], data[splits[row]:splits[row+1]])
		for _, run := range runs {
			count = kernelkit.AddSizes(count, run.count())
			size = kernelkit.AddSizes(size, k.sizeBound(run))
		}
	}
	outSplits[len(splits)-1] = count
	if err := cmp.Or(textkit.CheckSize(ctx, size), kernelkit.SetInts(ctx, 1, outSplits, splitsShape...)); err != nil {
		return err
	}
	out, err := kernelkit.Output[string](ctx, 0, count)
	if err != nil {
		return err
	}
	row, run, gram := 0, len(runs), 0
	return buildStrings(ctx, out, func(dst []byte, _ int) ([]byte, error) {
		for ; run == len(runs); row++ {
			runs = k.appendRuns(runs[:0], data[splits[row]:splits[row+1]])
			run = 0
		}
		dst = k.appendGram(dst, runs[run], gram)
		gram++
		if gram == runs[run].count() {
			run, gram = run+1, 0
		}
		return dst, nil
	})
}

// sizeBound is at least the bytes of a run, and at least its count of tokens, which bounds the time it takes.
func (k *nGrams) sizeBound(run gramRun) int {
	pads := kernelkit.MultiplySizes(run.padding, len(k.leftPad)+len(k.rightPad))
	joints := kernelkit.MultiplySizes(len(run.tokens)+2*run.padding, max(len(k.separator), 1))
	return kernelkit.MultiplySizes(kernelkit.AddSizes(textkit.Size(run.tokens), kernelkit.AddSizes(pads, joints)), min(run.width, run.count()))
}

func (k *nGrams) appendGram(dst []byte, run gramRun, gram int) []byte {
	for first, i := gram-run.padding, 0; i < run.width; i++ {
		if i > 0 {
			dst = append(dst, k.separator...)
		}
		switch at := first + i; {
		case at < 0:
			dst = append(dst, k.leftPad...)
		case at < len(run.tokens):
			dst = append(dst, run.tokens[at]...)
		default:
			dst = append(dst, k.rightPad...)
		}
	}
	return dst
}
