package opmeta_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/status"
	"github.com/kfrt/kfrt/tensor"
	"github.com/kfrt/kfrt/tfpb"
)

func Example() {
	addN, err := opmeta.Op("AddN").
		Input("inputs: N * T").Output("sum: T").
		Attr("N: int >= 1", "T: numbertype").Build()
	if err != nil {
		panic(err)
	}
	attrs := opmeta.Attrs{}
	attrs.Set("N", 3)
	attrs.Set("T", tensor.Float32)
	fmt.Println(addN.InputTypes(attrs))
	// Output: [float32 float32 float32] <nil>
}

var defaults = map[string]string{
	`a: string = 'it\'s'`:                             `"it's"`,
	`a: {'SAME', "VALID"} = 'SAME'`:                   `"SAME"`,
	"a: int >= -1 = -1":                               "-1",
	"a: float = 1e-3":                                 "0.001",
	"a: float = -inf":                                 fmt.Sprint(math.Inf(-1)),
	"a: bool = true":                                  "true",
	"a: {numbertype, bool} = DT_BOOL":                 "bool",
	"a: realnumbertype = DT_HALF":                     "float16",
	"a: shape = { unknown_rank: true }":               "[...]",
	"a: shape = { dim { size: -1 } dim { size: 2 } }": "[?,2]",
	"a: tensor = { dtype: DT_INT32 int_val: 1 }":      "int32[]",
	"a: func = { name: 'f}' }":                        "@f}",
	"a: list(int) >= 2 = [1, 2]":                      "[1, 2]",
	"a: list(float) = []":                             "[]",
	"a: list(bool) = [true,false]":                    "[true, false]",
	"a: list({'x', 'y'}) = ['y']":                     `["y"]`,
	"a: list({float, int64}) = [DT_FLOAT, DT_INT64]":  "[float32, int64]",
	"a: list(shape) = [{}, { dim { size: 3 } }]":      "[[], [3]]",
}

func TestDefaults(t *testing.T) {
	for spec, want := range defaults {
		m, err := opmeta.Op("Op").Attr(spec).Build()
		require.NoError(t, err, spec)
		assert.Equal(t, want, opmeta.Format(m.FillDefaults(nil)["a"]), spec)
	}
}

func TestBadSpecsSayWhere(t *testing.T) {
	op := func() *opmeta.Builder { return opmeta.Op("Op") }
	for want, b := range map[string]*opmeta.Builder{
		"letters, digits":       opmeta.Op("a b"),
		`want ":"`:              op().Attr("a int"),
		"not an attribute type": op().Attr("a: integer"),
		`"flot" is not a type`:  op().Attr("a: {flot}"),
		"has a minimum":         op().Attr("a: float >= 1"),
		"must be at least 2":    op().Attr("a: int >= 2 = 1"),
		"must be one of":        op().Attr("a: {'x'} = 'y'"),
		"unterminated":          op().Attr("a: string = 'x"),
		"bad default":           op().Attr("a: shape = { rank: 1 }"),
		`unexpected "2"`:        op().Attr("a: int = 1 2"),
		`"a" is declared twice`: op().Attr("a: int", "a: bool"),
		`"x" is declared twice`: op().Input("x: float", "x: bool"),
		"nor a type attribute":  op().Output("x: T"),
		"not an int attribute":  op().Input("x: N * float"),
		"cannot be repeated":    op().Input("x: N * L").Attr("N: int", "L: list(type)"),
		`want ")" at the end`:   op().Input("x: Ref(float"),
	} {
		_, err := b.Build()
		require.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, "builder_test.go:")
	}
}

func mixed(t testing.TB) *opmeta.Meta {
	t.Helper()
	m, err := opmeta.Op("Mixed").Input("a: Ref(T)", "b: N * int32", "c: L").Output("y: N*T").
		Attr("T: {float, double} = DT_DOUBLE", "N: int", "L: list(type) >= 0").Stateful().Commutative().Build()
	require.NoError(t, err)
	return m
}

func attrsOf(values map[string]any) opmeta.Attrs {
	attrs := opmeta.Attrs{}
	for name, v := range values {
		attrs.Set(name, v)
	}
	return attrs
}

