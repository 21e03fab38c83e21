// Package testmodel writes the small SavedModels that the serving packages are tested on.
package testmodel

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// File is the name under which a model's text goes into its folder.
const File = "saved_model.pbtxt"

// Write makes a version appear at once under base, with a model and further pairs of a file's name and its content.
func Write(t testing.TB, base string, version int, model string, files ...string) {
	staging := filepath.Join(base, "staging")
	files = append(files, File, model)
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(staging, files[i])
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(files[i+1]), 0o600))
	}
	require.NoError(t, os.Rename(staging, filepath.Join(base, strconv.Itoa(version))))
}

// Base returns a new folder with the models as versions 1, 2 and so on.
func Base(t testing.TB, models ...string) string {
	base := t.TempDir()
	for i, model := range models {
		Write(t, base, i+1, model)
	}
	return base
}

// Adder maps x, float32[?,2], to y = x + n.
func Adder(n int) string { return adder(n, -1, 2) }

// ScalarAdder is Adder for float32[?,1].
func ScalarAdder(n int) string { return adder(n, -1, 1) }

func adder(n int, dims ...int) string {
	return savedModel(adderNodes(n, dims...), signature("serving_default", "predict",
		port("inputs", "x", "x", "FLOAT", dims...), port("outputs", "y", "y", "FLOAT", dims...)))
}

func adderNodes(n int, dims ...int) string {
	return placeholder("x", "FLOAT", dims...) + constant("n", "FLOAT", fmt.Sprint("float_val: ", n)) + node("y", "AddV2", "FLOAT", "x n")
}

// Echo maps x, a vector of a dtype such as "INT8", to the same y.
func Echo(dtype string) string {
	return savedModel(placeholder("x", dtype, -1)+node("y", "Identity", dtype, "x"),
		signature("serving_default", "predict", port("inputs", "x", "x", dtype, -1), port("outputs", "y", "y", dtype, -1)))
}

// Counter counts up to its input "limit", a scalar int64, and returns "count". With a huge limit it runs until it is cancelled.
func Counter() string {
	const frame = `attr { key: "frame_name" value { s: "loop" } }`
	const invariant = frame + `attr { key: "is_constant" value { b: true } }`
	nodes := placeholder("limit", "INT64") + constant("zero", "INT64", "int64_val: 0") + constant("one", "INT64", "int64_val: 1") +
		node("start", "Enter", "INT64", "zero", frame) +
		node("end", "Enter", "INT64", "limit", invariant) +
		node("step", "Enter", "INT64", "one", invariant) +
		node("i", "Merge", "INT64", "start next", `attr { key: "N" value { i: 2 } }`) +
		node("less", "Less", "INT64", "i end") +
		node("goes_on", "LoopCond", "", "less") +
		node("switch", "Switch", "INT64", "i goes_on") +
		node("sum", "AddV2", "INT64", "switch:1 step") +
		node("next", "NextIteration", "INT64", "sum") +
		node("count", "Exit", "INT64", "switch")
	return savedModel(nodes, signature("serving_default", "predict",
		port("inputs", "limit", "limit", "INT64"), port("outputs", "count", "count", "INT64")))
}

// Signatures is Adder(1) with further signatures:
//
//	words     x and word, string[?], to y, and to word as both text and text_bytes
//	total     x to the scalar sum of its elements
//	classify  examples with the feature x, of two floats, to those as scores and their text as classes
//	regress   such examples to the sum of the two
func Signatures() string {
	const parsing = `attr { key: "Nsparse" value { i: 0 } } attr { key: "Ndense" value { i: 1 } }
		attr { key: "sparse_types" value { list {} } } attr { key: "Tdense" value { list { type: DT_FLOAT } } }
		attr { key: "dense_shapes" value { list { shape { dim { size: 2 } } } } }`
	const empty = "tensor_shape { dim { size: 0 } }"
	nodes := adderNodes(1, -1, 2) + placeholder("word", "STRING", -1) + node("text", "Identity", "STRING", "word") +
		constant("axes", "INT32", "tensor_shape { dim { size: 2 } } int_val: [0, 1]") + node("total", "Sum", "FLOAT", "x axes") +
		placeholder("examples", "STRING", -1) + constant("names", "STRING", empty) +
		constant("key", "STRING", `string_val: "x"`) + constant("default", "FLOAT", empty) +
		node("scores", "ParseExample", "", "examples names key default", parsing) +
		node("classes", "AsString", "FLOAT", "scores", `attr { key: "precision" value { i: 1 } }`) +
		constant("axis", "INT32", "int_val: 1") + node("value", "Sum", "FLOAT", "scores axis")
	x := port("inputs", "x", "x", "FLOAT", -1, 2)
	y := port("outputs", "y", "y", "FLOAT", -1, 2)
	examples := port("inputs", "inputs", "examples", "STRING", -1)
	return savedModel(nodes,
		signature("serving_default", "predict", x, y),
		signature("words", "predict", x, port("inputs", "word", "word", "STRING", -1),
			y, port("outputs", "text", "text", "STRING", -1), port("outputs", "text_bytes", "text", "STRING", -1)),
		signature("total", "predict", x, port("outputs", "total", "total", "FLOAT")),
		signature("classify", "classify", examples,
			port("outputs", "scores", "scores", "FLOAT", -1, 2), port("outputs", "classes", "classes", "STRING", -1, 2)),
		signature("regress", "regress", examples, port("outputs", "outputs", "value", "FLOAT", -1)))
}

func savedModel(nodes string, signatures ...string) string {
	return fmt.Sprintf(`saved_model_schema_version: 1 meta_graphs { meta_info_def { tags: "serve" }
		graph_def { versions { producer: 1000 } %s } %s }`, nodes, strings.Join(signatures, "\n"))
}

func signature(name, method string, ports ...string) string {
	return fmt.Sprintf(`signature_def { key: %q value { %s method_name: "tensorflow/serving/%s" } }`, name, strings.Join(ports, " "), method)
}

func port(side, name, node, dtype string, dims ...int) string {
	return fmt.Sprintf(`%s { key: %q value { name: "%s:0" dtype: DT_%s tensor_shape { %s } } }`, side, name, node, dtype, shape(dims))
}

func shape(dims []int) (text string) {
	for _, size := range dims {
		text += fmt.Sprintf("dim { size: %d } ", size)
	}
	return text
}

// node has the attribute T unless dtype is empty. Spaces separate its inputs.
func node(name, op, dtype, inputs string, fields ...string) string {
	for input := range strings.FieldsSeq(inputs) {
		fields = append(fields, fmt.Sprintf("input: %q", input))
	}
	if dtype != "" {
		fields = append(fields, typeAttr("T", dtype))
	}
	return fmt.Sprintf("node { name: %q op: %q %s }\n", name, op, strings.Join(fields, " "))
}

func typeAttr(name, dtype string) string {
	return fmt.Sprintf("attr { key: %q value { type: DT_%s } }", name, dtype)
}

func placeholder(name, dtype string, dims ...int) string {
	return node(name, "Placeholder", "", "", typeAttr("dtype", dtype), fmt.Sprintf(`attr { key: "shape" value { shape { %s } } }`, shape(dims)))
}

func constant(name, dtype, values string) string {
	value := fmt.Sprintf(`attr { key: "value" value { tensor { dtype: DT_%s %s } } }`, dtype, values)
	return node(name, "Const", "", "", typeAttr("dtype", dtype), value)
}
