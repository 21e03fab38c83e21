package main

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/kfrt/kfrt/tensor"
)

// sample is the inputs of one request, and TensorFlow's answer to them.
type sample struct {
	names  []string
	inputs []*tensor.Tensor
	want   []float32
}

// workload is a model of the race, with a sample for each row of its inputs.
type workload struct {
	name, folder string
	samples      []sample
}

func readArrays(path string) (map[string]*tensor.Tensor, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	return tensor.ReadNPZ(bytes.NewReader(data), int64(len(data)))
}

func readWorkload(zoo, name string) (*workload, error) {
	w := &workload{name: name, folder: filepath.Join(zoo, name)}
	inputs, inputsErr := readArrays(filepath.Join(w.folder, "inputs.npz"))
	outputs, outputsErr := readArrays(filepath.Join(w.folder, "want.npz"))
	if err := cmp.Or(inputsErr, outputsErr); err != nil {
		return nil, err
	}
	y := outputs["y"]
	names := slices.Sorted(maps.Keys(inputs))
	for want := range slices.Chunk(tensor.Flat[float32](y), y.Len()/y.Dim(0)) {
		w.samples = append(w.samples, sample{names: names, want: want})
	}
	for _, name := range names {
		parts, err := tensor.Split(inputs[name], slices.Repeat([]int{1}, len(w.samples))...)
		if err != nil {
			return nil, err
		}
		for i, part := range parts {
			w.samples[i].inputs = append(w.samples[i].inputs, part)
		}
	}
	return w, nil
}

func (w *workload) model() string { return filepath.Join(w.folder, "saved") }

// repeat returns a sample with that many copies of the rows of s.
func (s sample) repeat(times int) (sample, error) {
	repeated := sample{names: s.names, want: slices.Repeat(s.want, times)}
	for _, input := range s.inputs {
		joined, err := tensor.Join(slices.Repeat([]*tensor.Tensor{input}, times)...)
		if err != nil {
			return sample{}, err
		}
		repeated.inputs = append(repeated.inputs, joined)
	}
	return repeated, nil
}

// check keeps a fast wrong answer from counting.
func (s sample) check(got []float32) error {
	if len(got) != len(s.want) {
		return fmt.Errorf("the answer has %d values, not %d", len(got), len(s.want))
	}
	tolerance := 1e-3 * max(slices.Max(s.want), -slices.Min(s.want))
	for i, want := range s.want {
		if isClose := max(got[i]-want, want-got[i]) <= tolerance; !isClose {
			return fmt.Errorf("value %d of the answer is %v, not %v", i, got[i], want)
		}
	}
	return nil
}
