package main

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt/hostctx"
	"github.com/kfrt/kfrt/kerneltest"
	"github.com/kfrt/kfrt/tensor"
)

const (
	sevenPicture      = "../../examples/digits/seven.png"
	digitsCalibration = "testdata/digits.calibration"
)

// denseModel writes y = x·w1·w2, whose layers run in 8 bits on any CPU with vectors, and returns it with some samples.
func denseModel(t *testing.T) (model, samples string) {
	if len(hostctx.ISAs()) == 1 {
		t.Skip("without vectors no layer gains from 8 bits")
	}
	const float = `attr { key: "T" value { type: DT_FLOAT } }`
	text := `node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_FLOAT } }
		attr { key: "shape" value { shape { dim { size: 1 } dim { size: 256 } } } } }`
	for i, ends := range [][2]string{{"x", "sensitive"}, {"sensitive", "y"}} {
		weights := kerneltest.Random[float32](uint64(i), 256, 256)
		if i == 0 { // An outlier in each column, which meets only zeros, makes its levels coarse.
			copy(tensor.Flat[float32](weights), slices.Repeat([]float32{40}, 256))
		}
		var content strings.Builder
		for _, b := range weights.Bytes() {
			content.Write([]byte{'\\', '0' + b>>6, '0' + b>>3&7, '0' + b&7})
		}
		text += fmt.Sprintf(`node { name: "w%d" op: "Const" attr { key: "dtype" value { type: DT_FLOAT } } attr { key: "value" value {
			tensor { dtype: DT_FLOAT tensor_shape { dim { size: 256 } dim { size: 256 } } tensor_content: "%s" } } } }
			node { name: %q op: "MatMul" input: %q input: "w%[1]d" %[5]s }`, i, &content, ends[1], ends[0], float)
	}
	samples = t.TempDir()
	for i := range 3 {
		x := kerneltest.Random[float32](uint64(10+i), 1, 256)
		tensor.Flat[float32](x)[0] = 0
		require.NoError(t, os.Rename(arrayFile(t, x), filepath.Join(samples, strconv.Itoa(i)+".npy")))
	}
	return textFile(t, "dense.pbtxt", text), samples
}

type comparisonJSON struct {
	Samples      int
	Outputs      map[string]map[string]float64
	SpeedUp      float64 `json:"speed_up"`
	Float32Bytes float64 `json:"float32_weight_bytes"`
	Bytes        float64 `json:"weight_bytes"`
}

func compared(t *testing.T, args ...string) (c comparisonJSON) {
	require.NoError(t, json.Unmarshal([]byte(succeed(t, append([]string{"compare", "--json", "--duration", "0s"}, args...)...)), &c))
	return c
}

func TestMaxErrorKeepsTheSensitiveLayer(t *testing.T) {
	model, samples := denseModel(t)
	all := compared(t, model, "--samples", samples)
	assert.Equal(t, 3, all.Samples)
	assert.Greater(t, all.Outputs["y:0"]["relative_error"], 0.05)
	assert.Less(t, all.Bytes, 0.3*all.Float32Bytes)
	assert.Positive(t, all.SpeedUp)

	file := filepath.Join(t.TempDir(), "dense.calibration")
	assert.Regexp(t, `stays float32 +sensitive\nwritten`, succeed(t, "calibrate", model, "--samples", samples, "--max-error", "0.03", "-o", file))
	y := compared(t, model, "--samples", samples, "--calibration", file).Outputs["y:0"]
	assert.Less(t, y["relative_error"], 0.03)
	assert.Positive(t, y["relative_error"])
	assert.Greater(t, y["lowest_cosine"], 0.999)
}

func TestTheStoredCalibrationStillServes(t *testing.T) {
	type contents struct {
		Model  string
		Layers []struct {
			Weights string
			Input   struct{ Low, High float64 }
		}
	}
	read := func(path string) (c contents) {
		data, err := os.ReadFile(path)
		require.NoError(t, err)
		require.NoError(t, json.Unmarshal(data, &c))
		return c
	}
	fresh := filepath.Join(t.TempDir(), "digits.calibration")
	succeed(t, "calibrate", digitsModel+"/saved_model.pb", "--samples", sevenPicture, "-o", fresh)
	stored, made := read(digitsCalibration), read(fresh)
	assert.Equal(t, stored.Model, made.Model)
	require.Len(t, made.Layers, len(stored.Layers))
	for i, layer := range stored.Layers {
		assert.Equal(t, layer.Weights, made.Layers[i].Weights)
		assert.InDelta(t, layer.Input.High, made.Layers[i].Input.High, 1e-4)
	}
	c := compared(t, digitsModel, "--samples", sevenPicture, "--calibration", digitsCalibration)
	assert.Equal(t, 1.0, c.Outputs["digit"]["top1_agreement"])
	assert.Less(t, c.Outputs["probabilities"]["relative_error"], 0.01)
	assert.Regexp(t, `digit +- +- +- +- +100.0%`, succeed(t, "compare", digitsModel, "--samples", sevenPicture, "--duration", "0s"))
}

func TestWrongCalibrationsAreRefused(t *testing.T) {
	stored, err := os.ReadFile(digitsCalibration)
	require.NoError(t, err)
	for complaint, text := range map[string]string{
		"damaged":                 string(stored[:len(stored)/2]),
		"not from kfrt calibrate": "{}",
		"has version 2":           strings.Replace(string(stored), `"version": 1`, `"version": 2`, 1),
		"must hold 0":             strings.Replace(string(stored), `"low": 0`, `"low": 1`, 1),
	} {
		message := fail(t, exitFailure, "run", digitsModel, "--input", sevenInput, "--calibration", textFile(t, "wrong.calibration", text))
		assert.Contains(t, message, complaint)
		assert.Contains(t, message, "wrong.calibration")
	}
	assert.Contains(t, fail(t, exitFailure, "run", echoModel(t, "DT_FLOAT"), "--input", "1", "--calibration", digitsCalibration), "made for another model")
	assert.Contains(t, fail(t, exitFailure, "run", digitsModel, "--precision", "int8", "--no-optimize"), "needs the default optimisations")
}

func TestWrongSamplesAreRefusedAndNothingIsWritten(t *testing.T) {
	file := filepath.Join(t.TempDir(), "none.calibration")
	notFinite := kerneltest.Tensor(slices.Repeat([]float32{float32(math.NaN())}, 64), 1, 8, 8, 1)
	for complaint, samples := range map[string]string{
		"has no file":   t.TempDir(),
		"missing":       filepath.Join(t.TempDir(), "missing"),
		"broken.npz":    textFile(t, "broken.npz", "PK"),
		"is not finite": arrayFile(t, notFinite),
	} {
		assert.Contains(t, fail(t, exitFailure, "calibrate", digitsModel, "--samples", samples, "-o", file), complaint)
	}
	assert.Contains(t, fail(t, exitUsage, "calibrate", digitsModel, "-o", file), "--samples")
	assert.NoFileExists(t, file)
}
