package stringops_test

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/internal/invoke"
	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
)

func replace(in *tensor.Tensor, pattern, rewrite string) kerneltest.Call {
	return kerneltest.Op("StaticRegexReplace", in).Attr("pattern", pattern).Attr("rewrite", rewrite)
}

func ngrams(tokens *tensor.Tensor, widths ...int) kerneltest.Call {
	return kerneltest.Op("StringNGrams", tokens, tensor.Vector(0, int64(tokens.Len()))).Attr("ngram_widths", widths).
		Attr("separator", " ").Attr("left_pad", "<").Attr("right_pad", ">").Attr("pad_width", -1).Attr("preserve_short_sequences", false)
}

func TestCharacterClassesMatchAsRegexpDoes(t *testing.T) {
	env := kerneltest.NewEnvironment(t)
	patterns := []string{`a`, `é+`, `[^a]`, `\s+`, `\pL+`, `[[:punct:]]`, `(?i)k`, `(?i)[k-m]+`, `[ab]+?`, `[^\x00-\x{10FFFF}]`}
	rapid.Check(t, func(r *rapid.T) {
		pattern, text := rapid.SampledFrom(patterns).Draw(r, "pattern"), rapid.StringOf(rapid.RuneFrom([]rune("abkKé日 \n!\u212a\ufffd"))).Draw(r, "text")
		got := replace(tensor.Scalar(text), pattern, `<\0>`).In(env).Run(t)[0]
		assert.Equal(r, regexp.MustCompile(pattern).ReplaceAllString(text, "<$0>"), got.At(0))
	})
}

func TestKernelFollowsAPatternThatChanges(t *testing.T) {
	env := kerneltest.NewEnvironment(t)
	kernel, err := env.NewKernel(fallback.Node{Op: "RegexFullMatch"})
	require.NoError(t, err)
	for _, pattern := range []string{"a", "b", "b", `\Qa`} {
		outputs := make([]*tensor.Tensor, 1)
		require.NoError(t, invoke.New(env.Host, env, 0, nil).Invoke((*invoke.Kernel)(kernel), []*tensor.Tensor{tensor.Scalar("a"), tensor.Scalar(pattern)}, outputs, 0))
		assert.Equal(t, pattern != "b", outputs[0].At(0), pattern)
	}
}

func TestTextSpansManyBatches(t *testing.T) {
	upper, lower := make([]string, 3000), make([]string, 3000)
	for i := range upper {
		upper[i], lower[i] = fmt.Sprint(strings.Repeat("X", i%40), i), fmt.Sprint(strings.Repeat("x", i%40), i)
	}
	kerneltest.Op("StringLower", tensor.Vector(upper...)).Expect(t, tensor.Vector(lower...))
}

func TestTextPastTheLimitIsRefused(t *testing.T) {
	env := kerneltest.NewEnvironment(t)
	env.Limits.TensorBytes = 1 << 16
	long := strings.Repeat("a ", 1<<11)
	many := tensor.Vector(slices.Repeat([]string{long}, 100)...)
	for _, call := range []kerneltest.Call{
		kerneltest.Op("StringJoin", many, tensor.Scalar("")),
		kerneltest.Op("ReduceJoin", many, tensor.Scalar[int32](0)),
		kerneltest.Op("StringUpper", many),
		kerneltest.Op("StringFormat", many).Attr("summarize", -1),
		kerneltest.Op("StringSplitV2", many, tensor.Scalar("")),
		kerneltest.Op("AsString", tensor.Scalar[int32](1)).Attr("width", math.MaxInt32),
		replace(tensor.Scalar(long), "", long),
		ngrams(tensor.Vector("a"), 1<<14),
	} {
		call.In(env).ExpectError(t, status.ResourceExhausted)
	}
}

func TestUnsupportedAttributesAreNamed(t *testing.T) {
	text := tensor.Scalar("a")
	kerneltest.Op("UnicodeDecode", text).Attr("input_encoding", "Shift_JIS").ExpectError(t, status.InvalidArgument, "Shift_JIS")
	kerneltest.Op("StringLower", text).Attr("encoding", "latin1").ExpectError(t, status.InvalidArgument, "latin1")
	kerneltest.Op("StringToHashBucketStrong", text).Attr("num_buckets", 2).Attr("key", []int{1}).ExpectError(t, status.InvalidArgument, "key")
}

func TestReadFileGoesThroughTheHost(t *testing.T) {
	env := kerneltest.NewEnvironment(t)
	read := func(name string) kerneltest.Call { return kerneltest.Op("ReadFile", tensor.Scalar(name)).In(env) }
	read("note").ExpectError(t, status.PermissionDenied)
	env.Open = fstest.MapFS{"note": {Data: []byte("some text")}}.Open
	read("note").Expect(t, tensor.Scalar("some text"))
	read("other").ExpectError(t, status.NotFound, "other")
	env.Limits.TensorBytes = 8
	read("note").ExpectError(t, status.ResourceExhausted)
}

func BenchmarkText(b *testing.B) {
	sentence := strings.Repeat("The quick, brown fox jumps over 13 lazy dogs! ", 8)
	sentences, words := tensor.Vector(slices.Repeat([]string{sentence}, 32)...), tensor.Vector(strings.Fields(strings.Repeat(sentence, 32))...)
	b.Run("Lower", kerneltest.Op("StringLower", sentences).Benchmark)
	b.Run("ReplaceClass", replace(sentences, "[[:punct:]]", "").Benchmark)
	b.Run("ReplaceGroups", replace(sentences, `(\d+) (\w+)`, `\2 \1`).Benchmark)
	b.Run("Split", kerneltest.Op("StringSplitV2", sentences, tensor.Scalar("")).Benchmark)
	b.Run("Decode", kerneltest.Op("UnicodeDecode", sentences).Attr("input_encoding", "UTF-8").Benchmark)
	b.Run("Bigrams", ngrams(words, 2).Benchmark)
	b.Run("Hash", kerneltest.Op("StringToHashBucketFast", words).Attr("num_buckets", 1000).Benchmark)
}
