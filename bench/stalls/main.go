//go:build unix

// Command stalls measures what a benchmark of warm calls hides: the slowest calls from a cold start with changing
// batch sizes, and the CPU that calls take when they are rare.
//
//	stalls [-threads N] [-rate CALLS_PER_SECOND] SAVED_MODEL INPUTS
//
// INPUTS is a .npz archive or a JSON object. Without -rate, its first rows are repeated to batches of 1 to 24.
package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/interop"
	"github.com/kfrt/kfrt/tensor"
)

func main() {
	log.SetFlags(0)
	threads := flag.Int("threads", 0, "threads for each call")
	rate := flag.Float64("rate", 0, "calls per second, for 3 seconds")
	flag.Parse()
	model, err := kfrt.Load(flag.Arg(0), kfrt.WithThreads(*threads))
	if err != nil {
		log.Fatal(err)
	}
	inputs, err := readInputs(model, flag.Arg(1))
	switch {
	case err != nil:
	case *rate > 0:
		err = measureRareCalls(model, inputs, *rate)
	default:
		err = measureColdStart(model, inputs)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func readInputs(model *kfrt.Model, path string) (kfrt.Inputs, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if filepath.Ext(path) == ".npz" {
		return tensor.ReadNPZ(bytes.NewReader(data), int64(len(data)))
	}
	var members map[string]json.RawMessage
	signature, err := model.Signature("")
	if err := cmp.Or(err, json.Unmarshal(data, &members)); err != nil {
		return nil, err
	}
	inputs := kfrt.Inputs{}
	for _, input := range signature.Inputs {
		if inputs[input.Name], err = interop.FromJSON(members[input.Name], input.DType); err != nil {
			return nil, err
		}
	}
	return inputs, nil
}

func batchOf(inputs kfrt.Inputs, size int) (kfrt.Inputs, error) {
	batch := kfrt.Inputs{}
	for name, input := range inputs {
		rows, err := tensor.New(input.DType(), append([]int{size}, input.Shape()[1:]...)...)
		if err != nil {
			return nil, err
		}
		width := input.Len() / input.Dim(0)
		for row := range size {
			tensor.Copy(rows, row*width, input, row%input.Dim(0)*width, width)
		}
		batch[name] = rows
	}
	return batch, nil
}

func measureColdStart(model *kfrt.Model, inputs kfrt.Inputs) error {
	const sizes, rounds = 24, 60
	latencies := make([][]time.Duration, sizes)
	for call := range sizes * rounds {
		batch, err := batchOf(inputs, 1+call%sizes)
		if err != nil {
			return err
		}
		start := time.Now()
		if _, err := model.Run(context.Background(), batch); err != nil {
			return err
		}
		if call > 0 {
			latencies[call%sizes] = append(latencies[call%sizes], time.Since(start))
		}
	}
	var ratios []float64
	for _, times := range latencies {
		slices.Sort(times)
		for _, latency := range times {
			ratios = append(ratios, float64(latency)/float64(times[len(times)/2]))
		}
	}
	slices.Sort(ratios)
	usual, _ := slices.BinarySearch(ratios, 3)
	fmt.Printf("over the median of their size: p99 %.1f, worst %.1f; %d of %d calls past 3\n",
		ratios[len(ratios)*99/100], ratios[len(ratios)-1], len(ratios)-usual, len(ratios))
	return nil
}

func measureRareCalls(model *kfrt.Model, inputs kfrt.Inputs, rate float64) error {
	const warmUps = 40
	calls := int(3 * rate)
	var before time.Duration
	for call := range warmUps + calls {
		if call >= warmUps {
			time.Sleep(time.Duration(float64(time.Second) / rate))
		}
		if call == warmUps {
			runtime.GC()
			before = cpuTime()
		}
		if _, err := model.Run(context.Background(), inputs); err != nil {
			return err
		}
	}
	time.Sleep(10 * time.Millisecond) // The workers may still be spinning.
	fmt.Printf("%v of CPU a call\n", (cpuTime()-before)/time.Duration(max(calls, 1)))
	return nil
}

func cpuTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // It fails only for a bad argument.
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
