package onnx_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/fallback"
	"github.com/kfrt/kfrt/graph"
	"github.com/kfrt/kfrt/internal/testing/conformance"
	"github.com/kfrt/kfrt/onnx/internal/modelfile"
	"github.com/kfrt/kfrt/onnx/internal/onnxpb"
	"github.com/kfrt/kfrt/opmeta"
	"github.com/kfrt/kfrt/tensor"
)

// nodeCase is one of the onnx package's node tests, as oracle/make_onnx_nodes.py writes them.
type nodeCase struct {
	Name string
	// A value is a position among the case's tensors, or a list of values.
	Inputs, Outputs map[string]any
	RTol, ATol      float64
}

// refusalsFile lists the cases that are refused, each with its reason.
const refusalsFile = "testdata/refused.txt"

// cacheFolder returns the folder that an environment variable names, or skips the test.
func cacheFolder(t *testing.T, variable string) string {
	folder := os.Getenv(variable)
	if folder == "" {
		t.Skipf("%s is not set; `make test-onnx` sets it", variable)
	}
	return folder
}

// errOtherDType marks a case that has tensors of a dtype that kfrt lacks.
var errOtherDType = errors.New("another dtype")

func (c nodeCase) tensors(folder string) ([]*tensor.Tensor, error) {
	data, err := os.ReadFile(filepath.Join(folder, c.Name+".data"))
	if err != nil {
		return nil, err
	}
	var stored onnxpb.Graph
	if err := proto.Unmarshal(data, &stored); err != nil {
		return nil, err
	}
	decoder := modelfile.NewDecoder(nil, graph.NewLibrary(opmeta.Default(), graph.Limits{}).Limits())
	var tensors []*tensor.Tensor
	for _, message := range stored.GetInitializer() {
		if _, err := modelfile.DType(message.GetDataType()); err != nil {
			return nil, errOtherDType
		}
		decoded, err := decoder.Dense(message)
		if err != nil {
			return nil, err
		}
		tensors = append(tensors, decoded)
	}
	return tensors, nil
}

func valueOf(stored any, tensors []*tensor.Tensor) *tensor.Tensor {
	list, isList := stored.([]any)
	if !isList {
		return tensors[int(stored.(float64))]
	}
	items := []*tensor.Tensor{}
	for _, item := range list {
		items = append(items, valueOf(item, tensors))
	}
	return tensor.NewHandle(tensor.Variant, items)
}

func compareValues(got, want *tensor.Tensor, tolerance conformance.Tolerance) error {
	if want.DType() == tensor.BFloat16 { // The onnx package's own runner allows two of its coarse steps.
		tolerance.Relative = max(tolerance.Relative, 1.0/64)
	}
	if want.DType() != tensor.Variant {
		return conformance.Compare(got, want, tolerance)
	}
	gotItems, gotErr := fallback.HandleValue[[]*tensor.Tensor](got)
	wantItems, wantErr := fallback.HandleValue[[]*tensor.Tensor](want)
	if err := cmp.Or(gotErr, wantErr); err != nil {
		return err
	}
	if len(gotItems) != len(wantItems) {
		return fmt.Errorf("%d items, want %d", len(gotItems), len(wantItems))
	}
	for i, item := range wantItems {
		if err := compareValues(gotItems[i], item, tolerance); err != nil {
			return err
		}
	}
	return nil
}

// run fails the test for a wrong answer, and returns the error of a case that gives none.
func (c nodeCase) run(t *testing.T, folder string, tensors []*tensor.Tensor) error {
	model, err := kfrt.Load(filepath.Join(folder, c.Name+".onnx"), kfrt.WithThreads(1))
	if err != nil {
		return err
	}
	defer model.Close()
	inputs := kfrt.Inputs{}
	for name, stored := range c.Inputs {
		inputs[name] = valueOf(stored, tensors)
	}
	outputs, err := model.Run(t.Context(), inputs)
	if err != nil {
		return err
	}
	for name, stored := range c.Outputs {
		assert.NoError(t, compareValues(outputs[name], valueOf(stored, tensors), conformance.Tolerance{Relative: c.RTol, Absolute: c.ATol}), name)
	}
	return nil
}

func readRefusals(t *testing.T) map[string]string {
	text, err := os.ReadFile(refusalsFile)
	require.NoError(t, err)
	reasons := map[string]string{}
	for line := range strings.Lines(string(text)) {
		if name, reason, ok := strings.Cut(strings.TrimSpace(line), " "); ok && name != "#" {
			reasons[name] = strings.TrimSpace(reason)
		}
	}
	return reasons
}

func TestTheSpecificationsCasesPassOrAreRefused(t *testing.T) {
	folder := cacheFolder(t, "KFRT_ONNX_NODES")
	index, err := os.ReadFile(filepath.Join(folder, "index.json"))
	require.NoError(t, err)
	var cases []nodeCase
	require.NoError(t, json.Unmarshal(index, &cases))
	refusals := readRefusals(t)
	var passed, refused, leftOut int
	for _, c := range cases {
		tensors, err := c.tensors(folder)
		if errors.Is(err, errOtherDType) {
			leftOut++
			continue
		}
		require.NoError(t, err)
		t.Run(c.Name, func(t *testing.T) {
			err := c.run(t, folder, tensors)
			if reason, isListed := refusals[c.Name]; isListed {
				require.ErrorContains(t, err, reason)
				refused++
			} else if assert.NoError(t, err) && !t.Failed() {
				passed++
			}
		})
	}
	t.Logf("%d cases pass, %d are refused, and %d have dtypes that kfrt lacks", passed, refused, leftOut)
	assert.GreaterOrEqual(t, float64(passed), 0.95*float64(passed+refused))
}
