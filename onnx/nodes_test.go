package onnx_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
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
func (c nodeCase) run(t *testing.T, folder string, tensors []*tensor.Tensor, compare func(got, want *tensor.Tensor) error) error {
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
		assert.NoError(t, compare(outputs[name], valueOf(stored, tensors)), name)
	}
	return nil
}

// exception says why a case does not pass. The file that lists them explains the kinds.
type exception struct{ pattern, kind, detail string }

func readExceptions(t *testing.T) (exceptions []exception) {
	text, err := os.ReadFile("testdata/exceptions.txt")
	require.NoError(t, err)
	for line := range strings.Lines(string(text)) {
		if words := strings.Fields(line); len(words) >= 2 && words[0] != "#" {
			exceptions = append(exceptions, exception{words[0], words[1], strings.Join(words[2:], " ")})
		}
	}
	return exceptions
}

// check holds a case to its answers, or to what an exception says of it.
func (c nodeCase) check(t *testing.T, folder string, tensors []*tensor.Tensor, e exception) {
	tolerance := conformance.Tolerance{Relative: c.RTol, Absolute: c.ATol}
	if e.kind == "inexact" {
		_, err := fmt.Sscan(e.detail, &tolerance.Absolute)
		require.NoError(t, err)
	}
	err := c.run(t, folder, tensors, func(got, want *tensor.Tensor) error {
		if e.kind == "random" { // Each is 0 or 1.
			return compareValues(got, want, conformance.Tolerance{Absolute: 1})
		}
		return compareValues(got, want, tolerance)
	})
	if e.kind == "refused" || e.kind == "training" {
		require.ErrorContains(t, err, e.detail)
	} else {
		require.NoError(t, err)
	}
}

func TestTheSpecificationsCasesPassOrAreRefused(t *testing.T) {
	folder := cacheFolder(t, "KFRT_ONNX_NODES")
	index, err := os.ReadFile(filepath.Join(folder, "index.json"))
	require.NoError(t, err)
	var cases []nodeCase
	require.NoError(t, json.Unmarshal(index, &cases))
	exceptions := readExceptions(t)
	counts := map[string]int{}
	for _, c := range cases {
		tensors, err := c.tensors(folder)
		if errors.Is(err, errOtherDType) {
			counts["other dtypes"]++
			continue
		}
		require.NoError(t, err)
		e := exception{kind: "passed"}
		for _, listed := range exceptions {
			if matches, _ := path.Match("test_"+listed.pattern, c.Name); matches {
				e = listed
			}
		}
		if t.Run(c.Name, func(t *testing.T) { c.check(t, folder, tensors, e) }) {
			counts[e.kind]++
		}
	}
	eligible := len(cases) - counts["other dtypes"] - counts["training"]
	t.Logf("%d cases pass, of %d: %v", counts["passed"], eligible, counts)
	assert.GreaterOrEqual(t, float64(counts["passed"]), 0.95*float64(eligible))
}
