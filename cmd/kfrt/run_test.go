package main

import (
	"bytes"
	"image"
	"image/color"
	"image/jpeg"
	"image/png"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/internal/testing/conformance"
	"github.com/kfrt/kfrt/tensor"
)

func TestRunClassifiesTheSample(t *testing.T) {
	assert.Regexp(t, `digit: int64\[1\]\n +\[7\]\nprobabilities: float32\[1,10\]\n +7 +\S+\n +\d +\S+\n$`,
		succeed(t, "run", digitsModel, "--input", sevenInput, "--top", "2"))
}

// TestRunKeepsTheConformanceContract calls the command as oracle/check.py does.
func TestRunKeepsTheConformanceContract(t *testing.T) {
	for _, suite := range []string{"saved/module_signatures", "saved/v1_tag_sets", "flow/feeds_and_pruning"} {
		folder := unpack(t, suite)
		for _, c := range conformance.Read(t, "../../testdata/cases/"+suite+".zip") {
			saved := filepath.Join(folder, "got.npz")
			args := []string{
				"run", filepath.Join(folder, c.Model), "--inputs", filepath.Join(folder, c.InputsFile), "--save", saved,
				"--signature", c.Signature, "--tags", strings.Join(c.Tags, ","),
			}
			for _, name := range c.Outputs {
				args = append(args, "--output", name)
			}
			if c.Error != "" {
				assert.Contains(t, fail(t, exitFailure, args...), "kfrt: "+c.Error+": ")
				continue
			}
			assert.Empty(t, succeed(t, args...))
			c.Check(t, func(t *testing.T, _ conformance.Case, _ conformance.Tensors) (conformance.Tensors, error) {
				data, err := os.ReadFile(saved)
				require.NoError(t, err)
				return tensor.ReadNPZ(bytes.NewReader(data), int64(len(data)))
			})
		}
	}
}

func TestJSONInputs(t *testing.T) {
	model := echoModel(t, "DT_INT64")
	const values = "[[9007199254740993],[-1]]"
	assert.Equal(t, values, echo(t, model, "x="+values))
	assert.Equal(t, values, echo(t, model, values))
	assert.Equal(t, values, echo(t, model, "x:0="+textFile(t, "x.json", "\ufeff"+values+"\r\n")))
	assert.Contains(t, succeed(t, "run", model, "--json", "--inputs", textFile(t, "all.json", `{"x": `+values+`}`)), values)
	assert.Contains(t, fail(t, exitFailure, "run", model, "--input", "x=[1,"), "invalid JSON")
}

func TestNumPysDefaultsAreConvertedWhenTheyFit(t *testing.T) {
	assert.Equal(t, "[0.1]", echo(t, echoModel(t, "DT_FLOAT"), arrayFile(t, tensor.Vector(0.1))))
	model := echoModel(t, "DT_INT32")
	assert.Equal(t, "[-5]", echo(t, model, arrayFile(t, tensor.Vector[int64](-5))))
	for _, array := range []*tensor.Tensor{tensor.Vector[int64](1 << 40), tensor.Vector(0.5)} {
		assert.Contains(t, fail(t, exitFailure, "run", model, "--input", arrayFile(t, array)), "does not fit int32")
	}
}

func TestAStringInputTakesAFileAsItIs(t *testing.T) {
	assert.Equal(t, `["[1]"]`, echo(t, echoModel(t, "DT_STRING", -1), textFile(t, "note.txt", "[1]")))
	assert.Equal(t, `"a=b"`, echo(t, echoModel(t, "DT_STRING"), `"a=b"`))
}

func TestImagesSuitTheInput(t *testing.T) {
	palette := color.Palette{color.NRGBA{255, 0, 0, 255}, color.NRGBA{0, 0, 255, 0}}
	picture := tempFile(t, "p.png", func(w io.Writer) error {
		return png.Encode(w, &image.Paletted{Pix: []byte{0, 1}, Stride: 2, Rect: image.Rect(0, 0, 2, 1), Palette: palette})
	})
	for want, dims := range map[string][]int{
		"[[[[255,0,0],[0,0,255]]]]":       nil,
		"[[[255,0,0,255],[0,0,255,0]]]":   {1, 2, 4},
		"[[[[76],[29]]]]":                 {-1, -1, -1, 1},
		"[[[[255,0]],[[0,0]],[[0,255]]]]": {-1, 3, 1, 2},
		"[[[76,29]]]":                     {-1, 1, 2},
		"[[76,29]]":                       {-1, 2},
	} {
		assert.Equal(t, want, echo(t, echoModel(t, "DT_UINT8", dims...), picture))
	}
	assert.Equal(t, "[[[[1,-1,-1],[-1,-1,1]]]]", echo(t, echoModel(t, "DT_FLOAT"), picture, "--pixel-range=-1,1"))
}

