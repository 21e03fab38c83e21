// Command scaling prints how a model's latency falls with the number of cores, as a table in Markdown.
//
//	scaling [-simulate] [-cores 2,4,8] WORKLOAD...
//
// A workload is a folder that bench/race wrote. Without -simulate it measures, on as many cores as the machine has.
package main

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/kfrt/kfrt"
	"github.com/kfrt/kfrt/tensor"
)

func main() {
	log.SetFlags(0)
	isSimulated := flag.Bool("simulate", false, "replay a traced call on cores that need not exist")
	list := flag.String("cores", "2,4,8,16,32,64", "the counts of cores")
	flag.Parse()
	var counts []int
	for field := range strings.SplitSeq(*list, ",") {
		count, err := strconv.Atoi(field)
		if err != nil || count < 1 {
			log.Fatalf("%q is not a count of cores", field)
		}
		if *isSimulated || count <= runtime.NumCPU() {
			counts = append(counts, count)
		}
	}
	latency, label := measure, "measured"
	if *isSimulated {
		handOff, err := measureHandOff()
		if err != nil {
			log.Fatal(err)
		}
		latency = simulator{handOff}.latency
		label = fmt.Sprintf("simulated, with hand-offs of %v", handOff)
	}
	if err := printTable(label, flag.Args(), counts, latency); err != nil {
		log.Fatal(err)
	}
}

func printTable(label string, folders []string, counts []int, latency func(folder string, cores int) (time.Duration, error)) error {
	fmt.Printf("| Speed-up over 1 core, %s |", label)
	for _, count := range counts {
		fmt.Printf(" %d |", count)
	}
	fmt.Printf("\n|---|%s\n", strings.Repeat("--:|", len(counts)))
	for _, folder := range folders {
		alone, err := latency(folder, 1)
		if err != nil {
			return err
		}
		fmt.Printf("| `%s` |", filepath.Base(folder))
		for _, count := range counts {
			shared, err := latency(folder, count)
			if err != nil {
				return err
			}
			fmt.Printf(" %.2f |", float64(alone)/float64(shared))
		}
		fmt.Println()
	}
	return nil
}

// medianCall loads a workload, warms it up, and returns the median of what timed makes of each call.
func medianCall(folder string, options []kfrt.Option, timed func(elapsed time.Duration) time.Duration) (time.Duration, error) {
	const warmUps, calls = 3, 9
	archive, err := os.ReadFile(filepath.Join(folder, "inputs.npz"))
	if err != nil {
		return 0, err
	}
	named, err := tensor.ReadNPZ(bytes.NewReader(archive), int64(len(archive)))
	if err != nil {
		return 0, err
	}
	model, err := kfrt.Load(filepath.Join(folder, "saved"), options...)
	if err != nil {
		return 0, err
	}
	defer model.Close()
	callable, err := model.Bind("", nil, nil)
	if err != nil {
		return 0, err
	}
	var inputs []*tensor.Tensor
	for _, input := range callable.Inputs() {
		inputs = append(inputs, named[input.Name])
	}
	ctx := context.Background()
	if err := callable.Warm(ctx, inputs...); err != nil {
		return 0, err
	}
	runtime.GC()
	var times []time.Duration
	for range warmUps + calls {
		start := time.Now()
		if _, err := callable.Call(ctx, inputs...); err != nil {
			return 0, err
		}
		times = append(times, timed(time.Since(start)))
	}
	return slices.Sorted(slices.Values(times[warmUps:]))[calls/2], nil
}

func measure(folder string, cores int) (time.Duration, error) {
	return medianCall(folder, []kfrt.Option{kfrt.WithThreads(cores)}, func(elapsed time.Duration) time.Duration { return elapsed })
}
