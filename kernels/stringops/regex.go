package stringops

import (
	"regexp"
	"regexp/syntax"
	"sync/atomic"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/kernels/internal/kernelkit"
	"github.com/kfrt/kfrt/kernels/internal/textkit"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
)

func init() {
	const global = "replace_global: bool = true"
	kernelkit.Define(stringOp("RegexReplace").Input("pattern: string", "rewrite: string").Attr(global).SameShapeAs(0), newRegexReplace)
	kernelkit.Define(stringOp("StaticRegexReplace").Attr("pattern: string", "rewrite: string", global).SameShapeAs(0), newRegexReplace)
	kernelkit.Define(opmeta.Op("RegexFullMatch").Input("input: string", "pattern: string").Output("output: bool").
		SameShapeAs(0).CostPerElement(kernelkit.StringOperations), newRegexMatch)
	kernelkit.Define(opmeta.Op("StaticRegexFullMatch").Input("input: string").Output("output: bool").Attr("pattern: string").
		SameShapeAs(0).CostPerElement(kernelkit.StringOperations), newRegexMatch)
}

// regexSource is a pattern, and what replaces its matches if the op replaces them.
type regexSource struct{ pattern, rewrite string }

// regexKernel runs the kernel that its source compiles to. The source is in the attributes of a static op.
// Otherwise it is in the inputs, where it hardly ever changes, so the last kernel is kept.
type regexKernel struct {
	compile func(regexSource) (fallback.ComputeFunc, error)
	last    atomic.Pointer[compiledRegex]
}

type compiledRegex struct {
	source  regexSource
	compute fallback.ComputeFunc
}

func newRegexKernel(c *fallback.OpKernelConstruction, compile func(regexSource) (fallback.ComputeFunc, error)) (fallback.OpKernel, error) {
	if c.NumInputs() > 1 {
		return &regexKernel{compile: compile}, nil
	}
	return compile(regexSource{string(c.Attrs()["pattern"].GetS()), string(c.Attrs()["rewrite"].GetS())})
}

func (k *regexKernel) Compute(ctx *fallback.OpKernelContext) (err error) {
	var source regexSource
	source.pattern, err = kernelkit.Scalar[string](ctx.Input(1), "pattern")
	if err == nil && ctx.NumInputs() > 2 {
		source.rewrite, err = kernelkit.Scalar[string](ctx.Input(2), "rewrite")
	}
	if err != nil {
		return err
	}
	compiled := k.last.Load()
	if compiled == nil || compiled.source != source {
		compiled = &compiledRegex{source: source}
		if compiled.compute, err = k.compile(source); err != nil {
			return err
		}
		k.last.Store(compiled)
	}
	return compiled.compute(ctx)
}

func badPattern(pattern string, err error) error {
	return status.Errorf(status.InvalidArgument, "the pattern %.200q is invalid: %.200q", pattern, err)
}

func newRegexMatch(c *fallback.OpKernelConstruction) (fallback.OpKernel, error) {
	return newRegexKernel(c, func(source regexSource) (fallback.ComputeFunc, error) {
		// Wrapping the source itself would make "a)(b" valid, and break an unended \Q.
		parsed, err := syntax.Parse(source.pattern, syntax.Perl)
		if err != nil {
			return nil, badPattern(source.pattern, err)
		}
		whole, err := regexp.Compile(`\A(?:` + parsed.String() + `)\z`)
		if err != nil {
			return nil, badPattern(source.pattern, err)
		}
		return func(ctx *fallback.OpKernelContext) error {
			out, in, err := outputLike[bool](ctx)
			if err != nil {
				return err
			}
			return fallback.Parallel(ctx, len(in), textkit.Cost(in, 40, 15), matchJob{whole, in, out})
		}, nil
	})
}

type matchJob struct {
	whole *regexp.Regexp
	in    []string
	out   []bool
}

func (j matchJob) Run(_, lo, hi int) {
	for i := lo; i < hi; i++ {
		j.out[i] = j.whole.MatchString(j.in[i])
	}
}