func TestJPEGInputsHaveTensorFlowsPixels(t *testing.T) {
	names := []string{"jpeg_progressive_420_restart_rows", "jpeg_no_huffman_tables", "jpeg_cmyk", "420_default", "420_channels1"}
	var cases []conformance.Case
	for _, suite := range []string{"image_forms", "jpeg_exact"} {
		cases = append(cases, conformance.Read(t, "../../testdata/cases/faults/"+suite+".zip")...)
	}
	for _, name := range names {
		c := cases[slices.IndexFunc(cases, func(c conformance.Case) bool { return c.Name == name })]
		c.Check(t, func(t *testing.T, _ conformance.Case, inputs kfrt.Inputs) (kfrt.Outputs, error) {
			picture := tempFile(t, "p.jpg", func(w io.Writer) error {
				_, err := io.WriteString(w, tensor.Flat[string](inputs["contents:0"])[0])
				return err
			})
			channels := 3
			if name == "420_channels1" {
				channels = 1
			}
			saved := filepath.Join(t.TempDir(), "y.npy")
			succeed(t, "run", echoModel(t, "DT_UINT8", -1, -1, channels), "--input", picture, "--save", saved)
			data, err := os.ReadFile(saved)
			require.NoError(t, err)
			pixels, err := tensor.ReadNPY(bytes.NewReader(data))
			return kfrt.Outputs{"out:0": pixels}, err
		})
	}
}

func TestImagesAreResizedOnRequest(t *testing.T) {
	grey := &image.Gray{Pix: bytes.Repeat([]byte{128}, 64), Stride: 8, Rect: image.Rect(0, 0, 8, 8)}
	picture := tempFile(t, "p.jpg", func(w io.Writer) error { return jpeg.Encode(w, grey, nil) })
	model := echoModel(t, "DT_FLOAT", -1, 1, 1, 3)
	assert.Contains(t, fail(t, exitFailure, "run", model, "--input", picture), "--resize")
	assert.Equal(t, "[[[[128,128,128]]]]", echo(t, model, picture, "--resize"))
}

func TestPrinting(t *testing.T) {
	model := echoModel(t, "DT_FLOAT")
	assert.Equal(t, "y:0: float32[2,2]\n  [[1, 2],\n   [3, 4.5]]\n", succeed(t, "run", model, "--input", "[[1,2],[3,4.5]]"))
	assert.Contains(t, succeed(t, "run", model, "--input", arrayFile(t, tensor.Vector(make([]float32, 5000)...))), "[0, 0, 0, ..., 0, 0, 0]")
	assert.JSONEq(t, `[[{"index":2,"value":"Infinity"},{"index":0,"value":0.1}], [{"index":0,"value":1},{"index":1,"value":1}]]`,
		echo(t, model, `[[0.1,"NaN","Infinity"],[1,1,1]]`, "--top", "2"))
}

func TestSavingOneArray(t *testing.T) {
	saved := filepath.Join(t.TempDir(), "y.npy")
	assert.Contains(t, fail(t, exitFailure, "run", digitsModel, "--input", sevenInput, "--save", saved), "one array")
	assert.NoFileExists(t, saved)
	succeed(t, "run", digitsModel, "--input", sevenInput, "--output", "digit", "--save", saved)
	assert.Equal(t, "[7]", echo(t, echoModel(t, "DT_INT64"), saved))
}

func TestLinksAreFollowedOnRequest(t *testing.T) {
	folder := t.TempDir()
	original, err := filepath.Abs(digitsModel)
	require.NoError(t, err)
	for _, name := range []string{"saved_model.pb", "variables"} {
		if err := os.Symlink(filepath.Join(original, name), filepath.Join(folder, name)); err != nil {
			t.Skipf("no symbolic links here: %v", err)
		}
	}
	assert.Contains(t, fail(t, exitFailure, "run", folder, "--input", sevenInput), "PermissionDenied")
	assert.Contains(t, succeed(t, "run", folder, "--input", sevenInput, "--follow-links"), "[7]")
}

func TestJSONAsPythonWritesIt(t *testing.T) {
	model := echoModel(t, "DT_FLOAT")
	const want = `{"y":["NaN","-Infinity",1]}`
	assert.JSONEq(t, want, succeed(t, "run", model, "--output", "y", "--json", "--input", `x=[NaN, "-Infinity", 1]`))
	file := textFile(t, "in.json", `{"x": [NaN, -Infinity, 1]}`)
	assert.JSONEq(t, want, succeed(t, "run", model, "--output", "y", "--json", "--inputs", file))
	assert.JSONEq(t, `{"y":"NaN"}`, succeed(t, "run", model, "--output", "y", "--json", "--input", "x=NaN"))
	assert.Contains(t, fail(t, exitFailure, "run", echoModel(t, "DT_STRING"), "--inputs", file), "invalid JSON")
}

func TestRunRefusesAGraphWithNoDefaultOutputs(t *testing.T) {
	model := textFile(t, "g.pbtxt", `node { name: "nothing" op: "NoOp" }`)
	assert.Contains(t, fail(t, exitFailure, "run", model), "--output")
}

func TestTheTimeoutCoversCompiling(t *testing.T) {
	assert.Contains(t, fail(t, exitFailure, "run", "../../testdata/greedy/slow_fold.pb", "--timeout", "1ns"), "DeadlineExceeded")
}

func TestACutOffModelIsNamed(t *testing.T) {
	data, err := os.ReadFile(digitsModel + "/saved_model.pb")
	require.NoError(t, err)
	path := textFile(t, "saved_model.pb", string(data[:len(data)/2]))
	assert.Contains(t, fail(t, exitFailure, "run", filepath.Dir(path)), "saved_model.pb")
}

func TestShowListsAnOpWithNoKernelForItsDType(t *testing.T) {
	for _, dtype := range []string{"DT_QINT8", "DT_BOOL"} {
		model := textFile(t, "g.pbtxt", strings.ReplaceAll(`
			node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DTYPE } } }
			node { name: "y" op: "Relu" input: "x" attr { key: "T" value { type: DTYPE } } }`, "DTYPE", dtype))
		assert.Regexp(t, `missing +Relu`, succeed(t, "show", model))
	}
}