func TestTypesFollowAttributes(t *testing.T) {
	m := mixed(t)
	attrs := attrsOf(map[string]any{"N": 2, "L": []tensor.DType{tensor.String}})
	require.NoError(t, m.Validate(attrs))
	assert.True(t, m.Inputs[0].IsRef)
	in, err := m.InputTypes(attrs)
	require.NoError(t, err)
	assert.Equal(t, []tensor.DType{tensor.Float64, tensor.Int32, tensor.Int32, tensor.String}, in)
	out, err := m.OutputTypes(attrs)
	require.NoError(t, err)
	assert.Equal(t, []tensor.DType{tensor.Float64, tensor.Float64}, out)
	assert.Len(t, m.FillDefaults(attrs), 3)
	assert.Len(t, attrs, 2)

	attrs.Set("N", int64(1)<<30)
	_, err = m.OutputTypes(attrs)
	assert.ErrorContains(t, err, "must be between")
}

func TestValidate(t *testing.T) {
	none := []tensor.DType{}
	for want, values := range map[string]map[string]any{
		`needs attribute "N"`:       {"L": none},
		"must be at least 1":        {"N": 0, "L": none},
		"has type string, want int": {"N": "1", "L": none},
		"want list(type)":           {"N": 1, "L": tensor.Bool},
		"one of [float32, float64]": {"N": 1, "L": none, "T": tensor.Bool},
	} {
		err := mixed(t).Validate(attrsOf(values))
		require.ErrorContains(t, err, want)
		assert.Equal(t, status.InvalidArgument, status.CodeOf(err))
	}
	generic := map[string]any{"N": opmeta.Placeholder("n"), "L": new(tfpb.AttrValue), "_extra": 1}
	assert.NoError(t, mixed(t).Validate(attrsOf(generic)))
}

func TestRegistry(t *testing.T) {
	parent := opmeta.NewRegistry(nil)
	require.NoError(t, parent.Register(opmeta.Op("A")))
	require.NoError(t, parent.Register(opmeta.Op("B")))
	assert.Regexp(t, `builder_test.go:\d+ is already registered at builder_test.go:\d+`, parent.Register(opmeta.Op("A")))

	child := opmeta.NewRegistry(parent)
	require.NoError(t, child.Register(opmeta.Op("A").Stateful()))
	a, _ := child.Lookup("A")
	assert.True(t, a.IsStateful)
	a, _ = parent.Lookup("A")
	assert.False(t, a.IsStateful)
	assert.Equal(t, []string{"A", "B"}, child.Names())
	assert.Panics(t, func() { opmeta.Register(opmeta.Op("")) })
}

func TestBadOpDefs(t *testing.T) {
	_, err := opmeta.FromOpDef(&tfpb.OpDef{Attr: []*tfpb.OpDef_AttrDef{{Name: "a", Type: "list(what)"}}})
	require.ErrorContains(t, err, "not an attribute type")
	_, err = opmeta.FromOpDef(&tfpb.OpDef{InputArg: []*tfpb.OpDef_ArgDef{{Name: "x"}}})
	assert.ErrorContains(t, err, "has no type")
}

// FuzzSpecs checks that whatever parses also survives a trip through an OpDef.
func FuzzSpecs(f *testing.F) {
	for spec := range defaults {
		f.Add(spec, "x: Ref(N * T)")
	}
	f.Fuzz(func(t *testing.T, attr, arg string) {
		m, err := opmeta.Op("Op").Attr("N: int", "T: type", attr).Input(arg).Build()
		if err != nil {
			return
		}
		back, err := opmeta.FromOpDef(m.OpDef())
		require.NoError(t, err)
		assert.True(t, proto.Equal(m.OpDef(), back.OpDef()))
	})
}

func BenchmarkBuild(b *testing.B) {
	for b.Loop() {
		_, err := opmeta.Op("Sum").Input("input: T", "axes: Tidx").Output("output: T").
			Attr("keep_dims: bool = false", "T: numbertype", "Tidx: {int32, int64} = DT_INT32").Build()
		if err != nil {
			b.Fatal(err)
		}
	}
}
