package onnx_test

import (
	"bytes"
	"encoding/json"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/internal/testing/conformance"
	"github.com/kfrt/kfrt/tensor"
)

type modelCase struct {
	conformance.Case
	// ShapesOnly marks a call to which ONNX Runtime's own answers differ wholly, by how it rounds.
	ShapesOnly bool `json:"shapes_only"`
}

// checkSuite holds the models of a suite to ONNX Runtime's answers. A float may differ by the case's tolerance,
// relative to itself and to the largest in its tensor.
func checkSuite(t *testing.T, cases []modelCase, load func(name string) (*kfrt.Model, error)) {
	models := map[string]*kfrt.Model{}
	for _, c := range cases {
		t.Run(c.Name, func(t *testing.T) {
			if models[c.Model] == nil {
				model, err := load(c.Model)
				require.NoError(t, err)
				models[c.Model] = model
			}
			got, err := models[c.Model].Run(t.Context(), c.Inputs(t))
			require.NoError(t, err)
			answers, err := fs.ReadFile(c.FS, c.WantFile)
			require.NoError(t, err)
			wanted, err := tensor.ReadNPZ(bytes.NewReader(answers), int64(len(answers)))
			require.NoError(t, err)
			for name, want := range wanted {
				if c.ShapesOnly {
					assert.Equal(t, want.Shape(), got[name].Shape())
					continue
				}
				tolerance := conformance.Tolerance{Relative: c.Relative, Absolute: c.Relative * largest(want)}
				assert.NoError(t, conformance.Compare(got[name], want, tolerance), "output %q", name)
			}
		})
	}
	for _, model := range models {
		assert.NoError(t, model.Close())
	}
}

func largest(t *tensor.Tensor) (magnitude float64) {
	elements, _ := tensor.Data[float32](t) // Other dtypes get no absolute tolerance.
	for _, x := range elements {
		if size := math.Abs(float64(x)); size > magnitude && !math.IsInf(size, 0) {
			magnitude = size
		}
	}
	return magnitude
}

func TestWholeModelsGiveONNXRuntimesAnswers(t *testing.T) {
	lists, err := filepath.Glob(filepath.Join(cacheFolder(t, "KFRT_ONNX_MODELS"), "*", "cases.json"))
	require.NoError(t, err)
	require.NotEmpty(t, lists)
	for _, list := range lists {
		folder := filepath.Dir(list)
		t.Run(filepath.Base(folder), func(t *testing.T) {
			text, err := os.ReadFile(list)
			require.NoError(t, err)
			var suite struct{ Cases []modelCase }
			require.NoError(t, json.Unmarshal(text, &suite))
			for i := range suite.Cases {
				suite.Cases[i].FS = os.DirFS(folder)
			}
			checkSuite(t, suite.Cases, func(name string) (*kfrt.Model, error) { return kfrt.Load(filepath.Join(folder, name)) })
		})
	}
}

const smallSuite = "testdata/small.zip"

func TestSmallModelsGiveONNXRuntimesAnswers(t *testing.T) {
	var cases []modelCase
	for _, c := range conformance.Read(t, smallSuite) {
		cases = append(cases, modelCase{Case: c})
	}
	for name, options := range map[string][]kfrt.Option{"optimized": nil, "plain": {kfrt.WithoutOptimization()}} {
		t.Run(name, func(t *testing.T) {
			checkSuite(t, cases, func(name string) (*kfrt.Model, error) {
				return kfrt.LoadFS(cases[0].FS, name, append(options, kfrt.WithThreads(1))...)
			})
		})
	}
}
